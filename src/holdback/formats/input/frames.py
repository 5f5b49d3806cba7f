"""Cells from typed columns: those of a Parquet file, or of an Arrow stream given through the Python API."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl
from msgspec import Struct, structs

from holdback.errors import Fatal, Refused
from holdback.formats.input.files import InputFile
from holdback.formats.input.frame_types import as_value
from holdback.formats.input.header import Binding, bind, extras_column, fit, note_unmatched
from holdback.formats.input.reader import Block, FormatReader, Records, native_cell
from holdback.formats.input.weights import row_weights, slices
from holdback.formats.schema import Column
from holdback.values import BOXED, LINE, STRING, Type, box, hidden

_PANDAS_INDEX = "__index_level_"


def frame_file(stream: Any, node: str) -> InputFile:
    """A stream can be read only once and a run may need it again, so it is held in memory."""
    file = InputFile(f"<{node}>", 0)
    if not isinstance(stream, pl.LazyFrame) and not hasattr(stream, "__arrow_c_stream__"):
        remedy = "give a path, or a table of Polars, pandas, PyArrow or DuckDB"
        raise Refused(f"the input for the Source `{node}` is a {type(stream).__name__}", remedy=remedy)
    with file.failures("give a table whose columns each have one type and a name of their own"):
        if isinstance(stream, pl.LazyFrame | pl.DataFrame):
            frame = stream.lazy().collect()
        else:
            frame = pl.scan_arrow_c_stream(stream).collect()
    frame = pl.DataFrame([column for column in frame if not column.name.startswith(_PANDAS_INDEX)])
    return InputFile(file.path, int(frame.estimated_size()), frame=frame)


class FrameReader(FormatReader):
    has_header = True

    def has_extras(self, file: InputFile) -> bool:
        assert file.frame is not None
        return bool(bind(file.frame.columns, self._columns(file.frame), file.path).extras)

    def blocks(self, file: InputFile, block_bytes: int, extras: bool) -> Iterator[Block]:
        assert file.frame is not None
        cells = Cells.of(file.frame.columns, self._columns(file.frame), file.path, extras)
        for start, count in slices(row_weights(file.frame.lazy()), block_bytes):
            yield FrameBlock(file.frame.slice(start, count), cells)

    def _columns(self, frame: pl.DataFrame) -> Sequence[Column]:
        """A table may have the file's headings, or else the declared names."""
        as_declared = [structs.replace(column, source_name=None) for column in self.reading.columns]
        return max(self.reading.columns, as_declared, key=lambda columns: fit(frame.columns, columns))


class Cells(Struct, frozen=True):
    """Turns the frames of one file into records."""

    columns: Sequence[Column]
    binding: Binding
    path: str
    extras: bool

    @classmethod
    def of(cls, names: Sequence[str], columns: Sequence[Column], path: str, extras: bool) -> Cells:
        binding = bind(names, columns, path)
        note_unmatched(binding, path)
        return cls(columns, binding, path, extras)

    def records(self, frame: pl.DataFrame) -> Records:
        selection = [self._declared(frame, column).alias(column.name) for column in self.columns]
        if self.extras:
            boxed = {name: box(*self._value(frame, position)) for name, position in self.binding.extras.items()}
            selection.append(extras_column(boxed))
        # The file's own names could be taken for patterns.
        numbered = pl.DataFrame([column.alias(hidden(str(position))) for position, column in enumerate(frame)])
        return Records(numbered.with_row_index(LINE, 1).select(*selection, LINE), frame.height)

    def _declared(self, frame: pl.DataFrame, column: Column) -> pl.Expr:
        if (position := self.binding.declared[column.name]) is None:
            return pl.lit(None, pl.String)
        value, type_ = self._value(frame, position)
        if type_ == STRING or (type_ == column.value_type and type_.kind not in BOXED):
            return value
        return native_cell(box(value, type_))

    def _value(self, frame: pl.DataFrame, position: int) -> tuple[pl.Expr, Type]:
        series = frame.to_series(position)
        try:
            return as_value(pl.col(hidden(str(position))), series)
        except TypeError as error:
            remedy = "convert it, or leave it undeclared and set `on_unmapped: {mode: drop}`"
            raise Fatal(f"the column `{series.name[:80]}` of {self.path} holds {error}", remedy=remedy) from None


class FrameBlock(Struct, frozen=True):
    frame: pl.DataFrame
    cells: Cells

    @property
    def size(self) -> int:
        return int(self.frame.estimated_size())

    def read(self) -> Records:
        return self.cells.records(self.frame)
