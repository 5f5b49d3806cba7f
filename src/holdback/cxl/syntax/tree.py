"""The syntax tree, and walking it."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from decimal import Decimal

from msgspec import Struct
from msgspec.structs import astuple

type Constant = bool | int | Decimal | str | date | None  # a Decimal is a Float literal, exactly as written

_STACK_FRAMES = 50_000
_STACK_TURN = threading.RLock()  # the limit is the whole process's, so one thread at a time may change it


class Node(Struct, frozen=True):
    at: int  # the offset in the source that a message about this node points to


class Literal(Node, frozen=True):
    value: Constant


class Name(Node, frozen=True):
    """`a`, `it`, or a dotted `a.b.c`."""

    parts: tuple[str, ...]


class Dollar(Node, frozen=True):
    """`$namespace.name`. `now` is one too, with the namespace "now" and no name."""

    namespace: str
    name: str


class WindowFunction(Node, frozen=True):
    function: str
    arguments: tuple[Node, ...]
    column: str | None  # the `c` of `lag(1).c`


class AggregateFunction(Node, frozen=True):
    function: str
    arguments: tuple[Node, ...]


class Unary(Node, frozen=True):
    operator: str
    operand: Node


class Binary(Node, frozen=True):
    operator: str
    left: Node
    right: Node


class If(Node, frozen=True):
    condition: Node
    then: Node
    otherwise: Node


class Arm(Node, frozen=True):
    pattern: Node | None  # None is `_`
    result: Node


class Match(Node, frozen=True):
    subject: Node | None
    arms: tuple[Arm, ...]


class Member(Node, frozen=True):
    """`receiver.name`, where the receiver is not a name."""

    receiver: Node
    name: str


class Call(Node, frozen=True):
    receiver: Node
    method: str
    arguments: tuple[Node, ...]


class Closure(Node, frozen=True):
    body: Node


class Index(Node, frozen=True):
    receiver: Node
    index: Node


class Array(Node, frozen=True):
    items: tuple[Node, ...]


class Entry(Node, frozen=True):
    key: str | Node
    value: Node


class Map(Node, frozen=True):
    entries: tuple[Entry, ...]


class Comprehension(Node, frozen=True):
    item: Node
    name: str
    source: Node
    condition: Node | None


class Use(Node, frozen=True):
    module: str
    alias: str


class Let(Node, frozen=True):
    name: str
    value: Node


class Function(Node, frozen=True):
    name: str
    parameters: tuple[str, ...]
    value: Node


class Emit(Node, frozen=True):
    target: str | Dollar
    value: Node


class EmitEach(Node, frozen=True):
    name: str
    source: Node
    outer: bool
    body: tuple[Node, ...]


class Filter(Node, frozen=True):
    condition: Node


class Distinct(Node, frozen=True):
    by: Name | None


class Trace(Node, frozen=True):
    level: str
    guard: Node | None
    message: Node


class Evaluate(Node, frozen=True):
    """An expression that stands alone as a statement."""

    value: Node


class Script(Struct, frozen=True):
    uses: tuple[Use, ...]
    statements: tuple[Node, ...]


def walk(*roots: Node) -> Iterator[Node]:
    """These nodes and everything under them, in source order."""
    pending: list[object] = [roots]
    while pending:
        match pending.pop():
            case Node() as node:
                yield node
                pending.append(astuple(node))
            case tuple() as fields:
                pending.extend(reversed(fields))


@contextmanager
def deep_stack() -> Iterator[None]:
    """Room to walk the deepest tree that the language's own limits let through."""
    with _STACK_TURN:
        before = sys.getrecursionlimit()
        sys.setrecursionlimit(max(before, _STACK_FRAMES))
        try:
            yield
        finally:
            sys.setrecursionlimit(before)
