"""How much room rows take, so that they can be cut into blocks of about one size."""

from collections.abc import Iterator

import polars as pl

from holdback.values import hidden

_ITEM_BYTES = 16
_WEIGHT = hidden("weight")


def least_row_bytes(cells: int) -> int:
    """What a row counts for in a block, however little room it takes in its file."""
    return max(32, 4 * cells)


def row_weights(rows: pl.LazyFrame) -> pl.Series:
    """The bytes of each row. Polars streams the rows, so they are never all in memory."""
    dtypes = rows.collect_schema().dtypes()
    weight = pl.sum_horizontal(pl.lit(0, pl.Int64), *(_weight(pl.nth(at), dtype) for at, dtype in enumerate(dtypes)))
    weighed = rows.with_columns(weight.clip(least_row_bytes(len(dtypes))).alias(_WEIGHT))
    return weighed.select(_WEIGHT).collect(engine="streaming").to_series()


def slices(weights: pl.Series, budget: int) -> Iterator[tuple[int, int]]:
    """The offsets and lengths of runs that weigh about `budget` each."""
    offset = 0
    for length in (weights.cast(pl.Int64).cum_sum() // budget).rle().struct.field("len"):
        yield offset, length
        offset += length


def _weight(value: pl.Expr, dtype: object) -> pl.Expr:
    match dtype:
        case pl.String() | pl.Categorical():
            return value.cast(pl.String).str.len_bytes().cast(pl.Int64)
        case pl.Binary():
            return value.bin.size().cast(pl.Int64)
        case pl.Array(inner=inner):
            return _weight(value.arr.to_list(), pl.List(inner))
        case pl.List(inner=inner):
            items = value.list.eval(_weight(pl.element(), inner)).list.sum()
            return items + value.list.len().cast(pl.Int64) * _ITEM_BYTES
        case pl.Map():
            return _weight(value.map.entries(), pl.List(pl.Struct({"key": dtype.key, "value": dtype.value})))
        case pl.Struct(fields=fields) if fields:
            return pl.sum_horizontal(_weight(value.struct[at], field.dtype) for at, field in enumerate(fields))
    return pl.lit(8, pl.Int64)
