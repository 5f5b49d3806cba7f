"""The text of a program, and the refusals and warnings that point into it."""

import logging

from msgspec import Struct

from holdback.config import Text
from holdback.errors import Place, Refused
from holdback.wording import cut

SYNTAX = "E202"
UNKNOWN_NAME = "E203"
WRONG_TYPE = "E200"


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


def mismatch(message: str, remedy: str) -> Refused:
    """A type error. The node that is being lowered gives it its place."""
    return Refused(message, code=WRONG_TYPE, remedy=remedy)


def unknown_name(message: str, remedy: str) -> Refused:
    return Refused(message, code=UNKNOWN_NAME, remedy=remedy)


def quoted(text: str) -> str:
    """A piece of the user's program, short enough for a message."""
    return f"`{cut(text, 60)}`"
