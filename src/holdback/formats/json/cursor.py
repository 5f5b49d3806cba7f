"""Finding one's way through a JSON document that is too large to hold. msgspec checks every byte that is passed."""

from collections.abc import Iterator, Sequence

import msgspec

from holdback.errors import Fatal, did_you_mean
from holdback.formats.input.fields import MAX_DEPTH, TOO_DEEP, TOO_LARGE
from holdback.formats.input.reader import MAX_RECORD_BYTES
from holdback.formats.input.text import Piece, Text, count_lines
from holdback.formats.json.syntax import (
    CLOSERS,
    LONGEST_TOKEN,
    SMALLER,
    WHITE,
    Malformed,
    last_comma,
    value_length,
)

_WINDOW = 2**20
_FIRST_LOOK = 1024
_USUAL_PATH = 8  # keys


class Cursor:
    def __init__(self, text: Text) -> None:
        self.text, self.at = text, text.start
        self._skipped = 0

    def skipped_lines(self) -> int:
        """The line ends passed outside `items` since this was last asked."""
        skipped, self._skipped = self._skipped, 0
        return skipped

    def peek(self) -> bytes:
        """Moves past white space, and gives the byte there. It is empty at the end."""
        while data := self._ahead(_FIRST_LOOK)[0]:
            rest = data.lstrip(WHITE)
            self._pass(len(data) - len(rest))
            if rest:
                return rest[:1]
        return b""

    def items(self, path: Sequence[str], size: int) -> Iterator[Piece]:
        """Runs of the items of the array at `path`, with the commas between them. The whole document is checked."""
        yield from self._follow(path, 0, min(size, MAX_RECORD_BYTES))
        if self.peek():
            remedy = "a file holds one JSON document, or else one object on each line"
            raise self._fatal("the JSON is malformed: more text follows its end", remedy)

    def arrays(self, path: tuple[str, ...] = ()) -> Iterator[tuple[int, tuple[str, ...]]]:
        """Passes the value here. Gives the size and keys of each array in it that could be an array of records."""
        opener, start = self.peek(), self.at
        if opener == b"{" and len(path) < _USUAL_PATH:
            for key in self._keys():
                yield from self.arrays((*path, key))
            return
        holds_objects = opener == b"[" and self._ahead(_FIRST_LOOK)[0][1:].lstrip(WHITE).startswith(b"{")
        self._skip(len(path))
        if holds_objects:
            yield self.at - start, path

    def _follow(self, path: Sequence[str], depth: int, size: int) -> Iterator[Piece]:
        named = f"`{'.'.join(path[:depth])}`" if depth else "the document"
        if depth == len(path):
            if self.peek() != b"[":
                raise self._fatal(f"{named} is not an array", "set `record_path` to the keys of the array of records")
            for length in self._runs(size):
                yield self._take(length or self._value_length())
            return
        missing = f"the `record_path` `{'.'.join(path)}` is not found"
        if self.peek() != b"{":
            raise self._fatal(f"{missing}: {named} is not an object", "shorten `record_path`, or leave it out")
        start, found, others = self.at, False, list[str]()
        for key in self._keys():
            if key != path[depth]:
                others += [key[:80]] if len(others) < 100 else []
                self._skip(depth)
            elif found:
                raise self._fatal(f"the key `{key}` of `record_path` stands twice in {named}", "remove one of them")
            else:
                found = True
                yield from self._follow(path, depth + 1, size)
        if not found:
            remedy = did_you_mean(path[depth], others)
            raise self.text.source.fatal(start, f"{missing}: {named} has no key `{path[depth]}`", remedy)

    def _keys(self) -> Iterator[str]:
        """The caller passes each key's value."""
        self._expect(b"{")
        if self.peek() == b"}":
            self._pass(1)
            return
        yield self._key()
        while self._expect(b",}") == b",":
            yield self._key()

    def _key(self) -> str:
        if self.peek() != b'"':
            self._expect(b'"')
        key: str = msgspec.json.decode(self._pass(self._value_length()).decode(errors="replace"))
        self._expect(b":")
        return key

    def _runs(self, size: int) -> Iterator[int]:
        """The lengths of runs of a container's members, which the caller passes. 0 stands for one over `size`."""
        opener = self._expect(b"[{")
        closer = CLOSERS[opener]
        if self.peek() == closer:
            self._pass(1)
            return
        while True:
            if self.peek() == closer:
                raise self._fatal("the JSON is malformed: no value follows a comma")
            data, is_last = self._ahead(size)
            length = self._length(opener + data, is_last, -1)
            if length is None:
                yield last_comma(data[: -LONGEST_TOKEN - 1])  # what lies near the cut is not known to be sound
            else:
                yield len(data[: length - 1].rstrip(WHITE)) - 1
            if self._expect(b"," + closer) == closer:
                return

    def _skip(self, depth: int) -> None:
        opener = self.peek()
        if opener not in CLOSERS:
            self._pass(self._value_length())
        elif depth > MAX_DEPTH:
            raise self._fatal(TOO_DEEP)
        elif length := self._length(*self._ahead(_FIRST_LOOK)) or self._length(*self._ahead(_WINDOW // 32)):
            self._pass(length)
        else:
            for length in self._runs(_WINDOW):
                self._pass(length)
                if not length:
                    if opener == b"{":
                        self._key()
                    self._skip(depth + 1)

    def _value_length(self) -> int:
        self.peek()
        look, most = _FIRST_LOOK, MAX_RECORD_BYTES + LONGEST_TOKEN + 1
        while (length := self._length(*self._ahead(look))) is None:
            if look == most:
                raise self._fatal(TOO_LARGE, SMALLER)
            look = min(look * 8, most)
        return length

    def _length(self, data: bytes, is_last: bool, shift: int = 0) -> int | None:
        try:
            length = value_length(data, is_last)
        except Malformed as error:
            self.at += max(0, error.offset + shift)
            raise self._fatal(error.reason) from None
        if length is None and is_last:
            self.at += len(data.rstrip(WHITE)) + shift
            raise self._cut_short()
        return length

    def _expect(self, choices: bytes) -> bytes:
        if not (found := self.peek()):
            raise self._cut_short()
        if found not in choices:
            raise self._fatal(f"the JSON is malformed: expected {' or '.join(map(repr, choices.decode()))}")
        self._pass(1)
        return found

    def _ahead(self, size: int) -> tuple[bytes, bool]:
        return self.text.read(self.at, self.at + size), self.text.is_end(self.at + size)

    def _pass(self, length: int) -> bytes:
        data = self._take(length).read()
        # A CRLF that is cut in two counts with its second half.
        self._skipped += count_lines(data) - (data.endswith(b"\r") and self.text.read(self.at, self.at + 1) == b"\n")
        return data

    def _take(self, length: int) -> Piece:
        self.at += length
        return self.text.piece(self.at - length, self.at)

    def _cut_short(self) -> Fatal:
        return self._fatal("the JSON is malformed: it ends too soon", "check that the file is whole")

    def _fatal(self, fault: str, remedy: str = "correct the file there") -> Fatal:
        return self.text.source.fatal(self.at, fault, remedy)
