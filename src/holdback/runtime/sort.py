"""A stable sort of any size: deal rows into ranges of the first key, then sort each range by itself."""

from collections.abc import Callable, Sequence
from functools import partial

import polars as pl

from holdback.runtime.blocks import Block
from holdback.runtime.engine import Engine
from holdback.runtime.exchange import bucket_count, peek, scatter
from holdback.runtime.order import SortKey, physical, run_starts, sort_frame
from holdback.runtime.stream import Rows
from holdback.runtime.table import Table, stream_of

SAMPLES_A_BUCKET = 128


def sort(rows: Rows, keys: Sequence[SortKey]) -> Rows:
    """Reads all the rows now. The result is settled."""
    if not keys:
        return rows
    return stream_of(rows.engine, [Table([block]) for block in sorted_table(rows, keys).blocks])


def sorted_table(rows: Rows, keys: Sequence[SortKey], typical: Rows | None = None) -> Table:
    """Each block is put in order when it is loaded, which saves writing the rows once more.

    Ranges are chosen by the first rows, unless there are others in which the first key is more `typical` of them all.
    """
    head, whole, size = peek(rows)
    if whole is None:
        ranges = [head]
    else:
        count = bucket_count(size, rows.engine.limits.bucket_bytes)
        firsts = typical or head.stream(rows.engine)
        share = -(-count * SAMPLES_A_BUCKET // firsts.expected)
        sample = pl.concat(firsts.map(lambda frame: _sample(frame.select(keys[0].value).to_series(), share)))
        del head, firsts
        ranges = _deal(whole, keys[0], sample, count)
    pieces = [piece for table in ranges for piece in _split(table, keys, rows.engine)]
    return Table([Block(piece.height, piece.size, piece.load) for piece in pieces]).view(partial(sort_frame, keys=keys))


def _split(table: Table, keys: Sequence[SortKey], engine: Engine) -> list[Table]:
    """Pieces that fit, such that sorting each sorts them all."""
    if table.fits(engine.limits) or not keys:
        return table.pieces(engine.limits.bucket_bytes)
    key, count = keys[0], bucket_count(table.size, engine.limits.bucket_bytes)
    pieces = table.pieces(engine.limits.bucket_bytes)
    share = -(-count * SAMPLES_A_BUCKET // len(pieces))

    def survey(frame: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
        return sort_frame(frame.select(_as_columns(keys)), _by_name(keys))[[0, -1]], _sample(
            frame.select(key.value).to_series(), share
        )

    ends, samples = zip(*stream_of(engine, pieces).map(survey), strict=True)
    bounds = pl.concat(ends)
    if len(pieces) > 1 and sort_frame(bounds, _by_name(keys)).equals(bounds):
        return pieces  # they came in order, as the rows of many files do
    if bounds.to_series().n_unique() == 1:
        return _split(table, keys[1:], engine)
    ranges = _deal(table.stream(engine), key, pl.concat(samples), count)
    return [piece for part in ranges for piece in _split(part, keys, engine)]


def _deal(rows: Rows, key: SortKey, sample: pl.Series, count: int) -> list[Table]:
    return list(scatter(rows, _range_of(key, sample, count), count).values())


def _range_of(key: SortKey, sample: pl.Series, count: int) -> Callable[[pl.DataFrame], pl.Series]:
    values = physical(sample).drop_nulls().sort()
    marks = values.gather([len(values) * step // count for step in range(1, count)]) if len(values) else values
    splitters = marks.unique(maintain_order=True)
    common = marks.filter(marks.is_duplicated()).unique(maintain_order=True)  # each gets a range of its own

    def range_of(frame: pl.DataFrame) -> pl.Series:
        found = physical(frame.select(key.value).to_series())
        if found.dtype != pl.String or 2 * (starts := run_starts(found.to_frame())).sum() >= len(found):
            return search(found)
        return search(found.filter(starts)).gather(starts.cum_sum() - 1)  # the lines of a group mostly stand together

    def search(found: pl.Series) -> pl.Series:
        ranges = splitters.search_sorted(found, "left").cast(pl.Int32)
        if len(common):
            ranges += common.search_sorted(found, "right").cast(pl.Int32)
        if key.descending:
            ranges = -ranges
        return ranges.set(found.is_null(), 3 * count * (1 if key.nulls_last else -1)) if found.has_nulls() else ranges

    return range_of


def _sample(values: pl.Series, size: int) -> pl.Series:
    return values.sample(min(size, len(values)), seed=0)


def _as_columns(keys: Sequence[SortKey]) -> list[pl.Expr]:
    return [key.value.alias(str(index)) for index, key in enumerate(keys)]


def _by_name(keys: Sequence[SortKey]) -> list[SortKey]:
    return [key._replace(value=pl.col(str(index))) for index, key in enumerate(keys)]
