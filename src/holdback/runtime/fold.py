"""Merging the rows that share a key."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

import polars as pl

from holdback.runtime.exchange import hash_buckets
from holdback.runtime.notes import Notes
from holdback.runtime.stream import Rows, Stream
from holdback.runtime.table import Table, rebatch, stack
from holdback.values.hidden import hidden

_ROW = hidden("first row in batch")
_WORTH_FOLDING = 0.8  # keys a row

type Merge = Callable[[Sequence[str]], Sequence[pl.Expr]]


def fold(rows: Rows, keys: Sequence[str], merge: Merge = lambda _: [], first_by: str | None = None) -> Rows:
    """One row for each key, null keys included, in no particular order. Reads all the rows now.

    `merge` gets the names of the columns and gives the aggregations, whose results it must be able to merge again.
    With `first_by`, the other columns are those of the row that is least in that one.
    """
    limits, repeatable = rows.engine.limits, rows.engine.distributed

    def reduce(frame: pl.DataFrame) -> pl.DataFrame:
        # Taking one row's number, and then its columns, costs half as much as taking each column.
        first = [] if first_by is None else [pl.col(_ROW).min_by(first_by)]
        groups = frame.with_row_index(_ROW) if first else frame
        query = groups.lazy().group_by(keys, maintain_order=repeatable).agg(*merge(frame.columns), *first)
        groups = query.collect(engine="streaming")
        if not first:
            return groups
        return groups.drop(_ROW).hstack(frame.drop(groups.columns, strict=False)[groups[_ROW]].get_columns())

    def thin(frame: pl.DataFrame) -> pl.DataFrame:
        """Where nearly every row has a key of its own, folding before the deal would gain nothing."""
        distinct = cast(int, frame[keys].hash_rows().approx_n_unique())
        return reduce(frame) if distinct < _WORTH_FOLDING * frame.height else frame

    def finish(bucket: Table, _: Notes) -> list[pl.DataFrame]:
        merged: list[pl.DataFrame] = []
        for piece in bucket.pieces(limits.bucket_bytes):
            merged = [reduce(stack([*merged, piece.load()]))]
        return merged

    buckets = hash_buckets(rebatch(rows, limits.fold_bytes).map(thin), keys)
    return Stream(rows.engine, [partial(finish, bucket) for bucket in buckets], len(buckets), settled=True)


def first_rows(rows: Rows, keys: Sequence[str]) -> Rows:
    """The first row of each key, in no particular order."""
    return fold(rows, keys, lambda _: [pl.all().first()])
