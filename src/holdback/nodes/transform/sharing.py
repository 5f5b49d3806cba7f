"""Giving each row the results of its whole partition."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate

import polars as pl

from holdback.runtime import KeyIndex, Notes, Rows, Table, join
from holdback.runtime.index import indexed_values

_ITEM_BYTES = 32


def shared_out(rows: Rows, summaries: Table, keys: Sequence[str]) -> Rows:
    """Every row gets its own copy of an array, so batches are cut to the size that they will have with those."""
    most = max(rows.engine.limits.batch_bytes // _ITEM_BYTES, 1)

    def probe(rest: pl.DataFrame, pieces: Sequence[tuple[KeyIndex, pl.DataFrame]], _: Notes) -> Iterator[pl.DataFrame]:
        for number, (index, values) in enumerate(pieces, 1):
            frame, found = rest, index.find(rest)
            if number < len(pieces):
                frame, rest = rest.filter(found.is_not_null()), rest.filter(found.is_null())
                found = found.drop_nulls()
            items = pl.repeat(0, frame.height, dtype=pl.Int64, eager=True)
            for column in values:
                items += column.list.len().gather(found).fill_null(0) if column.dtype == pl.List else 0
            lengths = (items.cum_sum() // most).rle().struct["len"].to_list() or [0]
            for start, length in zip(accumulate(lengths, initial=0), lengths, strict=False):
                yield frame.slice(start, length).with_columns(values[found.slice(start, length)])

    return join(rows, summaries, keys, partial(indexed_values, keys), probe)
