"""Small steps on one column, where Polars has no single call for them."""

from collections.abc import Callable

import polars as pl


def evaluate(series: pl.Series, expression: pl.Expr) -> pl.Series:
    """The expression reads the series as `pl.first()`, or by its name."""
    return series.to_frame().select(expression).to_series()


def one_text(data: bytes) -> pl.Series:
    """UTF-8 as a series of a single string."""
    return pl.Series([data], dtype=pl.Binary).cast(pl.String)


def nulls(height: int, dtype: type[pl.DataType] | pl.DataType = pl.String) -> pl.Series:
    return pl.Series(dtype=dtype).clear(height)


def flags(rows: pl.Series, height: int) -> pl.Series:
    """True in these rows, and false in the others."""
    return pl.repeat(False, height, eager=True).scatter(rows, True)


def spread(values: pl.Series, rows: pl.Series, height: int) -> pl.Series:
    """Each value in its row, and null in the others. No row is named twice."""
    if len(values) == height and rows.is_sorted():
        return values
    if values.is_empty():
        return values.clear(height)
    return values.gather(nulls(height, pl.UInt32).scatter(rows, pl.int_range(len(rows), dtype=pl.UInt32, eager=True)))


def listed(values: pl.Series, rows: pl.Series, height: int) -> pl.Series:
    """Each row's values as a list; null if it has none. The rows ascend."""
    lists = pl.DataFrame({"row": rows.set_sorted(), "value": values}).group_by("row", maintain_order=True).agg("value")
    return spread(lists["value"], lists["row"], height)


def mended(values: pl.Series, where: pl.Series, mend: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Applies slow work only to the values that need it."""
    places = where.arg_true()
    if places.is_empty():
        return values
    return mend(values) if len(places) == len(values) else values.clone().scatter(places, mend(values.gather(places)))
