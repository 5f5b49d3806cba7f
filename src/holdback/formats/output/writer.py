"""The sequential half of a Sink: it takes encoded batches in order, and puts them into files."""

import pickle
import tempfile
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from holdback.errors import Fatal
from holdback.formats.output.paths import Target
from holdback.formats.output.pieces import File, Run, SplitFiles, Written
from holdback.formats.output.streams import FileStream

if TYPE_CHECKING:
    from holdback.formats.output.output import Output

# An open file holds a compressor or a row group. Rows for further files wait on disk, so memory stays bounded.
MAX_OPEN_FILES = 4


class Encoded(NamedTuple):
    runs: Sequence[Run]
    seen: Sequence[str] = ()  # the extras that warnings are about, of those that these rows had
    warnings: Sequence[str] = ()


class Writer:
    def __init__(self, output: Output, paths: Mapping[int | None, str], create: Callable[[Target], BinaryIO]) -> None:
        self._output = output
        self._paths = paths
        self._create = create
        self._open: dict[str, File | SplitFiles] = {}
        self._waiting = _Backlog()
        self._seen: set[str] = set()
        self._warnings: dict[str, None] = {}

    def write(self, encoded: Encoded) -> None:
        self._seen.update(encoded.seen)
        self._warnings |= dict.fromkeys(encoded.warnings)
        for run in encoded.runs:
            path = self._paths[run.file]
            if path not in self._open and len(self._open) < MAX_OPEN_FILES:
                self._open[path] = self._files(path)
            if path in self._open:
                self._open[path].write(run)
            else:
                self._waiting.add(path, run)

    def close(self) -> list[Written]:
        written: list[Written] = []
        for path in dict.fromkeys(self._paths.values()):
            files = self._open.pop(path, None) or self._files(path, has_rows=path in self._waiting)
            for run in self._waiting.runs(path):
                files.write(run)
            written += files.close()
        self._waiting.close()
        layout = self._output.layout
        for code, warning in self._output.choice.warnings(self._seen):
            layout.warn(warning, code)
        for warning in sorted(self._warnings):
            layout.warn(warning)
        return written

    def _files(self, path: str, *, has_rows: bool = True) -> File | SplitFiles:
        layout = self._output.layout
        if split := layout.config.split:
            return SplitFiles(split, layout, partial(self._file, path))
        return self._file(path, 1, has_rows=has_rows)

    def _file(self, path: str, number: int, *, has_rows: bool = True) -> File:
        output, config = self._output, self._output.layout.config
        target = output.target(path, number)
        stream = FileStream(self._create(target), target.path)
        with_header = config.include_header and (number == 1 or config.split is None or config.split.repeat_header)
        return File(target, stream, output.encoder.open(stream, output.blank(has_rows=has_rows), with_header))


class _Backlog:
    """Runs put aside in a temporary file, which has no name and so cannot be left behind."""

    def __init__(self) -> None:
        self._file: BinaryIO | None = None
        self._offsets: dict[str, list[int]] = {}

    def __contains__(self, path: str) -> bool:
        return path in self._offsets

    def add(self, path: str, run: Run) -> None:
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._offsets.setdefault(path, []).append(self._file.tell())
            with open(self._file.fileno(), "wb", closefd=False) as buffered:  # so a full disk shows here
                pickle.dump(run, buffered)
        except OSError as error:
            message = f"cannot put rows for {path} aside in a temporary file: {error.strerror}"
            raise Fatal(message, remedy="make room in the temporary folder, or set TMPDIR") from error

    def runs(self, path: str) -> Iterator[Run]:
        for offset in self._offsets.get(path, ()):
            assert self._file is not None
            self._file.seek(offset)
            yield pickle.load(self._file)

    def close(self) -> None:
        if self._file:
            self._file.close()
