"""Batches at rest, and the stores that tasks leave them in."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import cast

import polars as pl
from msgspec import Struct

from holdback.runtime import ipc

_VIEW_BYTES = 16  # what Polars keeps for each string besides its text
_ROW_BYTES = 32  # for its place in a hash table or a sort, which outweighs a narrow row
_VARIABLE_WIDTH = frozenset(map(id, (pl.String, pl.List, pl.Struct)))  # by identity: comparing these types is slow


class Block(Struct, frozen=True):
    rows: int
    size: int
    load: Callable[[], pl.DataFrame]


class Encoded(ABC):
    """Loads a batch that is kept as an Arrow stream."""

    __slots__ = ()

    @abstractmethod
    def read(self) -> bytes: ...

    def __call__(self) -> pl.DataFrame:
        return next(ipc.decode([self.read()]))


class Store(ABC):
    """Where tasks leave batches. A block lives as long as something refers to it."""

    @abstractmethod
    def keep_slices(self, frame: pl.DataFrame, heights: Sequence[int]) -> list[Block]:
        """Cuts the frame into blocks of so many rows, and keeps them for as long as it may take."""

    def keep(self, frame: pl.DataFrame) -> Block:
        return self.keep_slices(frame, [frame.height])[0]

    def hand_on(self, frame: pl.DataFrame) -> Block:
        """For the next task, which is about to start."""
        return in_memory(frame)

    def hold[T](self, value: T) -> Callable[[], T]:
        """Anything else that is on its way to another task. On a cluster, it goes there without passing the driver."""
        return lambda: value


def in_memory(frame: pl.DataFrame) -> Block:
    return Block(frame.height, size_of(frame), lambda: frame)


def frames_of(blocks: Iterable[Block]) -> Iterator[pl.DataFrame]:
    """Their rows, in as few frames as is quick."""
    for encoded, loads in groupby((block.load for block in blocks), lambda load: isinstance(load, Encoded)):
        if encoded:
            yield from ipc.decode(cast(Encoded, load).read() for load in loads)
        else:
            yield from (load() for load in loads)


def size_of(frame: pl.DataFrame) -> int:
    kinds = [id(type(dtype)) for dtype in frame.dtypes]
    views = sum(kind in _VARIABLE_WIDTH for kind in kinds) * frame.height
    lists = (frame.to_series(at) for at, kind in enumerate(kinds) if kind == id(pl.List))
    views += 2 * sum(int(column.list.len().sum()) for column in lists)  # an item has up to two strings
    return int(frame.estimated_size()) + _VIEW_BYTES * views + _ROW_BYTES * frame.height
