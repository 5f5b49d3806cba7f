"""One view of a cell, whichever of the dtypes in `reader` holds it."""

from typing import NamedTuple

import polars as pl

from holdback.formats.input.reader import JSON_CELL, NATIVE_CELL, Dialect
from holdback.formats.input.typing.dates import midnight_date
from holdback.formats.schema import Column
from holdback.values import ANY, DATE, DATETIME, FLOAT, INT, NUMBERS, Kind, holds, text, unbox

BOXED_CELLS = (JSON_CELL, NATIVE_CELL)


class Cell(NamedTuple):
    absent: pl.Expr
    text: pl.Expr  # what to parse; null if no text of it may be
    value: pl.Expr | None  # where it is of the column's type already


def view(cell: pl.Expr, dtype: pl.DataType, column: Column, dialect: Dialect) -> Cell:
    if dtype == pl.String:
        if dialect.null_values:
            cell = pl.when(~cell.is_in(dialect.null_values)).then(cell)
        return Cell(cell.is_null(), cell, None)
    if dtype not in BOXED_CELLS:
        return Cell(cell.is_null(), pl.when(cell.is_null()).then(pl.lit(None, pl.String)), cell)
    boxed = cell.struct[0]
    spelled = _json_text(boxed, column.kind) if dtype == JSON_CELL else text(boxed, ANY)
    if column.kind in NUMBERS and dialect.decimal_separator != ".":
        localised = spelled.str.replace(".", dialect.decimal_separator, literal=True)
        spelled = pl.when(holds(boxed, Kind.STRING)).then(spelled).otherwise(localised)
    return Cell(boxed.is_null(), spelled, _fitting(boxed, column))


def written(cell: pl.Expr, dtype: pl.DataType, column: Column) -> pl.Expr:
    """The cell as text, for a dead letter."""
    if dtype in BOXED_CELLS:
        return text(cell.struct[0], ANY)
    if dtype == pl.List(pl.String):
        return "[" + cell.list.eval(pl.element().fill_null("")).list.join(", ") + "]"
    return cell if dtype == pl.String else text(cell, column.item_type)


def _fitting(boxed: pl.Expr, column: Column) -> pl.Expr | None:
    match column.kind:
        case Kind.ANY | Kind.ARRAY | Kind.MAP | Kind.FLOAT:
            return unbox(boxed, column.item_type)
        case Kind.DATE:
            return pl.coalesce(unbox(boxed, DATE), midnight_date(unbox(boxed, DATETIME)))
        case Kind.DATETIME:
            return pl.coalesce(unbox(boxed, DATETIME), unbox(boxed, DATE).cast(DATETIME.dtype))
        case _:
            return None


def _json_text(boxed: pl.Expr, kind: Kind) -> pl.Expr:
    """JSON says what its values are, so only some of them may stand for another type."""
    payload = boxed.str.slice(1)
    as_is = holds(boxed, Kind.STRING)
    if kind is Kind.BOOL:
        nonzero = (unbox(boxed, INT) != 0).cast(pl.String)
        return pl.when(as_is | holds(boxed, Kind.BOOL)).then(payload).otherwise(nonzero)
    if kind not in NUMBERS:
        return pl.when(as_is).then(payload)
    as_is |= holds(boxed, Kind.FLOAT, Kind.DECIMAL)
    if kind is Kind.FLOAT:
        whole = unbox(boxed, INT)
        as_is |= whole.cast(FLOAT.dtype).cast(pl.Int128) == whole
    else:
        as_is |= holds(boxed, Kind.INT)
    digit = pl.when(payload == "true").then(pl.lit("1")).otherwise(pl.lit("0"))
    return pl.when(as_is).then(payload).when(holds(boxed, Kind.BOOL) & (kind is not Kind.DECIMAL)).then(digit)
