"""What a run gives back."""

import os
from collections.abc import Iterator
from functools import cached_property

import polars as pl
from polars.io.plugins import register_io_source

from holdback.api.options import FilePath
from holdback.commit.accounts import Accounts
from holdback.commit.execution import Execution
from holdback.commit.retraction import Retraction
from holdback.report.side_files import SideFiles
from holdback.report.summary import summary
from holdback.runtime import Table


class Result:
    """A finished run. Its frames are held within the memory limit, and on disk beyond it, for as long as it lives."""

    def __init__(self, execution: Execution, files: SideFiles, preview: bytes) -> None:
        self.execution = execution
        self.accounts: Accounts = execution.accounts
        self.retraction: Retraction = execution.retraction
        self.metrics = files.record.metrics  # the object that `--result` writes
        self.preview = preview  # what the Sinks wrote under `dry_run_n`
        self.exit_code = execution.exit_code  # 0, or 2 if there are dead letters
        self._files = files

    @cached_property
    def outputs(self) -> dict[str, pl.LazyFrame]:
        """What each Sink wrote, by its name."""
        return {str(name): _lazy(table) for name, table in self.execution.frames.items() if name is not None}

    @cached_property
    def dead_letters(self) -> pl.LazyFrame:
        """With the columns of the dead-letter file. It has no rows when all is well."""
        if table := self.execution.frames.get(None):
            return _lazy(table)
        columns = self.execution.dead_letter_files.columns
        return pl.LazyFrame(schema={name: type_.dtype for name, type_ in columns.items()})

    def report(self, path: FilePath) -> None:
        """Write the run's report, one HTML page, as `--report` does."""
        self._files.save_report(os.fspath(path))

    def _repr_html_(self) -> str:
        from holdback.report.page.rendering import framed

        return framed(self._files.record)

    def __repr__(self) -> str:
        return "\n".join(line.text for line in summary(self.execution))


def _lazy(table: Table) -> pl.LazyFrame:
    def batches(
        columns: list[str] | None, predicate: pl.Expr | None, rows: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        for block in table.blocks:
            frame = block.load() if rows is None else block.load().head(rows)
            rows = None if rows is None else rows - frame.height
            frame = frame if predicate is None else frame.filter(predicate)
            yield frame if columns is None else frame.select(columns)
            if rows == 0:
                return

    return register_io_source(batches, schema=table.blocks[0].load().schema)
