"""Why a run ended early. Each kind has the exit code that the command line gives it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import ClassVar, NamedTuple

EXCERPT_WIDTH = 120
REPORT_IT = "this is a fault in Holdback: please report it, with the pipeline"


class Place(NamedTuple):
    """A spot in a file that the user wrote. Lines and columns count from 1."""

    file: str
    line: int
    column: int = 1
    text: str = ""  # the whole line

    def __str__(self) -> str:
        where = f"  --> {self.file}:{self.line}:{self.column}"
        if not self.text:
            return where
        start = max(0, self.column - 1 - EXCERPT_WIDTH // 2) if len(self.text) > EXCERPT_WIDTH else 0
        caret = " " * (self.column - 1 - start) + "^"
        return f"{where}\n   | {self.text[start : start + EXCERPT_WIDTH]}\n   | {caret}"


class Error(Exception):
    """A refused pipeline or a stopped run, with its code, place and remedy where it has them."""

    exit_code: ClassVar[int] = 1

    def __init__(self, message: str, *, code: str = "", at: object = None, remedy: str = "") -> None:
        """`at` is a Place, or any text taken from the pipeline file, since that knows its own place."""
        super().__init__(message)
        self.message = message
        self.code = code
        self.place: Place | None = at if isinstance(at, Place) else getattr(at, "place", None)
        self.remedy = remedy

    def __str__(self) -> str:
        head = f"error[{self.code}]: {self.message}" if self.code else f"error: {self.message}"
        parts = [head, str(self.place or ""), self.remedy and f"  help: {self.remedy}"]
        return "\n".join(filter(None, parts))


class Refused(Error):
    """The pipeline, or what it asks of its files, is not acceptable."""

    exit_code = 1


class Stopped(Error):
    """Rows failed, and the pipeline's error handling does not allow it."""

    exit_code = 3


class Fatal(Error):
    """Input that cannot be read, or output that cannot be written."""

    exit_code = 4


class Cancelled(Error):
    """A signal ended the run before it published."""

    exit_code = 130


@contextmanager
def as_errors() -> Iterator[None]:
    """Whatever goes wrong inside leaves as an Error, with the original as its cause."""
    try:
        yield
    except Error, KeyboardInterrupt, SystemExit:
        raise
    except MemoryError as error:
        raise Refused("the run is out of memory", remedy="lower the memory limit, so that more work spills") from error
    except BrokenPipeError as error:
        raise Fatal("the reader of the output has left before its end", remedy="write it to a file") from error
    except OSError as error:
        place = f": {error.filename}" if error.filename else ""
        raise Fatal(f"{error.strerror or error}{place}", remedy="check the path, and the disk's free space") from error
    except BaseException as error:  # a panic in Polars is no Exception
        fault = f"internal error, {type(error).__name__}: {str(error)[:500]}"
        raise Fatal(fault, remedy=REPORT_IT) from error


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A remedy for a name that is not one of `known`."""
    from difflib import get_close_matches

    names = list(known)
    by_lower = {other.lower(): other for other in names}
    if close := get_close_matches(name.lower(), by_lower, n=1):
        return f"did you mean `{by_lower[close[0]]}`?"
    listed = ", ".join(names[:20]) + (", …" if len(names) > 20 else "")
    return f"choose one of: {listed}" if names else "remove it"


def did_you_mean_column(name: str, columns: Iterable[str]) -> str:
    """For a name in CXL, which stops at the first character that a name cannot hold."""
    columns = list(columns)
    for column in columns:
        spelled = re.sub(r"[^A-Za-z0-9_.]+", "_", column)
        if spelled != column and (name == spelled or re.match(rf"{re.escape(name)}[^A-Za-z0-9_.]", column)):
            return f"CXL cannot spell `{column}`: in the schema, give it a plain `name`, and that as its `source_name`"
    return did_you_mean(name, columns)
