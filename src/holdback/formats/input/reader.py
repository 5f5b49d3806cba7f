"""What a format's reader does: cut a file into blocks, and turn a block into untyped cells.

A format's `reader` module has a class `Reader`, derived from `FormatReader`. Readers never type or reject a cell.
They give each declared column, under its `name`, in whichever of these dtypes suits them; null is "no value".

| dtype             | Holds                                                                                        |
|-------------------|----------------------------------------------------------------------------------------------|
| String            | Text                                                                                         |
| List(String)      | The texts of a `multiple` column                                                             |
| `JSON_CELL`       | A boxed JSON value. In a `decimal` column, box a number as the string of its digits          |
| `NATIVE_CELL`     | A boxed value that a file has typed. Unless it fits the column, its text is read             |
| The column's own  | Values of its type, if that is bool, int, float, date, date_time or a decimal with a `scale` |
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

import polars as pl
from msgspec import Struct

from holdback.config import convert
from holdback.formats.input.config import SplitToRows
from holdback.formats.input.files import InputFile
from holdback.formats.schema import Column
from holdback.values.hidden import hidden
from holdback.values.series import nulls

MAX_RECORD_BYTES = 16 * 2**20

JSON_CELL = pl.Struct({"json": pl.String})
NATIVE_CELL = pl.Struct({"native": pl.String})

# A block with a broken line has these two as well. Both are null for its other records.
BROKEN = hidden("broken")  # what is wrong with the line, as in "has 3 cells, but the header has 2"
BROKEN_TEXT = hidden("broken_text")  # its whole text, less the line end


def json_cell(boxed: pl.Expr) -> pl.Expr:
    return pl.struct(json=boxed)


def native_cell(boxed: pl.Expr) -> pl.Expr:
    return pl.struct(native=boxed)


def with_broken(records: pl.DataFrame, broken: Sequence[tuple[int, str, str]]) -> pl.DataFrame:
    """`broken` has a row, its fault and its text for each broken line."""
    if not broken:
        return records
    rows, faults, texts = zip(*broken, strict=True)
    blank = nulls(records.height)
    return records.hstack([blank.alias(BROKEN).scatter(rows, faults), blank.alias(BROKEN_TEXT).scatter(rows, texts)])


class Records(NamedTuple):
    """`cells` has a row for each record: the declared columns, LINE, and EXTRAS if they were asked for.

    LINE counts from 1 at the block's start. With the `lines` of the earlier blocks added, it is the physical line.
    """

    cells: pl.DataFrame
    lines: int


class Block(Protocol):
    """A part of a file. It is picklable, and any thread or process may read it."""

    @property
    def size(self) -> int:
        """Roughly the bytes of its records, uncompressed."""

    def read(self) -> Records: ...


class ReadBlock(Struct, frozen=True):
    """The block of a format that cannot be cut without being parsed."""

    records: Records
    reread: Callable[[str], pl.DataFrame | None] | None = None  # gives the cells of lines that have been corrected

    @property
    def size(self) -> int:
        return int(self.records.cells.estimated_size())

    def read(self) -> Records:
        return self.records


class Dialect(Struct, frozen=True):
    """How a format spells values as text."""

    decimal_separator: str = "."
    thousands_separator: str | None = None
    null_values: tuple[str, ...] = ()
    one_letter_bools: bool = False  # y and n
    flat: bool = False  # a cell is all the format has, so an empty one is the empty array of a `multiple` column
    has_separator_options: bool = False  # and `null_values`, so a message may point to them


class Reading(Struct, frozen=True):
    """What a Source asks of its reader."""

    node: str
    columns: Sequence[Column]
    options: Mapping[str, Any]
    split_to_rows: Sequence[SplitToRows] = ()  # checked already

    def options_as[M](self, model: type[M]) -> M:
        return convert(self.options, model, at=self.node)


class FormatReader(ABC):
    """Made at plan time, when it checks its options and opens no file."""

    may_have_extras: ClassVar[bool] = True
    has_header: ClassVar[bool] = False  # it checks each file's field names itself, with `header.bind`
    dialect = Dialect()

    def __init__(self, reading: Reading) -> None:
        self.reading = reading

    def has_extras(self, file: InputFile) -> bool:
        """Answered cheaply. False promises that no row has any."""
        return self.may_have_extras

    def as_read(self, text: pl.Expr, column: Column) -> pl.Expr:
        """The cell that a correction would give, had it stood in the file."""
        return text

    @abstractmethod
    def blocks(self, file: InputFile, block_bytes: int, extras: bool) -> Iterator[Block]:
        """Whole records, of about `block_bytes` together. This runs in sequence, so leave the work to the blocks."""
