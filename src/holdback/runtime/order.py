"""Sorting one frame."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import polars as pl

from holdback.values.hidden import hidden


class SortKey(NamedTuple):
    """`value` has a flat type."""

    value: pl.Expr
    descending: bool = False
    nulls_last: bool = False


def sort_frame(frame: pl.DataFrame, keys: Sequence[SortKey]) -> pl.DataFrame:
    """Stable."""
    if frame.height < 2 or not keys:
        return frame
    values = frame.with_columns(key.value.alias(hidden(f"sort key {at}")) for at, key in enumerate(keys))
    columns = values.get_columns()[frame.width :]
    if (order := _by_packed_integers(columns, keys)) is None:
        order = _by_runs(pl.DataFrame(columns), keys)
    return frame if order.is_sorted() else rearranged(frame, order)


def rearranged(frame: pl.DataFrame, order: pl.Series) -> pl.DataFrame:
    """Rows are taken faster from one chunk than from many."""
    return frame.rechunk()[order]


def physical(values: pl.Series) -> pl.Series:
    """In a type that sorts the same way, and that can be searched or subtracted."""
    return values.cast(pl.UInt8) if values.dtype in (pl.Boolean, pl.Null) else values.to_physical()


def run_starts(values: pl.DataFrame) -> pl.Series:
    """True for the first row, and for each that differs from the one before it."""
    differs = pl.any_horizontal(pl.all().ne_missing(pl.all().shift()))
    return values.select(differs | (pl.int_range(pl.len()) == 0)).to_series()


def _by_runs(values: pl.DataFrame, keys: Sequence[SortKey]) -> pl.Series:
    """The lines of one group mostly stand together, so only the first of each run of equal keys is compared."""
    descending, nulls_last = [key.descending for key in keys], [key.nulls_last for key in keys]
    ordering = pl.arg_sort_by(values.columns, descending=descending, nulls_last=nulls_last, maintain_order=True)
    starts = run_starts(values).arg_true()
    if 2 * len(starts) > values.height:
        return values.select(ordering).to_series()
    runs, stops = values[starts].select(ordering).to_series(), starts.shift(-1, fill_value=values.height)
    return pl.select(pl.int_ranges(starts.gather(runs), stops.gather(runs), dtype=pl.UInt32).explode()).to_series()


def _by_packed_integers(columns: Sequence[pl.Series], keys: Sequence[SortKey]) -> pl.Series | None:
    """Where all the keys and the row's number fit in one integer, sorting that is several times as fast."""
    height = len(columns[0])
    packed, span = pl.int_range(height, dtype=pl.UInt64), height
    for column, key in zip(reversed(columns), reversed(keys), strict=True):
        values = physical(column)
        if not values.dtype.is_integer():
            return None
        least, most = cast(int, values.min() or 0), cast(int, values.max() or 0)
        if span * (most - least + 3) >= 1 << 63:
            return None
        wide = pl.lit(values if values.dtype in (pl.Int128, pl.UInt64) else values.cast(pl.Int64))
        place = (pl.lit(most) - wide if key.descending else wide - least).cast(pl.UInt64) + 1
        packed += place.fill_null(most - least + 2 if key.nulls_last else 0) * span
        span *= most - least + 3
    return pl.select((packed.sort() % height).cast(pl.UInt32)).to_series()
