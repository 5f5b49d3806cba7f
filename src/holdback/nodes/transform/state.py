"""What a Transform remembers from row to row: `distinct` keys, and variables that outlive the row."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import polars as pl

from holdback.cxl import Outcome, Program, Stage, Variable
from holdback.nodes.layout import Layout
from holdback.nodes.run import Run
from holdback.nodes.step import Step
from holdback.runtime import Notes, Rows, fold, lookup, numbered, park, sequential, settled, stack
from holdback.values import FILE, hidden

_POSITION, _ARRIVAL, _FIRST = hidden("distinct at"), hidden("distinct arrival"), hidden("first")

type Apply = Callable[[Stage, pl.DataFrame, Notes], Iterator[Outcome]]


def first_of_each(rows: Rows, keys: Sequence[str], layout: Layout, step: Step) -> Rows:
    def keep_first(frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
        kept = frame.filter(_FIRST).drop(_FIRST, _POSITION)
        step.drop(notes, "duplicate", frame.height - kept.height)
        return kept

    held = park(numbered(rows, _POSITION)).stream(rows.engine)
    arrivals = held.map(lambda frame: frame.select(*keys, layout.arrival(_POSITION).alias(_ARRIVAL)))
    firsts = fold(arrivals, keys, first_by=_ARRIVAL)
    position = pl.col(_ARRIVAL).struct.field(_POSITION) if layout.order else pl.col(_ARRIVAL)
    marks = park(
        firsts.map(lambda frame: frame.select(position.alias(_POSITION), pl.repeat(True, pl.len()).alias(_FIRST)))
    )
    return lookup(held, marks, [_POSITION]).noting(keep_first)


class Writes:
    """The pipeline and source variables that one program writes."""

    def __init__(self, program: Program, step: Step) -> None:
        self.program, self.step = program, step
        self.variables = [variable for variable in program.writes if variable.namespace != "record"]

    def reset(self, run: Run) -> None:
        for variable in self.variables:
            run.memory.pop(variable.column, None)

    def note(self, outcome: Outcome, notes: Notes) -> None:
        for variable, writers in outcome.writes.items():
            last = writers[[FILE, variable.column]].unique(FILE, keep="last", maintain_order=True)
            notes.put((self.step.number, "writes", variable.column), last)

    def settle(self, rows: Rows, run: Run) -> Rows:
        """Later nodes see the last value written, so every row must have passed before any goes on."""
        if not self.variables:
            return rows
        rows = settled(rows)
        for variable in self.variables:
            values = run.memory[variable.column] = {}
            for block in run.engine.notes.blocks[self.step.number, "writes", variable.column]:
                for file, value in block.load().iter_rows():
                    values[file] = values[None] = value
        return rows

    def row_by_row(self, rows: Rows, apply: Apply, run: Run) -> Rows:
        """A row needs what the row before it wrote, so the program runs on one-row batches."""
        return sequential(rows, partial(self._scan, apply))

    def _scan(self, apply: Apply, batches: Iterator[pl.DataFrame], notes: Notes) -> Iterator[pl.DataFrame]:
        written: dict[tuple[Variable, int | None], pl.Series] = {}
        seen: set[tuple[int, Any]] = set()

        def slot(variable: Variable, row: pl.DataFrame) -> tuple[Variable, int | None]:
            return variable, row[FILE][0] if variable.namespace == "source" and row.height else None

        def run_row(row: pl.DataFrame) -> pl.DataFrame:
            row = row.with_columns(written[at] for variable in self.variables if (at := slot(variable, row)) in written)
            for index, stage in enumerate(self.program.stages):
                outcomes = list(apply(stage, row, notes))
                for variable, writers in (write for outcome in outcomes for write in outcome.writes.items()):
                    if writers.height:
                        written.pop(slot(variable, writers), None)  # so that the last write comes last
                        written[slot(variable, writers)] = writers[variable.column].tail(1)
                row = stack([outcome.rows for outcome in outcomes])
                if stage.distinct and row.height:
                    key = index, row[list(stage.distinct)].row(0)
                    self.step.drop(notes, "duplicate", key in seen)
                    row = row.clear() if key in seen else row
                    seen.add(key)
            return row

        for batch in batches:
            for piece in list(batch.iter_slices(1000)) or [batch]:
                yield pl.concat([run_row(row) for row in list(piece.iter_slices(1)) or [piece]], rechunk=True)
        for (variable, file), value in written.items():
            last = pl.DataFrame([pl.Series(FILE, [file], pl.UInt32), value])
            notes.put((self.step.number, "writes", variable.column), last)
