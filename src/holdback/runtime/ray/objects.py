"""Blocks as objects in Ray's store.

An object that a worker puts there dies with that worker. One that a task yields belongs to the driver, and if its node
is lost, Ray makes it again by running the task again. So blocks leave a task only by being yielded, in bundles.
"""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import partial
from pickle import PickleBuffer
from typing import Any, NamedTuple, cast

import cloudpickle  # type: ignore[import-untyped]
import polars as pl
import ray
from msgspec import Struct
from msgspec.structs import astuple
from ray import ObjectRef

from holdback.errors import Fatal
from holdback.runtime import ipc
from holdback.runtime.blocks import Block, Encoded, Store, in_memory, size_of
from holdback.runtime.ray.waiting import interruptibly

BUNDLE_BYTES = 1 << 20  # the pieces of a shuffle can be tiny, and the driver keeps a record of each object
_INLINE_BYTES = 100 * 1024  # Ray hands a smaller object to the driver, in place of storing it
_LEAST_ENTRY_BYTES = 4096

type Ref = ObjectRef[Any]
type Handle = Any  # of an object: its Ref on the driver, and its id on a worker


def _get(ref: Ref) -> Any:
    return interruptibly(partial(ray.get, ref))


fetcher = ContextVar[Callable[[Handle], Any]]("fetcher", default=_get)  # each task sets its own


class Entry(NamedTuple):
    data: PickleBuffer | memoryview
    fingerprint: int  # a frame's hash; for any other value, its number in the task, negated


class Bundle(NamedTuple):
    entries: list[Entry]
    padding: bytes


class Kept(Struct, frozen=True):
    """Where a task has left something. The driver turns it into a Stored."""

    bundle: int
    entry: int
    fingerprint: int
    size: int

    def __call__(self) -> Any:
        raise AssertionError("a task cannot load what it has kept itself")


class Stored(Encoded):
    """Loads a block, or a value that was held."""

    __slots__ = ("place", "ref")

    def __init__(self, ref: Handle, place: Kept) -> None:
        self.ref, self.place = ref, place

    def __call__(self) -> Any:
        return cloudpickle.loads(self.read()) if self.place.fingerprint < 0 else super().__call__()

    def read(self) -> bytes:
        bundle, (_, entry, fingerprint, _) = fetcher.get()(self.ref), astuple(self.place)
        found = bundle.entries[entry : entry + 1] if isinstance(bundle, Bundle) else []
        # Other rows, or another order, would not match the blocks that were made from the first ones.
        if [one.fingerprint for one in found] != [fingerprint]:
            raise Fatal("a batch was lost with its node, and came out differently when made again", remedy="run again")
        return bytes(found[0].data)


class TaskStore(Store):
    """Bundles depend on the rows alone, so that a task that is run again yields the same ones."""

    def __init__(self, send: Callable[[Bundle], None]) -> None:
        self.send = send
        self.sent = self.held = 0
        self.entries: list[Entry] = []
        self.filled = 0

    def keep_slices(self, frame: pl.DataFrame, heights: Sequence[int]) -> list[Block]:
        blocks = []
        for part, stream in zip(ipc.slices(frame, heights), ipc.encode_slices(frame, heights), strict=True):
            size = size_of(part)  # unlike the stream's length, it does not depend on how the rows lie in memory
            blocks.append(Block(part.height, size, self._add(b"".join(stream), fingerprint_of(part), size)))
        return blocks

    def hand_on(self, frame: pl.DataFrame) -> Block:
        return self.keep(frame)

    def hold[T](self, value: T) -> Callable[[], T]:
        data = cloudpickle.dumps(value)
        self.held += 1
        return self._add(data, -self.held, len(data))

    def flush(self) -> None:
        if self.entries:
            length = sum(memoryview(entry.data).nbytes for entry in self.entries)
            self.send(Bundle(self.entries, bytes(max(_INLINE_BYTES - length, 0))))
            self.sent, self.entries, self.filled = self.sent + 1, [], 0

    def _add(self, data: bytes | memoryview, fingerprint: int, size: int) -> Kept:
        if size >= BUNDLE_BYTES:
            self.flush()  # or a few failures would keep a whole batch alive
        place = Kept(self.sent, len(self.entries), fingerprint, size)
        self.entries.append(Entry(PickleBuffer(data), fingerprint))
        self.filled += max(size, _LEAST_ENTRY_BYTES)
        if self.filled >= BUNDLE_BYTES:
            self.flush()
        return place


class MemoryStore(Store):
    """For the little that the driver makes itself, which travels with the tasks that need it."""

    def keep_slices(self, frame: pl.DataFrame, heights: Sequence[int]) -> list[Block]:
        return list(map(in_memory, ipc.slices(frame, heights)))


def fingerprint_of(frame: pl.DataFrame) -> int:
    """Of the rows and their order."""
    if frame.is_empty():
        return frame.height
    return cast(int, frame.hash_rows().to_frame().with_row_index().hash_rows().bitwise_xor())
