"""Rows on their way out: into staged files, into frames for the caller, or both."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import BinaryIO

import polars as pl

from holdback.commit.publication import Publication
from holdback.commit.worker_files import Held, WorkerFiles
from holdback.errors import REPORT_IT, Fatal
from holdback.formats import Naming, Output, Target, Written
from holdback.formats.output.writer import Writer
from holdback.runtime import Notes, Rows, Table, settled
from holdback.runtime.blocks import Block


class Delivery:
    def __init__(
        self,
        naming: Naming,
        create: Callable[[Target], BinaryIO] | None,
        keeps_frames: bool,
        by_workers: Publication | None = None,
    ) -> None:
        """Without `create`, no file is written. With `by_workers`, tasks write the files for that publication."""
        self.by_workers = by_workers
        self.naming, self.create, self.keeps_frames = naming, create, keeps_frames
        self.files: dict[Hashable, list[Written]] = {}
        self.frames: dict[Hashable, Table] = {}

    def write(
        self,
        name: Hashable,
        output: Output,
        rows: Rows,
        has_extras: bool,
        *,
        to_files: bool = True,
        to_frames: bool = True,
    ) -> int:
        """Gives the number of rows."""
        keeps = self.keeps_frames and to_frames
        if has_extras and (output.needs_extra_names or keeps):
            rows = settled(rows)
            names = (name for names in rows.map(output.extra_names) for name in names)
            output = output.with_extras(list(dict.fromkeys(names)))
        writer = self._writer(output, rows) if to_files else None
        count, blocks = 0, []
        for height, encoded, kept in rows.noting(partial(_prepare, output, writer is not None, keeps)):
            count += height
            blocks += kept
            if isinstance(writer, WorkerFiles) and encoded:
                writer.batches.append(encoded)
            elif isinstance(writer, Writer) and encoded:
                writer.write(encoded())
        if blocks:
            self.frames[name] = Table(blocks)
        if writer:
            self.files[name] = files = writer.close()
            if (in_files := sum(file.rows for file in files)) != count:
                fault = f"{count} rows were bound for `{output.layout.sink}`, but its files hold {in_files}"
                raise Fatal(fault, remedy=REPORT_IT)
        return count

    def _writer(self, output: Output, rows: Rows) -> Writer | WorkerFiles | None:
        if self.by_workers:
            return WorkerFiles(output, self.naming, self.by_workers, rows.engine)
        return output.writer(self.naming, self.create) if self.create else None


def _prepare(
    output: Output, encodes: bool, keeps: bool, frame: pl.DataFrame, notes: Notes
) -> tuple[int, Held | None, list[Block]]:
    return (
        frame.height,
        notes.store.hold(output.encode(frame)) if encodes else None,
        [notes.store.keep(output.frame(frame))] if keeps else [],
    )
