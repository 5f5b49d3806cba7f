"""One input file, local or remote, and its bytes."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO, cast

import polars as pl
from msgspec import Struct

from holdback.errors import Error, Fatal, Refused
from holdback.formats.input.signatures import mistaken
from holdback.formats.registry import Format, compression_of, install_command, optional_library

_REMOTE_BLOCK_BYTES = 8 * 2**20  # s3fs would fetch and hold 50 MiB, even for a look at the header


def is_url(path: str) -> bool:
    return re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", path) is not None


def shown(path: str) -> str:
    """A path for messages and rows: valid text, and without the password or signature of a URL."""
    path = re.sub(r"^(https?://[^?]*)\?.*", r"\1", path)
    return re.sub(r"(://[^/:@]*):[^/]*@", r"\1@", path).encode(errors="replace").decode()


def fault_at(path: str, line: int, fault: str, remedy: str) -> Fatal:
    return Fatal(f"{path}, line {line}: {fault}", remedy=remedy)


def file_system(url: str, storage_options: Mapping[str, Any]) -> tuple[Any, str]:
    """The fsspec file system that serves a URL, and the path within it."""
    fsspec = optional_library("fsspec", extra="remote", purpose="a URL")
    try:
        # Cached listings would hide what has been delivered since an earlier run in this process.
        return cast(tuple[Any, str], fsspec.url_to_fs(url, **{"use_listings_cache": False, **storage_options}))
    except ImportError:
        scheme = url.partition("://")[0]
        remedy = install_command("s3") if scheme in ("s3", "s3a") else f"install fsspec's package for {scheme}://"
        raise Refused(f"the library that serves {shown(url)} is not installed", at=url, remedy=remedy) from None
    except Exception:  # each store has its own, and their texts may quote the options
        remedy = "check its scheme, and the names in `storage_options`"
        raise Refused(f"fsspec cannot use the URL {shown(url)}", at=url, remedy=remedy) from None


def local_version(status: os.stat_result) -> object:
    return status.st_ino, status.st_size, status.st_mtime_ns


def remote_version(details: Mapping[str, Any]) -> object:
    """A store's listing may give a time more exactly than its answer about one object, so a tag comes first."""
    keys = ("ETag", "etag", "generation", "mtime", "LastModified", "last_modified", "created")
    return details.get("size") or 0, next((str(details[key]) for key in keys if details.get(key)), None)


class InputFile(Struct, frozen=True):
    path: str  # as messages and `$source.file` show it
    size: int  # roughly, the bytes of its rows
    location: str = ""  # an absolute path or a URL
    storage_options: Mapping[str, Any] | None = None  # set for a URL only
    version: object = None  # what it was like when it was found; any write changes that
    format: Format | None = None  # where it is not the Source's own
    member: str | None = None  # if it is one part of a zip archive
    frame: pl.DataFrame | None = None  # rows that were handed over in memory

    def __repr__(self) -> str:
        return f"InputFile({self.path!r})"  # storage options hold secrets

    @property
    def is_plain(self) -> bool:
        """Whether any part of it can be read directly from the local disk."""
        is_local_file = self.frame is None and self.storage_options is None and self.member is None
        return is_local_file and not compression_of(self.location)

    def head(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def malformed(self, line: int, fault: str, remedy: str) -> Fatal:
        """The error for a fault in its text, unless the cause is that it is another kind of file."""
        return mistaken(self.path, self.head(8)) or fault_at(self.path, line, fault, remedy)

    def check_unchanged(self) -> None:
        """Readers call this after they have read, so that no rows come from two versions of a file."""
        if self.version is None:
            return
        with self.failures():
            try:
                if self.storage_options is None:
                    version = local_version(Path(self.location).stat())
                else:
                    system, path = file_system(self.location, self.storage_options)
                    version = remote_version(system.info(path))
            except FileNotFoundError:
                version = None
        if version != self.version:
            raise Fatal(f"{self.path} changed while it was read", remedy="run again once it is complete") from None

    @contextmanager
    def unchanging(self) -> Iterator[None]:
        """A file that is still being written tends to look malformed, so a change is also reported in place of that."""
        try:
            yield
        except Error:
            self.check_unchanged()
            raise
        self.check_unchanged()

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The file's bytes, decompressed. A failure to read them is Fatal, and so is a change."""
        with self.unchanging(), self.failures(), ExitStack() as stack:
            if self.storage_options is None:
                stream: Any = stack.enter_context(Path(self.location).open("rb"))
            else:
                system, path = file_system(self.location, self.storage_options)
                stream = stack.enter_context(system.open(path, "rb", block_size=_REMOTE_BLOCK_BYTES))
            if compression := compression_of(self.location):
                stream = stack.enter_context(import_module(f"compression.{compression}").open(stream))
            if self.member is not None:
                from zipfile import ZipFile

                stream = stack.enter_context(ZipFile(stream).open(self.member))
            yield stream

    @contextmanager
    def on_disk(self) -> Iterator[str]:
        """A local path to the file's bytes, for the formats that are not read from front to back."""
        if self.is_plain:
            with self.unchanging():
                yield self.location
            return
        from shutil import copyfileobj
        from tempfile import NamedTemporaryFile

        with self.failures(), NamedTemporaryFile(prefix="holdback-") as copy:
            with self.open() as stream:
                copyfileobj(stream, copy)
            copy.flush()
            yield copy.name

    @contextmanager
    def failures(self, remedy: str = "check that the file is whole, and that you may read it") -> Iterator[None]:
        """Decompressors, parsers and remote stores each have exceptions of their own, with no common base."""
        try:
            yield
        except Error, MemoryError:
            raise
        except (Exception, pl.exceptions.PanicException) as error:
            reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
            if is_url(self.path) or not reason:  # a store's own words may quote `storage_options`
                reason = type(error).__name__
            if is_url(self.path):
                remedy = "check the URL, `storage_options`, and that the object is whole"
            fault = f"cannot read {self.path}: {shown(reason)[:200]}"
            raise mistaken(self.path) or Fatal(fault, remedy=remedy) from None
