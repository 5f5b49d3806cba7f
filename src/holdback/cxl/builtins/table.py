"""The table of methods."""

import re
from collections.abc import Callable
from functools import cache
from importlib import import_module

import polars as pl
from msgspec import Struct

from holdback.cxl.lowering.value import KINDS, Value
from holdback.values import DATES, NUMBERS, Kind, Type

TOPICS = ("strings", "patterns", "paths", "numbers", "dates", "conversions", "general", "arrays", "maps")

type Lower = Callable[..., pl.Expr | Value]

_RECEIVERS = {"number": NUMBERS, "moment": DATES, "value": KINDS, "any": ()}
_entries: list[Builtin] = []


class Parameter(Struct, frozen=True):
    name: str
    takes: str  # a kind, or "number", "moment", "regex", "closure" or "any"
    optional: bool
    repeats: bool


class Builtin(Struct, frozen=True):
    """`lower` is given a Builder, the receiver and the arguments. It gives the value, and calls `fail` if it can fail.

    The receiver comes as one of its kinds, whatever an Any held; only an `any` receiver comes as it is, even if null.
    Each argument comes as its parameter's type, null if it was left out.
    """

    signature: str
    doc: str
    example: str
    gives: str  # the example's result, as text
    lower: Lower
    name: str
    receivers: tuple[Kind, ...]  # empty for `any`
    parameters: tuple[Parameter, ...]
    result: Type | None  # None: it depends on the receiver

    @property
    def topic(self) -> str:
        return self.lower.__module__.rpartition(".")[2]


def builtin[F: Lower](signature: str, doc: str, example: str, gives: str) -> Callable[[F], F]:
    """Adds a method, with a signature such as `string.left(n: int) -> string`."""
    receiver, name, listed, result = re.split(r"\.(?=\w)|\(|\) -> ", signature)
    receivers = tuple(kind for word in receiver.split("|") for kind in _kinds(word))
    found = re.findall(r"(\w+)(\??): (\w+)(…?)", listed)
    parameters = tuple(Parameter(name, takes, bool(optional), bool(more)) for name, optional, takes, more in found)

    def add(lower: F) -> F:
        type_ = Type(Kind(result)) if result in Kind else None
        _entries.append(Builtin(signature, doc, example, gives, lower, name, receivers, parameters, type_))
        return lower

    return add


@cache
def builtins() -> tuple[Builtin, ...]:
    for topic in TOPICS:
        import_module(f"{__package__}.{topic}")
    return tuple(sorted(_entries, key=lambda entry: TOPICS.index(entry.topic)))


def _kinds(word: str) -> tuple[Kind, ...]:
    return _RECEIVERS[word] if word in _RECEIVERS else (Kind(word),)
