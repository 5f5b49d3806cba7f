"""What steps share while a pipeline runs. It stays on the driver: no task may refer to it."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any, NamedTuple, Protocol

import polars as pl
from msgspec import Struct, field

from holdback.formats import Block, InputFile
from holdback.nodes.layout import Layout
from holdback.runtime import Engine, Notes, Rows
from holdback.values import FILE, LINE


class SourceFile(NamedTuple):
    step: int
    source: str
    file: InputFile


class Patch(Protocol):
    """Changes a Source's cells, once they are numbered and before they are typed. Rows that it omits are dropped.

    `blocks` has one for each FILE among the cells.
    """

    def __call__(self, cells: pl.DataFrame, blocks: Mapping[int, Block], notes: Notes, /) -> pl.DataFrame: ...


class Run(Struct, kw_only=True):
    engine: Engine
    execution_id: str
    batch_id: str
    started: datetime  # in UTC
    files: list[SourceFile]  # by the number in each row's FILE
    with_extras: frozenset[int]  # the Sources that do have undeclared fields
    revisable: frozenset[int] = frozenset()  # the steps that may run again
    row_limit: int | None = None  # of each Source, in a preview
    patches: Mapping[str, Patch] = {}  # by Source
    halted: Callable[[int], bool] = lambda _: False  # whether reading more of a Source can no longer change the outcome
    tap: Callable[[int, str, Rows], Rows] = lambda _step, _point, rows: rows  # shows `why` the rows inside a step
    memory: dict[Any, Any] = field(default_factory=dict)  # what steps keep from pass to pass, and for later steps

    def describe(self, row: Mapping[str, Any]) -> str:
        """Where a row came from, given its FILE, LINE and `row` number."""
        if row[FILE] is None:
            return f"the total that starts at row {row['row']}"
        _, source, file = self.files[row[FILE]]
        return f"row {row['row']} of `{source}` ({file.path}, line {row[LINE]})"

    def has_extras(self, layout: Layout) -> bool:
        return bool(layout.extras_from & self.with_extras)
