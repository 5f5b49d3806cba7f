"""A Source's untyped cells, whichever dtypes their reader chose: their text, their digest, and changing them."""

from collections.abc import Sequence
from hashlib import blake2b

import msgspec
import polars as pl

from holdback.formats import BROKEN_TEXT, Column, Input
from holdback.formats.input.reader import JSON_CELL, json_cell, native_cell
from holdback.formats.input.typing.cells import BOXED_CELLS, written
from holdback.formats.json.values import boxes_of
from holdback.report.fixes.sheet import EMPTY
from holdback.values import (
    ANY,
    ARRAY,
    BOXED,
    DATES,
    DATETIME,
    EXTRAS,
    NUMBERS,
    STRING,
    Kind,
    box,
    box_value,
    holds,
    text,
    unbox,
)
from holdback.values.series import evaluate

_DIGEST_BYTES = 5


def as_text(cells: pl.DataFrame, columns: Sequence[Column]) -> pl.DataFrame:
    """BROKEN_TEXT is added if the cells lack it."""
    texts = [written(pl.col(one.name), cells.schema[one.name], one).alias(one.name) for one in columns]
    return cells.with_columns(*texts, *([] if BROKEN_TEXT in cells else [pl.lit(None, pl.String).alias(BROKEN_TEXT)]))


def digests(lines: pl.DataFrame, columns: Sequence[Column]) -> pl.Series:
    """Of each line's filled fields by name, so that neither their order nor declaring one of them changes it."""

    def entry(name: pl.Expr, value: pl.Expr) -> pl.Expr:
        # Whether 3 is read as a float depends on the other numbers of its batch.
        plain = value.str.replace(r"^(-?[0-9]+)\.0$", "$1")
        return pl.when(value != "").then(pl.concat_str(name, plain, separator="\0"))

    entries = pl.concat_list(entry(pl.lit(str(one.field)), pl.col(one.name)) for one in columns)
    if EXTRAS in lines:
        part = pl.element().struct.field
        extras = pl.col(EXTRAS).list.eval(entry(part("key"), text(part("value"), ANY)))
        entries = entries.list.concat(extras.fill_null([]))
    whole = lines.select(pl.coalesce(BROKEN_TEXT, entries.list.drop_nulls().list.sort().list.join("\x01"))).to_series()
    # Polars' own hashes change between its versions. The letter keeps a spreadsheet from seeing a number.
    found = ["h" + blake2b(line, digest_size=_DIGEST_BYTES).hexdigest() for line in whole.cast(pl.Binary)]
    return pl.Series("check", found, pl.String)


def corrected(cells: pl.Series, now: pl.Series, column: Column, reader: Input) -> pl.Series:
    """`now` has a box for each cell that is to change, and null for the others."""
    typed = _spelled(now, column, reader)
    if _holds_structure(column, reader):
        new = _parsed(typed, column)
    elif cells.dtype == pl.String:
        return typed.zip_with(now.is_not_null(), cells).alias(cells.name)
    else:
        new = evaluate(typed, box(pl.first(), STRING))
    chosen = pl.when(now.is_not_null()).then(new).otherwise(_boxed(cells.name, cells.dtype, column))
    wrapped = json_cell(chosen) if cells.dtype == JSON_CELL else native_cell(chosen)
    return evaluate(cells, wrapped.alias(cells.name))


def stacked(frames: Sequence[pl.DataFrame], columns: Sequence[Column]) -> pl.DataFrame:
    """JSON gives a column another dtype in each batch, and all of those fit in a JSON cell."""
    mixed = [column for column in columns if len({frame.schema[column.name] for frame in frames}) > 1]

    def boxed(frame: pl.DataFrame) -> pl.DataFrame:
        return frame.with_columns(json_cell(_boxed(c.name, frame.schema[c.name], c)).alias(c.name) for c in mixed)

    return pl.concat(map(boxed, frames), how="diagonal")


def _spelled(now: pl.Series, column: Column, reader: Input) -> pl.Series:
    """As the reader would give it. A workbook's own numbers and dates are written in the Source's way."""
    boxed = pl.first()
    value = text(boxed, ANY)
    if column.kind in NUMBERS:
        local = value.str.replace(".", reader.reader.dialect.decimal_separator, literal=True)
        value = pl.when(holds(boxed, Kind.STRING)).then(value).otherwise(local)
    if column.kind in DATES:
        moment = unbox(boxed.str.replace("^D(.*)", "T$1 00:00:00"), DATETIME)
        standard = "%Y-%m-%d" if column.kind is Kind.DATE else "%Y-%m-%dT%H:%M:%S%.f"
        value = pl.coalesce(moment.dt.to_string(column.format or standard), value)
    value = pl.when(boxed == box_value(EMPTY)).then(pl.lit("")).otherwise(value)
    return evaluate(now, reader.reader.as_read(value, column))


def _holds_structure(column: Column, reader: Input) -> bool:
    """Whether the file could hold more than text there."""
    if reader.format.is_flat:
        return False
    return not reader.reader.dialect.flat if column.multiple else column.kind in BOXED


def _parsed(texts: pl.Series, column: Column) -> pl.Series:
    """Boxes: of the JSON value where the text is one, and else of the text."""

    def as_json(text: str | None) -> str | None:
        try:
            return msgspec.json.format(text or "", indent=-1)
        except msgspec.DecodeError, RecursionError:
            return None if text is None else msgspec.json.encode(text).decode()

    values = pl.Series([as_json(text) for text in texts], dtype=pl.String)
    return boxes_of(values, column.kind if column.multiple else Kind.ANY, column.multiple)


def _boxed(name: str, dtype: pl.DataType, column: Column) -> pl.Expr:
    if dtype in BOXED_CELLS:
        return pl.col(name).struct[0]
    if dtype == pl.List(pl.String):
        return box(pl.col(name).list.eval(box(pl.element(), STRING)), ARRAY)
    return box(pl.col(name), STRING if dtype == pl.String else column.item_type)
