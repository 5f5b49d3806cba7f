"""One input file, local or remote, and its bytes."""

import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO, cast

import polars as pl
from msgspec import Struct

from holdback.errors import Error, Fatal, Refused
from holdback.formats.registry import Format, compression_of, optional_library


def is_url(path: str) -> bool:
    return re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", path) is not None


def shown(path: str) -> str:
    """A path for messages and rows: valid text, and without the password of a URL."""
    return re.sub(r"(://[^/:@]*):[^/]*@", r"\1@", path).encode(errors="replace").decode()


def file_system(url: str, storage_options: Mapping[str, Any]) -> tuple[Any, str]:
    """The fsspec file system that serves a URL, and the path within it."""
    fsspec = optional_library("fsspec", extra="remote", purpose="a URL")
    try:
        # Cached listings would hide what has been delivered since an earlier run in this process.
        return cast(tuple[Any, str], fsspec.url_to_fs(url, **{"use_listings_cache": False, **storage_options}))
    except ImportError as error:
        remedy = "for s3://, install it with: pip install 'holdback[s3]'; other stores need their own fsspec package"
        raise Refused(f"a library for {shown(url)} is missing: {error}", at=url, remedy=remedy) from None
    except ValueError, TypeError:
        remedy = "check its scheme, and the names in `storage_options`"
        raise Refused(f"fsspec cannot use the URL {shown(url)}", at=url, remedy=remedy) from None


class InputFile(Struct, frozen=True):
    path: str  # as messages and `$source.file` show it
    size: int  # roughly, the bytes of its rows
    location: str = ""  # an absolute path or a URL
    storage_options: Mapping[str, Any] | None = None  # set for a URL only
    format: Format | None = None  # where it is not the Source's own
    frame: pl.DataFrame | None = None  # rows that were handed over in memory

    def __repr__(self) -> str:
        return f"InputFile({self.path!r})"  # storage options hold secrets

    @property
    def is_plain(self) -> bool:
        """Whether any part of it can be read directly from the local disk."""
        return self.frame is None and self.storage_options is None and not compression_of(self.location)

    def fingerprint(self) -> object:
        """A value that changes if the file does."""
        if self.frame is not None:
            return None
        with self.failures():
            if self.storage_options is None:
                status = Path(self.location).stat()
                return status.st_ino, status.st_size, status.st_mtime_ns
            system, path = file_system(self.location, self.storage_options)
            details = system.info(path)
            return tuple(str(details.get(key)) for key in ("size", "ETag", "etag", "LastModified", "mtime"))

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The file's bytes, decompressed. A failure to read them is Fatal."""
        with self.failures(), ExitStack() as stack:
            if self.storage_options is None:
                stream: Any = stack.enter_context(Path(self.location).open("rb"))
            else:
                system, path = file_system(self.location, self.storage_options)
                stream = stack.enter_context(system.open(path, "rb"))
            if compression := compression_of(self.location):
                stream = stack.enter_context(import_module(f"compression.{compression}").open(stream))
            yield stream

    @contextmanager
    def on_disk(self) -> Iterator[str]:
        """A local path to the file's bytes, for the formats that are not read from front to back."""
        if self.is_plain:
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
            reason = getattr(error, "strerror", None) or str(error).partition("\n")[0] or type(error).__name__
            raise Fatal(f"cannot read {self.path}: {shown(reason)[:200]}", remedy=remedy) from None
