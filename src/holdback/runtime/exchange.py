"""Dealing rows into buckets that one task can hold."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import accumulate, chain, islice
from math import ceil, log
from uuid import uuid4

import polars as pl

from holdback.runtime.blocks import Block
from holdback.runtime.engine import Engine
from holdback.runtime.notes import Notes
from holdback.runtime.order import rearranged
from holdback.runtime.stream import Rows, Stream, concat
from holdback.runtime.table import Table, numbered, park, rebatch, stream_of
from holdback.values.hidden import hidden

MAX_BUCKETS = 1 << 16
LEAST_FAN_OUT = 8
FILL = 0.75  # buckets come out uneven
_BUCKET = hidden("bucket")
_POSITION = hidden("aligned at")


def scatter(rows: Rows, bucket_of: Callable[[pl.DataFrame], pl.Series], count: int) -> dict[int, Table]:
    """The buckets that got a row, in order, or else one empty bucket. Each keeps the order of its rows.

    There are about `count`. If that would cut each batch into crumbs, the rows are dealt in several rounds.
    """
    engine, limits = rows.engine, rows.engine.limits
    rounds = max(ceil(log(count, max(limits.bucket_bytes // limits.piece_bytes, LEAST_FAN_OUT))), 1)
    fan_out = ceil(count ** (1 / rounds))
    buckets = _deal(rebatch(rows, limits.bucket_bytes), bucket_of, fan_out ** (rounds - 1))
    for to_come in reversed(range(rounds - 1)):
        buckets = _deal(_emptying(engine, buckets), bucket_of, fan_out**to_come)
    return buckets


def _emptying(engine: Engine, buckets: dict[int, Table]) -> Rows:
    """Lets go of each bucket once it has been read."""
    size = engine.limits.bucket_bytes
    parts = (part for bucket in list(buckets) for part in stream_of(engine, buckets.pop(bucket).pieces(size)).parts())
    return Stream(engine, parts, sum(table.size // size + 1 for table in buckets.values()))


def _deal(batches: Rows, bucket_of: Callable[[pl.DataFrame], pl.Series], together: int) -> dict[int, Table]:
    """So many neighbouring buckets stay `together`."""

    def deal(frames: Iterable[pl.DataFrame], notes: Notes) -> list[tuple[int, Block]]:
        (frame,) = frames
        places = (bucket_of(frame) // together).to_frame(_BUCKET).with_row_index(_POSITION)
        places = places.group_by(_BUCKET).agg(_POSITION)
        places = places.sort(_BUCKET)  # a task that is run again must keep its blocks in the same order
        dealt, sizes = rearranged(frame, places[_POSITION].explode()), places[_POSITION].list.len().to_list()
        return list(zip(places[_BUCKET].to_list() or [0], notes.store.keep_slices(dealt, sizes or [0]), strict=True))

    buckets = defaultdict(list)
    for bucket, block in chain.from_iterable(batches.results(deal)):
        buckets[bucket].append(block)
    tables = {bucket: Table(buckets[bucket]) for bucket in sorted(buckets)}
    return {bucket: table for bucket, table in tables.items() if table.height} or tables


def peek(rows: Rows) -> tuple[Table, Rows | None, int]:
    """The first rows, the whole stream again (None if those were all and they fit), and a guess at its size."""
    engine, parts = rows.engine, rows.parts()
    blocks: list[Block] = []
    taken = 0
    while more := list(islice(parts, 1 if taken == 0 else min(taken, 2 * engine.limits.threads))):
        blocks += park(Stream(engine, more, rows.expected)).blocks
        taken += len(more)
        if not Table(blocks).fits(engine.limits):
            head, left = Table(blocks), max(rows.expected - taken, 0)
            return head, concat([head.stream(engine), Stream(engine, parts, left)]), head.size * (taken + left) // taken
    head = Table(blocks)
    return head, None, head.size


def bucket_count(size: int, bucket_bytes: int) -> int:
    return min(max(4, int(size / bucket_bytes / FILL) + 1), MAX_BUCKETS)


def by_hash(keys: Sequence[str], count: int, seed: int) -> Callable[[pl.DataFrame], pl.Series]:
    bucket = (pl.col(keys[0]) if len(keys) == 1 else pl.struct(keys)).hash(seed) % count
    return lambda frame: frame.select(bucket).to_series()


def hash_buckets(rows: Rows, keys: Sequence[str], seed: int = 0) -> list[Table]:
    """Rows with equal keys share a bucket. One is too large only if a few keys have that many rows."""
    limits = rows.engine.limits
    head, whole, size = peek(rows)
    if whole is None:
        return [head]
    del head
    count = bucket_count(size, limits.bucket_bytes)
    buckets = list(scatter(whole, by_hash(keys, count, seed), count).values())
    total = sum(bucket.size for bucket in buckets)
    return [
        piece
        for bucket in buckets
        for piece in (
            [bucket]
            if bucket.fits(limits) or 2 * bucket.size > total  # dealing again would not split those few keys
            else hash_buckets(bucket.stream(rows.engine), keys, seed + 1)
        )
    ]


def align(rows: Rows, columns: Callable[[Rows, str], Rows]) -> Rows:
    """Add columns that are worked out in another order, without moving the rows themselves.

    `columns` gets the rows and the name of their position. It reads them all, and gives one row for each position.
    """
    engine, topic = rows.engine, (uuid4(),)
    position = f"{_POSITION} {topic[0]}"  # one alignment may happen within another

    def keep(frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
        notes.blocks[topic].append(notes.store.keep(frame.drop(position)))
        return frame

    added = columns(numbered(rows, position).noting(keep), position)
    table = Table(engine.notes.blocks.pop(topic))
    pieces = table.pieces(engine.limits.bucket_bytes)
    if len(pieces) == 1:
        buckets = [park(added)]
    else:
        ends = pl.Series(accumulate(piece.height for piece in pieces), dtype=pl.Int64)
        buckets = list(scatter(added, lambda frame: ends.search_sorted(frame[position], "right"), len(ends)).values())

    def beside(piece: Table, bucket: Table, _: Notes) -> list[pl.DataFrame]:
        found = bucket.load()
        places = found[position] - (found[position].min() or 0)
        rows = pl.int_range(found.height, dtype=pl.UInt32, eager=True)
        return [piece.load().with_columns(rearranged(found.drop(position), rows.clone().scatter(places, rows)))]

    parts = [partial(beside, *pair) for pair in zip(pieces, buckets, strict=True)]
    return Stream(engine, parts, len(pieces), settled=True)
