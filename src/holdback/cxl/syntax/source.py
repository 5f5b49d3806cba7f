"""The text of a program, and the refusals and warnings that point into it."""

import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from holdback.config import Text
from holdback.errors import Place, Refused
from holdback.wording import cut

SYNTAX = "E202"
UNKNOWN_NAME = "E203"
WRONG_TYPE = "E200"

_STACK_FRAMES = 50_000
_STACK_TURN = threading.RLock()  # the limit is the whole process's, so one thread at a time may change it


class Source(Struct, frozen=True):
    text: str
    file: str = "<cxl>"  # used unless the text knows its own place in a pipeline file
    warnings: dict[tuple[int, str], object] = {}  # those given so far

    def place(self, offset: int) -> Place:
        if isinstance(self.text, Text) and (place := self.text.place_of(offset)):
            return place
        start = self.text.rfind("\n", 0, offset) + 1
        line = self.text[start:].partition("\n")[0].rstrip("\r")
        return Place(self.file, self.text.count("\n", 0, start) + 1, offset - start + 1, line)

    def refusal(self, offset: int, code: str, message: str, remedy: str = "") -> Refused:
        if code == SYNTAX and isinstance(self.text, Text) and self.text.cut_by_comment:
            remedy = "YAML takes a `#` after a space for a comment: put the whole text in quotes, or below a `|`"
        return Refused(message, code=code, at=self.place(offset), remedy=remedy)

    def warn(self, offset: int, message: str, remedy: str) -> None:
        """Only once, however often a function is written out and however many batches give cause."""
        first = object()
        if self.warnings.setdefault((offset, message), first) is first:
            file, line, column, _ = self.place(offset)
            logging.getLogger("holdback").warning("%s:%d:%d: %s; %s", file, line, column, message, remedy)


def quoted(text: str) -> str:
    """A piece of the user's program, short enough for a message."""
    return f"`{cut(text, 60)}`"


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
