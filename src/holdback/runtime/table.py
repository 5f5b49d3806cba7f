"""Parked rows, and the ways between a stream and blocks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from operator import add

import polars as pl

from holdback.runtime.blocks import Block, frames_of
from holdback.runtime.engine import Engine
from holdback.runtime.limits import Limits
from holdback.runtime.notes import Notes, Topic
from holdback.runtime.stream import Rows, Stream


class Table:
    """Rows that can be read again, in order. It has at least one block."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self.blocks = [block for block in blocks if block.rows] or [blocks[0]]
        self.height = sum(block.rows for block in self.blocks)
        self.size = sum(block.size for block in self.blocks)

    def fits(self, limits: Limits) -> bool:
        """Whether one task may hold all of it."""
        return self.size <= limits.bucket_bytes or self.height <= 1

    def can_be_shared(self, limits: Limits) -> bool:
        """Whether all tasks together may hold one copy of it."""
        return self.size <= limits.shared_bytes or self.fits(limits)

    def load(self) -> pl.DataFrame:
        return stack(list(frames_of(self.blocks)))

    def view(self, change: Callable[[pl.DataFrame], pl.DataFrame]) -> Table:
        """Each block is changed whenever it is loaded. It must keep its number of rows."""
        return Table([Block(block.rows, block.size, partial(_changed, change, block)) for block in self.blocks])

    def pieces(self, size: int) -> list[Table]:
        return [Table(blocks) for blocks in _runs(self.blocks, size)]

    def stream(self, engine: Engine) -> Rows:
        return stream_of(engine, self.pieces(engine.limits.batch_bytes))


def stream_of(engine: Engine, tables: Sequence[Table]) -> Rows:
    """Each table is one batch."""
    return Stream(engine, [partial(_load, table) for table in tables], len(tables), settled=True)


def stack(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """A column that a frame lacks is null in its rows."""
    if len(frames) == 1:
        return frames[0]
    alike = all(frame.columns == frames[0].columns for frame in frames[1:])
    return pl.concat(frames, how="vertical" if alike else "diagonal")


def park(rows: Rows) -> Table:
    kept = rows.results(lambda frames, notes: [notes.store.keep(frame) for frame in frames])
    return Table(list(chain.from_iterable(kept)))


def noted(engine: Engine, topic: Topic) -> Table | None:
    """The rows that finished tasks have put under the topic."""
    blocks = engine.notes.blocks.get(topic)
    return Table(blocks) if blocks else None


def taken(engine: Engine, topic: Topic) -> Table | None:
    """The same, which the notes then let go of."""
    blocks = engine.notes.blocks.pop(topic, None)
    return Table(blocks) if blocks else None


def settled(rows: Rows) -> Rows:
    """The same rows, in a stream that can be read again."""
    return rows if rows.settled else park(rows).stream(rows.engine)


def rebatch(rows: Rows, size: int) -> Rows:
    """Batches of about `size` bytes, each a task of its own, however many the steps so far made of one."""

    def hand_on(frames: Iterable[pl.DataFrame], notes: Notes) -> list[Block]:
        # Only the first is sure to be taken up soon.
        return [(notes.store.keep if later else notes.store.hand_on)(frame) for later, frame in enumerate(frames)]

    blocks = chain.from_iterable(rows.results(hand_on))
    parts = map(lambda run: partial(_load, Table(run)), _runs(blocks, size))  # noqa: C417 (holds no earlier run)
    return Stream(rows.engine, parts, rows.expected)


def numbered(rows: Rows, column: str) -> Rows:
    """Each row's position, from 0."""

    def number(batch: tuple[pl.DataFrame, int]) -> pl.DataFrame:
        frame, start = batch
        return frame.with_columns(pl.int_range(start, start + frame.height, dtype=pl.Int64).alias(column))

    return rows.scan(len, add, 0).map(number)


def sequential(rows: Rows, work: Callable[[Iterator[pl.DataFrame], Notes], Iterable[pl.DataFrame]]) -> Rows:
    """For work that is sequential by nature: one task sees every batch, in order."""
    pieces = park(rows).pieces(rows.engine.limits.batch_bytes)
    whole: Rows = Stream(rows.engine, [lambda notes: work((piece.load() for piece in pieces), notes)], 1)
    return park(whole).stream(rows.engine)


def _changed(change: Callable[[pl.DataFrame], pl.DataFrame], block: Block) -> pl.DataFrame:
    return change(block.load())


def _load(table: Table, _: Notes) -> tuple[pl.DataFrame]:
    return (table.load(),)


def _runs(blocks: Iterable[Block], size: int) -> Iterator[list[Block]]:
    run: list[Block] = []
    filled = 0
    for block in blocks:
        if run and filled + block.size > size:
            yield run
            run, filled = [], 0
        run.append(block)
        filled += block.size
    yield run
