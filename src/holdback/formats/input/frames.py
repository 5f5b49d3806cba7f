"""Cells from typed columns: those of a Parquet file, or of an Arrow stream given through the Python API."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime
from typing import Any

import polars as pl
from msgspec import Struct, structs

from holdback.errors import Fatal, Refused
from holdback.formats.input.files import InputFile
from holdback.formats.input.header import Binding, bind, extras_column, fit, note_unmatched
from holdback.formats.input.reader import Block, FormatReader, Records, native_cell
from holdback.formats.input.weights import row_weights, slices
from holdback.formats.schema import Column
from holdback.values import (
    ANY,
    ARRAY,
    BOOL,
    BOXED,
    DATE,
    DATETIME,
    FLOAT,
    INT,
    LINE,
    MAP,
    MAX_SCALE,
    MAX_WHOLE_DIGITS,
    NULL,
    STRING,
    Kind,
    Type,
    box,
    hidden,
    text,
)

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
            return _as_value(pl.col(hidden(str(position))), series)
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


def _as_value(value: pl.Expr, series: pl.Series) -> tuple[pl.Expr, Type]:
    """The nearest of our types. A value that is out of its range becomes text, so nothing is changed unseen."""
    dtype = series.dtype
    match dtype:
        case pl.Null():
            return value, NULL
        case pl.Boolean():
            return value, BOOL
        case pl.String() | pl.Categorical() | pl.Enum() | pl.Time():
            return value.cast(pl.String), STRING
        case pl.Binary() if _is_text(series):
            return value.cast(pl.String), STRING
        case pl.Duration():
            return value.dt.to_string("iso"), STRING
        case pl.Float64():
            return value, FLOAT
        case _ if dtype.is_float():
            return value.cast(pl.String).cast(pl.Float64), FLOAT  # by its digits, so that 0.1 stays 0.1
        case _ if dtype.is_integer():
            return _within(value, series, INT, -(2**63), 2**63 - 1)
        case pl.Decimal(scale=scale) if scale > MAX_SCALE:
            return value.cast(pl.String).str.strip_chars_end("0").str.strip_suffix("."), STRING
        case pl.Decimal(scale=scale):
            most = 10**MAX_WHOLE_DIGITS * 10**scale - 1
            return _within(value, series, Type(Kind.DECIMAL, scale), -most, most)
        case pl.Date():
            return _within(value, series, DATE, *_physical(date.min, date.max))
        case pl.Datetime(time_zone=zone):
            utc = value.dt.convert_time_zone("UTC").dt.replace_time_zone(None) if zone else value
            return _within(utc, series.dt.cast_time_unit("us"), DATETIME, *_physical(datetime.min, datetime.max))
        case pl.List() | pl.Array():
            item = box(*_as_value(pl.element(), series.explode()))
            return (value.arr.to_list() if isinstance(dtype, pl.Array) else value).list.eval(item), ARRAY
        case pl.Map():
            pairs, part = series.map.entries().explode().struct, pl.element().struct.field
            key = text(*_as_value(part("key"), pairs.field("key")))
            entry = pl.struct(key=key, value=box(*_as_value(part("value"), pairs.field("value"))))
            return value.map.entries().list.eval(entry), MAP
        case pl.Struct(fields=fields) if fields:
            parts = enumerate(series.struct.unnest())
            entries = extras_column({part.name: box(*_as_value(value.struct[at], part)) for at, part in parts})
            return pl.when(value.is_not_null()).then(entries), MAP
        case pl.BaseExtension():
            return _as_value(value.ext.storage(), series.ext.storage())
    raise TypeError(f"values of type {dtype}, which cannot be read")


def _within(value: pl.Expr, series: pl.Series, type_: Type, least: int, most: int) -> tuple[pl.Expr, Type]:
    """`least` and `most` are in the units in which Polars stores the series."""
    stored: Any = series.to_physical()
    if least <= (stored.min() or 0) and (stored.max() or 0) <= most:
        return value.cast(type_.dtype), type_
    fits = value.cast(series.dtype if type_ != DATETIME else type_.dtype).to_physical().is_between(least, most)
    fitting = box(pl.when(fits).then(value).cast(type_.dtype), type_)
    spelled = (
        pl.format("{} units from 1970", value.to_physical()) if series.dtype.is_temporal() else value.cast(pl.String)
    )
    return pl.coalesce(fitting, box(spelled, STRING)), ANY


def _physical(least: date, most: date) -> tuple[int, int]:
    stored = pl.Series([least, most]).to_physical()
    return stored[0], stored[1]


def _is_text(series: pl.Series) -> bool:
    try:
        series.cast(pl.String)
    except pl.exceptions.PolarsError:
        return False
    return True
