"""What a Transform remembers from row to row: `distinct` keys, and variables that outlive the row."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import accumulate

import polars as pl

from holdback.cxl import Outcome, Program, Stage, Variable
from holdback.nodes.layout import Layout
from holdback.nodes.run import Run
from holdback.nodes.step import Step
from holdback.nodes.transform.recurrence import Recurrence
from holdback.runtime import Notes, Rows, fold, lookup, numbered, park, sequential, settled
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
        """A row needs what the row before it wrote, so one task takes all the rows in their order."""
        return sequential(rows, partial(self._scan, apply))

    def _scan(self, apply: Apply, batches: Iterator[pl.DataFrame], notes: Notes) -> Iterator[pl.DataFrame]:
        written: dict[tuple[Variable, int | None], pl.Series] = {}
        stages, seen = self.program.stages, _Seen()
        recurrence = Recurrence(stages[0], self.variables)
        per_file = any(variable.namespace == "source" for variable in self.variables)

        def slot(variable: Variable, rows: pl.DataFrame) -> tuple[Variable, int | None]:
            return variable, rows[FILE][0] if variable.namespace == "source" and rows.height else None

        def advance(rest: pl.DataFrame) -> Iterator[pl.DataFrame]:
            while True:
                rows = rest.head(recurrence.reach if len(stages) == 1 else 1)  # `distinct` is decided row by row
                found = (written[at] for variable in self.variables if (at := slot(variable, rows)) in written)
                rows = recurrence.settled(rows.with_columns(one.new_from_index(0, rows.height) for one in found))
                yield from run_stages(rows)
                if (rest := rest.slice(rows.height)).is_empty():
                    return

        def run_stages(rows: pl.DataFrame, index: int = 0) -> Iterator[pl.DataFrame]:
            for outcome in apply(stage := stages[index], rows, notes):
                for variable, writers in outcome.writes.items():
                    if writers.height:
                        written.pop(slot(variable, writers), None)  # so that the last write comes last
                        written[slot(variable, writers)] = writers[variable.column].tail(1)
                if not stage.distinct:
                    yield outcome.rows
                elif outcome.rows.is_empty() or seen.is_new(index, *outcome.rows[list(stage.distinct)].row(0)):
                    yield from run_stages(outcome.rows, index + 1)
                else:
                    self.step.drop(notes, "duplicate", 1)

        with closing(seen):
            for batch in batches:
                lengths = batch[FILE].rle().struct["len"] if per_file and batch.height else [batch.height]
                pieces = map(batch.slice, accumulate(lengths, initial=0), lengths, strict=False)
                yield from _gathered(frame for piece in pieces for frame in advance(piece))
        for (variable, file), value in written.items():
            last = pl.DataFrame([pl.Series(FILE, [file], pl.UInt32), value])
            notes.put((self.step.number, "writes", variable.column), last)


class _Seen:
    """A set of keys, in a temporary database that goes to disk once it outgrows its small cache."""

    def __init__(self) -> None:
        import sqlite3

        self.database = sqlite3.connect("")
        self.database.execute("create table seen (key primary key) without rowid")

    def is_new(self, *parts: object) -> bool:
        key = repr([part + 0.0 if isinstance(part, float) else part for part in parts])  # -0.0 is 0.0
        return self.database.execute("insert or ignore into seen values (?)", [key]).rowcount == 1

    def close(self) -> None:
        self.database.close()


def _gathered(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Single rows are handed on a thousand at a time."""
    waiting, height = list[pl.DataFrame](), 0
    for frame in frames:
        waiting.append(frame)
        if (height := height + max(frame.height, 1)) >= 1000:
            yield pl.concat(waiting, rechunk=True)
            waiting, height = [], 0
    if waiting:
        yield pl.concat(waiting, rechunk=True)
