"""Rows sorted by partition. They come in pieces, since one partition may be larger than memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import polars as pl

from holdback.runtime import run_starts
from holdback.values import hidden

type Load = Callable[[], pl.DataFrame]

AT, PARTITION = hidden("at"), hidden("partition")  # a row's index among them all, and its partition's
PEER_START, PEER_GROUP, FIRST_PEER_GROUP = hidden("peer start"), hidden("peer group"), hidden("first peer group")


class Pieces:
    """Loaded anew whenever they are needed, unless there is only one. They are first gone through in order."""

    def __init__(self, loads: Sequence[Load], keys: list[str], peers: list[str] | None) -> None:
        """Rows that are equal in `peers` share a rank. With None, no ranks are needed."""
        self.loads, self.keys, self.peers = loads, keys, peers
        self.only = self._indexed(loads[0](), None) if len(loads) == 1 else None
        self.starts = [0] * (len(loads) + 1)  # the index of each one's first row, and at last the number of rows

    def __iter__(self) -> Iterator[pl.DataFrame]:
        last = None
        for number, load in enumerate(self.loads):
            piece = self._indexed(load(), last) if self.only is None else self.only
            self.starts[number + 1] = self.starts[number] + piece.height
            last = piece.tail(1)
            yield piece

    def take(self, column: str | None, dtype: pl.DataType, wanted: pl.Series) -> pl.Expr:
        """The column at those indexes."""
        found = pl.repeat(None, len(wanted), dtype=dtype, eager=True)
        if not column:
            return pl.lit(found)
        for number in self._holding(wanted):
            values = (self.loads[number]() if self.only is None else self.only)[column]
            offsets = pl.lit(wanted) - self.starts[number]
            here = offsets.is_between(0, len(values), closed="left")
            value = pl.lit(values).gather(pl.when(here).then(offsets))
            found = pl.select(pl.when(here).then(value).otherwise(found)).to_series()
        return pl.lit(found)

    def _holding(self, wanted: pl.Series) -> Iterable[int]:
        if self.only is not None:
            return [0]
        return pl.Series(self.starts).search_sorted(wanted.drop_nulls(), "right").unique() - 1

    def _indexed(self, piece: pl.DataFrame, last: pl.DataFrame | None) -> pl.DataFrame:
        """`last` is the row before the piece."""
        carry = last.row(0, named=True) if last is not None else dict.fromkeys((AT, PARTITION, PEER_GROUP), -1)
        starts = _changes(piece, last, self.keys)
        at = pl.int_range(pl.len(), dtype=pl.Int64) + (carry[AT] + 1)
        indexes = {AT: at, PARTITION: pl.lit(starts.cast(pl.Int64).cum_sum() + carry[PARTITION])}
        if self.peers is not None:
            new_peers = _changes(piece, last, self.keys + self.peers)
            peer_group = pl.lit(new_peers.cast(pl.Int64).cum_sum() + carry[PEER_GROUP])
            latest = {PEER_START: pl.when(new_peers).then(at), FIRST_PEER_GROUP: pl.when(starts).then(peer_group)}
            indexes[PEER_GROUP] = peer_group
            indexes |= {name: value.forward_fill().fill_null(carry.get(name, 0)) for name, value in latest.items()}
        return piece.with_columns(**indexes)


def _changes(piece: pl.DataFrame, last: pl.DataFrame | None, names: list[str]) -> pl.Series:
    """True where a row differs from the one before it in one of these columns."""
    return run_starts(piece[names]) if last is None else run_starts(pl.concat([last[names], piece[names]])).slice(1)
