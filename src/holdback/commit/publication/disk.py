"""Writes that last, locks that die with their process, and what to tell a user when either fails."""

import errno
import fcntl
import os
import resource
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from holdback.errors import Fatal

_FOLDER_LOCK = ".holdback.lock"
_REMEDIES = {
    errno.ENOSPC: "make room on that disk, then run again",
    errno.EDQUOT: "make room within your quota, then run again",
    errno.EFBIG: "add `split` to the Sink, or write to a file system that takes larger files",
    errno.EACCES: "check that you may write to that folder",
    errno.EPERM: "check that you may write to that folder, and replace that file",
    errno.EROFS: "write to a file system that is not read-only",
    errno.ENOTDIR: "a part of the path is a file; choose another path",
    errno.EEXIST: "a part of the path is a file; choose another path",
    errno.ENAMETOOLONG: "choose a shorter name",
}


@contextmanager
def failing_to(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = _REMEDIES.get(error.errno or 0, "check the disk and the folder, then run again")
        raise Fatal(f"cannot {action}: {error.strerror or error}", remedy=remedy) from error


def create(path: Path) -> int:
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)


def write_all(descriptor: int, data: bytes | memoryview) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


def write_synced(path: Path, data: bytes) -> None:
    descriptor = create(path)
    try:
        write_all(descriptor, data)
    finally:
        os.close(descriptor)
    sync(path)


def replace_whole(path: Path, data: bytes) -> None:
    """For a file that is part of no set. It is never seen half written, and keeps its mode and any link to it."""
    path = Path(os.path.realpath(path))
    staged = path.with_name(f".{uuid.uuid4().hex}.new")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        staged.touch(0o600 if path.exists() else 0o666, exist_ok=False)
        staged.write_bytes(data)
        with suppress(FileNotFoundError):
            staged.chmod(path.stat().st_mode)
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)


def sync(path: Path) -> None:
    """Of a file, its content; of a folder, the names in it."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
        if sys.platform == "darwin":  # whose fsync leaves the data in the drive's cache
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some file systems have no way to
            raise
    finally:
        os.close(descriptor)


def lock(path: Path, *, create: bool = False, wait: bool = True) -> int:
    """A descriptor that holds the file's lock until it is closed. Without `wait`, BlockingIOError if it is taken."""
    while True:
        descriptor = os.open(path, os.O_RDWR | os.O_NOFOLLOW | (os.O_CREAT if create else 0), 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            with suppress(FileNotFoundError):  # the last holder may have removed the file while we waited
                if os.path.samestat(os.fstat(descriptor), path.stat()):
                    return descriptor
        except BaseException:
            os.close(descriptor)
            raise
        os.close(descriptor)


@contextmanager
def turn_in(folder: Path) -> Iterator[None]:
    """Runs take turns to enter a folder and to publish in it. Neither takes long, so the others wait."""
    path = folder / _FOLDER_LOCK
    descriptor = lock(path, create=True)
    try:
        with suppress(OSError):
            os.fchmod(descriptor, 0o666)  # another user's run must be able to wait for it
        yield
    finally:
        with suppress(OSError):
            path.unlink()
        os.close(descriptor)


def clear_turn(folder: Path) -> None:
    """Remove the lock file of a run that was killed during its turn."""
    with suppress(OSError):  # there is none, or a living run holds it
        descriptor = lock(folder / _FOLDER_LOCK, wait=False)
        try:
            (folder / _FOLDER_LOCK).unlink()
        finally:
            os.close(descriptor)


def allow_open_files(count: int) -> None:
    """Each output folder takes descriptors, and the usual soft limits are far below the hard ones."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft != resource.RLIM_INFINITY and soft < 2 * count:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (2 * count, hard))
