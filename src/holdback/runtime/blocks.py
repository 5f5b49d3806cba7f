"""Batches at rest: in memory while they fit, else in a spill file."""

import os
import tempfile
import threading
import weakref
from collections.abc import Callable
from typing import Protocol

import polars as pl
from msgspec import Struct

from holdback.errors import Fatal

_VIEW_BYTES = 16  # what Polars keeps for each string besides its text
_ROW_BYTES = 32  # for its place in a hash table or a sort, which outweighs a narrow row
_COLUMN_BYTES = 1024  # what a column costs however few rows it has
_VARIABLE_WIDTH = frozenset(map(id, (pl.String, pl.List, pl.Struct)))  # by identity: comparing these types is slow


def size_of(frame: pl.DataFrame) -> int:
    strings = sum(id(type(dtype)) in _VARIABLE_WIDTH for dtype in frame.dtypes)
    items = sum(int(column.list.len().sum()) for column in _lists(frame))  # each has up to two strings
    return int(frame.estimated_size()) + (_VIEW_BYTES * strings + _ROW_BYTES) * frame.height + 2 * _VIEW_BYTES * items


def _lists(frame: pl.DataFrame) -> list[pl.Series]:
    return [frame.to_series(at) for at, dtype in enumerate(frame.dtypes) if type(dtype) is pl.List]


def _layout(frame: pl.DataFrame) -> pl.CompatLevel | None:
    """In the newer one, a few rows of lists take along all the text of the batch that they were cut from."""
    return pl.CompatLevel.oldest() if _lists(frame) else None


class Block(Struct, frozen=True, weakref=True):
    rows: int
    size: int
    load: Callable[[], pl.DataFrame]


def in_memory(frame: pl.DataFrame) -> Block:
    return Block(frame.height, size_of(frame), lambda: frame)


class Store(Protocol):
    """Where tasks leave batches. A block lives as long as something refers to it."""

    def keep(self, frame: pl.DataFrame) -> Block:
        """For as long as it may take."""

    def hand_on(self, frame: pl.DataFrame) -> Block:
        """For the next task, which is about to start."""

    def hold[T](self, value: T) -> Callable[[], T]:
        """Anything else that is on its way to another task. On a cluster, it goes there without passing the driver."""
        return lambda: value


class Budget:
    """The memory that parked batches may share."""

    def __init__(self, size: int) -> None:
        self.free = size
        self.lock = threading.RLock()  # a collection of garbage may release a block at any point

    def take(self, size: int) -> bool:
        with self.lock:
            fits = size <= self.free
            self.free -= size if fits else 0
            return fits

    def release(self, size: int) -> None:
        with self.lock:
            self.free += size


class SpillStore(Store):
    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.files: dict[int, _SpillFile] = {}  # one a thread, so that no write waits for another

    def hand_on(self, frame: pl.DataFrame) -> Block:
        return in_memory(frame)

    def keep(self, frame: pl.DataFrame) -> Block:
        block = in_memory(frame)
        if not block.rows:
            return in_memory(frame.clear())
        if self.budget.take(cost := block.size + _COLUMN_BYTES * frame.width):
            # A copy, since a few rows cut from a batch still share its buffers, and would keep them all in memory.
            copy = pl.read_ipc_stream(frame.write_ipc_stream(None, compat_level=_layout(frame)).getvalue())
            block = Block(block.rows, block.size, lambda: copy)
            weakref.finalize(block, self.budget.release, cost)
            return block
        try:
            thread = threading.get_ident()
            if thread not in self.files:
                self.files[thread] = _SpillFile()
            return Block(block.rows, block.size, self.files[thread].append(frame))
        except (OSError, pl.exceptions.ComputeError) as error:
            raise _spill_failure(error) from None


class _SpillFile:
    """It has no name and only its owner may read it, so a killed run leaves nothing behind."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile(buffering=0, prefix="holdback-")  # noqa: SIM115
        weakref.finalize(self, self.file.close)

    def append(self, frame: pl.DataFrame) -> Callable[[], pl.DataFrame]:
        start = self.file.tell()
        frame.write_ipc_stream(self.file, compat_level=_layout(frame))
        length = self.file.tell() - start
        return lambda: self.read(start, length)

    def read(self, start: int, length: int) -> pl.DataFrame:
        try:
            return pl.read_ipc_stream(os.pread(self.file.fileno(), length, start))
        except OSError as error:
            raise _spill_failure(error) from None


def _spill_failure(error: Exception) -> Fatal:
    return Fatal(
        f"cannot use the spill folder {tempfile.gettempdir()}: {error}",
        remedy="free some space there, or set TMPDIR to a larger disk",
    )
