"""The store of a local run: batches stay in memory while their share lasts, and then go to a spill file."""

import os
import tempfile
import threading
import weakref
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import accumulate, chain

import polars as pl

from holdback.errors import Fatal
from holdback.runtime import ipc
from holdback.runtime.blocks import Block, Encoded, Store, size_of

_BUFFER_BYTES = 2**20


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

    def keep_slices(self, frame: pl.DataFrame, heights: Sequence[int]) -> list[Block]:
        """Even in memory they are encoded: a slice shares the buffers of its batch, and would keep them all alive."""
        streams = ipc.encode_slices(frame, heights)
        lengths = [sum(map(len, stream)) for stream in streams]
        loads: Iterable[Encoded]
        if self.budget.take(sum(lengths)):
            loads = [_Held(b"".join(stream), self.budget) for stream in streams]
        else:
            loads = self._spill(chain.from_iterable(streams), lengths)
        growth = size_of(frame) / sum(lengths)  # once they are loaded. Measuring each slice would take too long
        return list(map(Block, heights, (round(length * growth) for length in lengths), loads, strict=True))

    def _spill(self, chunks: Iterable[bytes], lengths: Sequence[int]) -> Iterable[Encoded]:
        try:
            if (thread := threading.get_ident()) not in self.files:
                self.files[thread] = _SpillFile()
            file = self.files[thread]
            starts = accumulate(lengths, initial=file.append(chunks))
            return map(partial(_Spilled, file), starts, lengths, strict=False)
        except OSError as error:
            raise _spill_failure(error) from None


class _Held(Encoded):
    __slots__ = ("budget", "stream")

    def __init__(self, stream: bytes, budget: Budget) -> None:
        self.stream, self.budget = stream, budget

    def read(self) -> bytes:
        return self.stream

    def __del__(self) -> None:
        self.budget.release(len(self.stream))


class _SpillFile:
    """It has no name and only its owner may read it, so a killed run leaves nothing behind."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile(buffering=0, prefix="holdback-")  # noqa: SIM115
        weakref.finalize(self, self.file.close)

    def append(self, chunks: Iterable[bytes]) -> int:
        """Gives their offset. They are written together, as the system finds room for large writes much faster."""
        start = self.file.tell()
        with open(self.file.fileno(), "wb", _BUFFER_BYTES, closefd=False) as buffered:
            buffered.writelines(chunks)
        return start


class _Spilled(Encoded):
    __slots__ = ("file", "length", "start")

    def __init__(self, file: _SpillFile, start: int, length: int) -> None:
        self.file, self.start, self.length = file, start, length

    def read(self) -> bytes:
        try:
            return os.pread(self.file.file.fileno(), self.length, self.start)
        except OSError as error:
            raise _spill_failure(error) from None


def _spill_failure(error: OSError) -> Fatal:
    remedy = "free some space there, or set TMPDIR to a larger disk"
    return Fatal(f"cannot use the spill folder {tempfile.gettempdir()}: {error}", remedy=remedy)
