"""A file that is written now and published later."""

import io
import os
from collections.abc import Buffer
from contextlib import suppress
from pathlib import Path
from threading import Lock

from holdback.commit.publication import disk

WRITE_BACK_BYTES = 16 * 2**20


class StagedFile(io.RawIOBase):
    """Unbuffered, since it is handed whole batches. Its failures are Fatal, and name the file as the user knows it."""

    def __init__(self, path: Path, shown: str) -> None:
        self.path = path
        self._action = f"write {shown}"
        self._guard = Lock()  # a writer's own thread may still be at work when a failed run discards the file
        self._size = self._written_back = 0
        self._discarded = False
        self._descriptor: int | None = None
        with disk.failing_to(self._action):
            self._descriptor = disk.create(path)

    def writable(self) -> bool:
        return True

    def write(self, data: Buffer, /) -> int:
        view = memoryview(data)
        with self._guard, disk.failing_to(self._action):
            if self._discarded:
                return view.nbytes
            if self._descriptor is None:
                raise ValueError("write to a closed file")
            disk.write_all(self._descriptor, view)
            self._size += view.nbytes
            if self._size - self._written_back >= WRITE_BACK_BYTES:
                self._start_write_back(self._descriptor)
        return view.nbytes

    def close(self) -> None:
        with self._guard, disk.failing_to(self._action):
            descriptor, self._descriptor = self._descriptor, None
            super().close()
            if descriptor is not None:
                os.close(descriptor)

    def sync(self) -> None:
        self.close()
        with disk.failing_to(self._action):
            disk.sync(self.path)

    def discard(self) -> None:
        with self._guard, suppress(OSError):
            self._discarded = True
            descriptor, self._descriptor = self._descriptor, None
            if descriptor is not None:
                os.close(descriptor)

    def _start_write_back(self, descriptor: int) -> None:
        """On this advice Linux starts to write the pages out, which leaves little for the final sync to wait for."""
        if hasattr(os, "posix_fadvise"):
            with suppress(OSError):
                os.posix_fadvise(descriptor, self._written_back, 0, os.POSIX_FADV_DONTNEED)
        self._written_back = self._size
