"""A text file as UTF-8 bytes, cut into pieces that hold whole records.

with TextFile(file).open() as text:
    for piece in text.pieces(text.start, block_bytes, Lines()):
        yield TextBlock(piece, parser)
"""

import codecs
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import BinaryIO, Protocol

import polars as pl
from msgspec import Struct

from holdback.errors import Fatal
from holdback.formats.input.decoding import END_MARK, transcoded, without_end_mark, without_footer
from holdback.formats.input.files import InputFile, fault_at
from holdback.formats.input.reader import BROKEN_TEXT, MAX_RECORD_BYTES, Records
from holdback.formats.input.weights import least_row_bytes
from holdback.values.hidden import LINE
from holdback.values.series import one_text

_CHUNK_BYTES = 2**20
_FIRST_LOOK = 4096
_SAMPLE_BYTES, _SAMPLE_STEP = 2**10, 2**17
_LINE_END = re.compile(rb"\r\n?|\n")


def count_lines(data: bytes) -> int:
    """The number of line ends: LF, CRLF or CR."""
    return data.count(b"\n") + (data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0)


def numbered_lines(text: pl.Series) -> Records:
    """The lines of `Piece.whole_text`, less their ends, in the column BROKEN_TEXT."""
    if text.str.contains("\r", literal=True).item():
        text = text.str.replace_many(["\r\n", "\r"], ["\n", "\n"], leftmost=True)
    lines = text.str.split("\n").explode()
    lines = lines if lines[-1] else lines[:-1]
    return Records(lines.to_frame(BROKEN_TEXT).with_row_index(LINE, 1), len(lines))


class TextFile(Struct, frozen=True):
    file: InputFile
    encoding: str = "utf-8"  # from `check_encoding`
    skip_footer: int = 0
    filler: bytes = b" "  # lines of nothing else count as empty, so they do not stand in for the footer
    is_raw: bool = False  # it is decoded later, so its last byte may be part of a character

    @contextmanager
    def open(self) -> Iterator[Text]:
        with self.file.open() as stream:
            direct = self.file.is_plain and self.encoding == "utf-8" and not self.skip_footer
            yield _DiskText(self, stream) if direct else _StreamedText(self, self._chunks(stream))

    def _chunks(self, stream: BinaryIO) -> Iterator[bytes]:
        chunks: Iterator[bytes] = iter(partial(stream.read, _CHUNK_BYTES), b"")
        if self.encoding != "utf-8":
            chunks = transcoded(chunks, self.encoding, self.file.path)
        chunks = chunks if self.is_raw else without_end_mark(chunks)
        return without_footer(chunks, self.skip_footer, self.filler, self.file.path) if self.skip_footer else chunks

    def line_at(self, offset: int) -> int:
        """The physical line of a byte. It is counted afresh, since only messages need it."""
        line, previous = 1, b""
        with self.file.open() as stream:
            for chunk in self._chunks(stream):
                line += count_lines(chunk[:offset]) - (previous.endswith(b"\r") and chunk.startswith(b"\n"))
                previous, offset = chunk or previous, offset - len(chunk)
                if offset <= 0:
                    break
        return line

    def fatal(self, offset: int, fault: str, remedy: str) -> Fatal:
        return self.file.malformed(self.line_at(offset), fault, remedy)

    def undecodable(self, offset: int) -> Fatal:
        likely = "utf-16" if self.file.head(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "cp1252"
        remedy = f"set `encoding` in the Source's `options` to the file's own (such as {likely}), or save it as UTF-8"
        return self.fatal(offset, f"there are bytes that are not {self.encoding} text", remedy)

    def too_long(self, offset: int) -> Fatal:
        fault = f"a record is longer than the limit of {MAX_RECORD_BYTES >> 20} MiB"
        return self.fatal(offset, fault, "check the file's line ends")


class Piece(Struct, frozen=True):
    """Bytes of a text file. Where they lie ready on the disk, only their place is kept."""

    text: TextFile
    start: int
    end: int
    data: bytes | None = None

    def read(self) -> bytes:
        if self.data is not None:
            return self.data
        with self.text.file.open() as stream:
            return os.pread(stream.fileno(), self.end - self.start, self.start)

    def blame(self, line: int, fault: str, remedy: str) -> Fatal:
        """`line` counts from 1 at the piece's start."""
        return fault_at(self.text.file.path, self.text.line_at(self.start) + line - 1, fault, remedy)

    def whole_text(self, data: bytes) -> pl.Series:
        """The piece's bytes as a single string."""
        try:
            return one_text(data)
        except pl.exceptions.PolarsError:
            self.decode(data)
            raise

    def decode(self, data: bytes) -> str:
        try:
            return data.decode()
        except UnicodeDecodeError as error:
            raise self.text.undecodable(self.start + error.start) from None


class Parser(Protocol):
    def parse(self, piece: Piece) -> Records: ...


class TextBlock(Struct, frozen=True):
    piece: Piece
    parser: Parser  # it takes any piece, so it can also read a line that has been corrected
    lines_before: int = 0  # those above the file's first block, such as the header
    by_lines: bool = True  # its records end in line ends, so other pieces may follow it in one text

    @property
    def size(self) -> int:
        return self.piece.end - self.piece.start

    def read(self) -> Records:
        cells, lines = self.parser.parse(self.piece)
        if self.lines_before:
            cells = cells.with_columns(pl.col(LINE) + self.lines_before)
        return Records(cells, lines + self.lines_before)


class Lines:
    """Where records end, in a format whose records are its lines."""

    def last_end(self, data: bytes, from_record_start: bool) -> int:
        """The offset after the last whole record; 0 if there is none, or if more of what precedes is needed to tell."""
        return max(data.rfind(b"\n"), data.rfind(b"\r")) + 1

    def first_end(self, data: bytes) -> int:
        """The offset after the record that `data` starts with, or 0."""
        found = _LINE_END.search(data)
        return found.end() if found else 0

    def unfinished(self, piece: Piece, at_end_of_file: bool) -> Fatal:
        """The error for a record whose end was not found."""
        return piece.text.too_long(piece.start)


class Text(ABC):
    """An open text file. What lies before the latest piece may be forgotten."""

    def __init__(self, source: TextFile) -> None:
        self.source = source

    @abstractmethod
    def reach(self, offset: int) -> int:
        """`offset`, or the text's length if that is less."""

    @abstractmethod
    def read(self, start: int, end: int) -> bytes: ...

    @abstractmethod
    def piece(self, start: int, end: int) -> Piece: ...

    @property
    def start(self) -> int:
        """The offset after the byte order mark, if there is one."""
        return 3 if self.read(0, 3) == codecs.BOM_UTF8 else 0

    def is_end(self, offset: int) -> bool:
        return self.reach(offset + 1) <= offset

    def below(self, lines: int) -> tuple[int, int]:
        """The offset after that many lines, and how many there were."""
        start, skipped = self.start, 0
        while skipped < lines and not self.is_end(start):
            start, skipped = self.piece(start, self.record_end(start, Lines())).end, skipped + 1
        return start, skipped

    def pieces(self, start: int, size: int, ends: Lines, cells: int = 1) -> Iterator[Piece]:
        """As many whole records at a time as fit `size`, and at least one. Each line will become so many `cells`."""
        size = min(size, MAX_RECORD_BYTES)
        while not self.is_end(start):
            stop = self._stop(start, size, least_row_bytes(cells))
            end = self._last_end(start, stop, ends) or self.record_end(start, ends)
            yield self.piece(start, end)
            start = end

    def _stop(self, start: int, size: int, least_line_bytes: int) -> int:
        """Short lines take far more room as rows, so they count as longer. Samples tell how many there are."""
        stop, room = self.reach(start + size), float(size)
        if stop - start <= _SAMPLE_BYTES:
            return stop
        for at in range(start, stop, _SAMPLE_STEP):
            growth = max(1, count_lines(self.read(at, at + _SAMPLE_BYTES)) * least_line_bytes / _SAMPLE_BYTES)
            if room < _SAMPLE_STEP * growth:
                return min(stop, max(at + int(room / growth), start + _SAMPLE_BYTES))
            room -= _SAMPLE_STEP * growth
        return stop

    def record_end(self, start: int, ends: Lines) -> int:
        look = _FIRST_LOOK
        while True:
            data, last = self._look(start, self.reach(start + look))
            if end := ends.first_end(data):
                return self._after_line_end(start + end)
            if last or look >= MAX_RECORD_BYTES:
                raise ends.unfinished(Piece(self.source, start, start + len(data), data), last)
            look = min(look * 16, MAX_RECORD_BYTES)

    def _last_end(self, start: int, stop: int, ends: Lines) -> int:
        """Looks back from `stop`, no further than it must."""
        look = _FIRST_LOOK
        while True:
            back = max(start, stop - look)
            if end := ends.last_end(self._look(back, stop)[0], back == start):
                return self._after_line_end(back + end)
            if back == start:
                return 0
            look *= 16

    def _look(self, start: int, stop: int) -> tuple[bytes, bool]:
        """Those bytes, and whether they are the last: then they are given the line end that a file may leave out."""
        last = self.is_end(stop)
        return self.read(start, stop) + (b"\n" if last else b""), last

    def _after_line_end(self, offset: int) -> int:
        return self.reach(offset + (self.read(offset - 1, offset + 1) == b"\r\n"))


class _DiskText(Text):
    def __init__(self, source: TextFile, stream: BinaryIO) -> None:
        super().__init__(source)
        self.descriptor = stream.fileno()
        self.length = os.fstat(self.descriptor).st_size
        if self.length and not source.is_raw and self.read(self.length - 1, self.length) == END_MARK:
            self.length -= 1

    def reach(self, offset: int) -> int:
        return min(offset, self.length)

    def read(self, start: int, end: int) -> bytes:
        return os.pread(self.descriptor, end - start, start)

    def piece(self, start: int, end: int) -> Piece:
        return Piece(self.source, start, end)


class _StreamedText(Text):
    def __init__(self, source: TextFile, chunks: Iterator[bytes]) -> None:
        super().__init__(source)
        self.chunks = chunks
        self.held = bytearray()
        self.forgotten = 0

    def reach(self, offset: int) -> int:
        while self.forgotten + len(self.held) < offset and (chunk := next(self.chunks, None)) is not None:
            self.held += chunk
        return min(offset, self.forgotten + len(self.held))

    def read(self, start: int, end: int) -> bytes:
        self.reach(end)
        return memoryview(self.held)[start - self.forgotten : end - self.forgotten].tobytes()

    def piece(self, start: int, end: int) -> Piece:
        data = self.read(start, end)
        del self.held[: start - self.forgotten]
        self.forgotten = start
        return Piece(self.source, start, end, data)
