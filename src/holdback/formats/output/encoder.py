"""What a format's `writer` module provides: a subclass of Encoder, under the name `ENCODER`."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

import polars as pl
from msgspec import Struct

from holdback.config import convert
from holdback.errors import Fatal
from holdback.formats.output.config import JoinValues, SinkFormat
from holdback.formats.output.streams import Stream
from holdback.formats.output.table import Field, Table
from holdback.formats.schema import Column
from holdback.runtime.chunks import written_by
from holdback.values import Columns, Type


class Layout(NamedTuple):
    """What is settled about a Sink before its format is asked."""

    sink: str
    config: SinkFormat
    options: Mapping[str, Any]
    columns: Columns  # by output name
    multiple: Collection[str]  # the output columns that a Source declares `multiple`
    schema: Sequence[Column]
    joins: Mapping[str, JoinValues]

    def options_as[M](self, model: type[M]) -> M:
        return convert(dict(self.options), model, at=self.config.path)

    def fatal(self, what: str, remedy: str) -> Fatal:
        return Fatal(f"the Sink `{self.sink}` {what}", at=self.config.path, remedy=remedy)

    def warn(self, what: str, code: str = "") -> None:
        logging.getLogger("holdback").warning("%sSink `%s`: %s", code and f"{code}: ", self.sink, what)


class Fault(NamedTuple):
    """The values of one column that a format cannot hold."""

    rows: pl.Series  # true for each
    reason: str
    category: str | None = None


class Lines(Struct, frozen=True):
    """Encoded rows. For a Sink that splits they are one chunk, and `ends` has the offset after each row."""

    chunks: Sequence[bytes | memoryview]
    rows: int
    ends: pl.Series | None = None

    def __len__(self) -> int:
        return self.rows

    def start_of(self, row: int) -> int:
        assert self.ends is not None
        return int(self.ends[row - 1]) if row else 0

    def slice(self, start: int, rows: int) -> Lines:
        return Lines([memoryview(self.chunks[0])[self.start_of(start) : self.start_of(start + rows)]], rows)


class Document[Body](Protocol):
    """One file as it is being written."""

    size: int  # the bytes so far, where the format can tell

    def write(self, body: Body) -> None: ...
    def close(self) -> None: ...


class Encoder[Body: (Lines, pl.DataFrame)](ABC):
    """Checks its options when it is made, and is immutable from then on: it is shared by threads, and pickled."""

    keys: ClassVar[Collection[str]] = ()  # those of the Sink's format-dependent keys that it heeds
    has_fixed_columns: ClassVar[bool] = False  # every extra must be known before the first row is written

    def __init__(self, layout: Layout) -> None:
        self.layout = layout

    def can_fail(self, name: str, type: Type) -> bool:
        return False

    def faults(self, field: Field) -> Iterator[Fault]:
        """Asked only of columns that `can_fail`. Extras that no key of the Sink names come as one nameless column."""
        return iter(())

    def warnings(self, table: Table) -> list[str]:
        return []

    @abstractmethod
    def encode(self, table: Table) -> Body: ...

    @abstractmethod
    def open(self, stream: Stream, blank: Table, with_header: bool) -> Document[Body]:
        """`blank` has the columns and no rows."""


class Frame(NamedTuple):
    """What surrounds the rows of a text document."""

    head: bytes = b""
    tail: bytes = b""
    separator: bytes = b""  # every encoded row starts with it, and a file's first row sheds it
    empty: bytes | None = None  # the whole of a document without rows, if that is not head and tail


class TextEncoder(Encoder[Lines]):
    @abstractmethod
    def lines(self, table: Table) -> pl.Series:
        """The text of each row, with whatever ends it."""

    def chunks(self, table: Table) -> list[bytes]:
        """The same text, for a format that has a faster way to it than row by row."""
        return _bytes_of(self.lines(table))

    def measured(self, table: Table) -> tuple[bytes, pl.Series]:
        """The same text in one piece, and the number of bytes in each row."""
        lines = self.lines(table)
        return b"".join(_bytes_of(lines)), lines.str.len_bytes()

    def frame(self, blank: Table, with_header: bool) -> Frame:
        return Frame()

    def encode(self, table: Table) -> Lines:
        if self.layout.config.split is None:
            return Lines(self.chunks(table), table.height)
        text, sizes = self.measured(table)
        return Lines([text], table.height, sizes.cast(pl.Int64).cum_sum())

    def open(self, stream: Stream, blank: Table, with_header: bool) -> Document[Lines]:
        return TextDocument(stream, self.frame(blank, with_header))


class TextDocument:
    def __init__(self, stream: Stream, frame: Frame) -> None:
        self._stream = stream
        self._frame = frame
        self._begun = False
        self.size = len(frame.head) - len(frame.separator)

    def write(self, body: Lines) -> None:
        for chunk in body.chunks:
            self.size += len(chunk)
            if not self._begun:
                self._begun = True
                self._stream.write(self._frame.head)
                chunk = memoryview(chunk)[len(self._frame.separator) :]
            self._stream.write(chunk)

    def close(self) -> None:
        head, tail, _, empty = self._frame
        self._stream.write(tail if self._begun else head + tail if empty is None else empty)


def _bytes_of(lines: pl.Series) -> list[bytes]:
    frame = lines.to_frame()
    return written_by(frame.write_csv, include_header=False, quote_style="never", line_terminator="")
