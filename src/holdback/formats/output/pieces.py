"""The file that rows go to or, for a Sink that splits, the series of files."""

from collections.abc import Callable
from typing import Any, NamedTuple

import polars as pl

from holdback.formats.input.files import shown
from holdback.formats.output.config import Split
from holdback.formats.output.encoder import Document, Layout, Lines
from holdback.formats.output.paths import Target
from holdback.formats.output.streams import FileStream


class Run(NamedTuple):
    """Encoded rows that are all bound for one path."""

    file: int | None  # the number of their input file, if the path depends on it
    body: Lines | pl.DataFrame
    groups: pl.Series | None  # the values of `split.group_key`


class Written(NamedTuple):
    target: Target
    rows: int


class File:
    """The whole of an output, or one piece of a split."""

    def __init__(self, target: Target, stream: FileStream, document: Document[Any]) -> None:
        self.target = target
        self.document = document
        self.rows = 0
        self._stream = stream

    def write(self, run: Run) -> None:
        self.document.write(run.body)
        self.rows += len(run.body)

    def close(self) -> list[Written]:
        self.document.close()
        self._stream.close()
        return [Written(self.target, self.rows)]


class SplitFiles:
    def __init__(self, split: Split, layout: Layout, open_piece: Callable[[int], File]) -> None:
        self._split = split
        self._layout = layout
        self._open_piece = open_piece
        self._piece: File | None = None
        self._written: list[Written] = []
        self._last_group: pl.Series | None = None
        self._warned = False

    def write(self, run: Run) -> None:
        rows, start = len(run.body), 0
        breaks = self._breaks(run.groups)
        while start < rows:
            piece = self._piece = self._piece or self._open_piece(len(self._written) + 1)
            stop = full = min(rows, start + self._room(piece, run.body, start))
            if breaks is not None:
                stop = breaks[breaks.search_sorted(full)]
            if stop > full:
                self._oversize(piece)
            if stop > start:
                piece.write(run._replace(body=run.body.slice(start, stop - start)))
            if stop < rows:
                self.close()
            start = stop

    def close(self) -> list[Written]:
        if self._piece:
            self._written += self._piece.close()
            self._piece = None
        return self._written

    def _breaks(self, groups: pl.Series | None) -> pl.Series | None:
        """The rows before which a file may end, and lastly the number of rows."""
        if groups is None:
            return None
        before = pl.concat([groups.head(1) if self._last_group is None else self._last_group, groups.head(-1)])
        self._last_group = groups.tail(1)
        return groups.ne_missing(before).append(pl.Series([True])).arg_true()

    def _room(self, piece: File, body: Lines | pl.DataFrame, start: int) -> int:
        """How many rows the file takes before it is full. An empty file always takes one."""
        room = len(body) if self._split.max_records is None else self._split.max_records - piece.rows
        if self._split.max_bytes is not None:
            assert isinstance(body, Lines) and body.ends is not None
            free = min(self._split.max_bytes - piece.document.size, len(body.chunks[0]))
            room = min(room, body.ends.search_sorted(body.start_of(start) + free) + 1 - start if free > 0 else 0)
        return max(room, 0 if piece.rows else 1)

    def _oversize(self, piece: File) -> None:
        what = f"has more rows with the same `{self._split.group_key}` than {shown(piece.target.path)} has room for"
        if self._split.oversize_group == "error":
            raise self._layout.fatal(what, "raise the limit under `split`, or set `oversize_group: allow`")
        if self._split.oversize_group == "warn" and not self._warned:
            self._warned = True
            self._layout.warn(f"{what}; the group is kept whole, here and in any later file (see `oversize_group`)")
