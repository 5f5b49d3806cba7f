"""The one join: the right side goes to every task if it is small, else both sides are dealt by key."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import polars as pl

from holdback.runtime.engine import Engine
from holdback.runtime.exchange import align, bucket_count, by_hash, scatter
from holdback.runtime.index import KeyIndex, indexed_values
from holdback.runtime.notes import Notes
from holdback.runtime.order import SortKey, sort_frame
from holdback.runtime.sort import sort
from holdback.runtime.stream import Rows, Stream
from holdback.runtime.table import Table, numbered, park, stream_of
from holdback.values.hidden import hidden

_POSITION = hidden("joined at")
_IN_ORDER = [SortKey(pl.col(_POSITION))]


class _OnDemand[P](Sequence[P]):
    """The pieces of a bucket too large to hold, prepared each time they are visited."""

    def __init__(self, pieces: list[Table], prepare: Callable[[pl.DataFrame], P]) -> None:
        self.pieces = pieces
        self.prepare = prepare

    def __len__(self) -> int:
        return len(self.pieces)

    def __getitem__(self, index: int) -> P:  # type: ignore[override]
        return self.prepare(self.pieces[index].load())


class Narrowing(NamedTuple):
    """For a bucket too large to hold: how to leave out the right rows that cannot matter to some left rows."""

    columns: Sequence[str]  # left rows that are close in the first of these need much the same right rows
    relevant: Callable[[pl.DataFrame, pl.DataFrame], pl.DataFrame]  # of right rows, given the bounds of those columns


def join[P](
    left: Rows,
    right: Table,
    keys: Sequence[str],
    prepare: Callable[[pl.DataFrame], P],
    probe: Callable[[pl.DataFrame, Sequence[P], Notes], Iterable[pl.DataFrame]],
    narrowing: Narrowing | None = None,
) -> Rows:
    """`probe` gets left rows and prepared pieces, in order, of the right rows that may share their keys.

    It must keep the left rows' hidden columns, and their order too when it gets a single piece.
    """
    engine, size = left.engine, left.engine.limits.bucket_bytes
    if right.can_be_shared(engine.limits):
        prepared = engine.shared(lambda: [prepare(right.load())])
        return left.expand(lambda frame, notes: probe(frame, prepared, notes))

    def probe_bucket(lefts: Table, rights: Table, notes: Notes) -> Iterator[pl.DataFrame]:
        pieces: Sequence[P] = _OnDemand(rights.pieces(size), prepare)
        pieces = list(pieces) if len(pieces) == 1 else pieces
        for piece in lefts.pieces(size):
            frame = piece.load()
            yield from probe(frame if frame[_POSITION].is_sorted() else sort_frame(frame, _IN_ORDER), pieces, notes)

    count = bucket_count(right.size, size) if keys else 1
    bucket_of = by_hash(keys, count, 0) if keys else _one_bucket
    rights = scatter(right.stream(engine), bucket_of, count)
    unmatched = Table([engine.store().hand_on(right.blocks[0].load().clear())])
    pairs = [
        (lefts, rights.get(bucket, unmatched))
        for bucket, lefts in scatter(numbered(left, _POSITION), bucket_of, count).items()
    ]
    if narrowing:
        pairs = [pair for lefts, rights in pairs for pair in _narrowed(engine, lefts, rights, narrowing)]
    joined: Rows = Stream(engine, [partial(probe_bucket, *pair) for pair in pairs], len(pairs))
    return sort(joined, _IN_ORDER).drop(_POSITION)


def _narrowed(engine: Engine, lefts: Table, rights: Table, narrowing: Narrowing) -> Iterator[tuple[Table, Table]]:
    """Halves the left rows for as long as each half needs fewer right rows, so that not all meet all."""
    limits, (columns, relevant) = engine.limits, narrowing
    if rights.size <= 2 * limits.bucket_bytes:
        yield lefts, rights
        return
    if columns:
        lefts = park(sort(lefts.stream(engine), [SortKey(pl.col(columns[0]))]))
    pieces = lefts.pieces(limits.bucket_bytes)
    ends = [pl.concat([pl.col(name).min(), pl.col(name).max()]) for name in columns]
    bounds = list(stream_of(engine, pieces).select(ends))

    def halve(start: int, stop: int, wider: Table, is_whole: bool = False) -> Iterator[tuple[Table, Table]]:
        span = pl.concat(bounds[start:stop])
        needed = park(wider.stream(engine).map(lambda frame: relevant(frame, span)))
        gains = bool(columns) and (is_whole or needed.size < 0.9 * wider.size)
        if gains and stop - start > 1 and not needed.fits(limits):
            yield from halve(start, middle := (start + stop) // 2, needed)
            yield from halve(middle, stop, needed)
        else:
            yield from ((piece, needed) for piece in pieces[start:stop])

    yield from halve(0, len(pieces), rights, is_whole=True)


def lookup(left: Rows, right: Table, keys: Sequence[str]) -> Rows:
    """Add the columns of the right row with the same keys, or nulls. Right keys are unique; null equals null."""

    def probe(frame: pl.DataFrame, pieces: Sequence[tuple[KeyIndex, pl.DataFrame]], _: Notes) -> list[pl.DataFrame]:
        for number, (index, values) in enumerate(pieces):
            found = values[index.find(frame)] if values.width else values
            frame = frame.with_columns(pl.coalesce(one.name, one) if number else one for one in found)
        return [frame]

    def by_keys_alone(rows: Rows, position: str) -> Rows:
        narrow = rows.only(position, *keys)
        return join(narrow, right, keys, partial(indexed_values, keys), probe).drop(*keys)

    return (
        join(left, right, keys, partial(indexed_values, keys), probe)
        if right.can_be_shared(left.engine.limits)
        else align(left, by_keys_alone)
    )


def without(left: Rows, right: Table, keys: Sequence[str]) -> Rows:
    """The left rows whose keys no right row has. Null equals null."""

    def probe(frame: pl.DataFrame, pieces: Sequence[KeyIndex], _: Notes) -> list[pl.DataFrame]:
        for index in pieces:
            frame = frame.filter(index.find(frame).is_null())
        return [frame]

    return join(left, right, keys, partial(KeyIndex, keys=keys), probe)


def _one_bucket(frame: pl.DataFrame) -> pl.Series:
    return pl.zeros(frame.height, pl.UInt8, eager=True)
