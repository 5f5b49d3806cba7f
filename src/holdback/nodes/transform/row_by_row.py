"""A program in which a row needs what the row before it wrote, so one task takes all the rows in their order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import accumulate

import polars as pl

from holdback.cxl import Outcome, Stage, Variable
from holdback.nodes.step import Step
from holdback.nodes.transform.recurrence import Recurrence
from holdback.nodes.variables import note_writes
from holdback.runtime import Notes, Rows, sequential
from holdback.values import FILE

type Apply = Callable[[Stage, pl.DataFrame, Notes], Iterator[Outcome]]


def row_by_row(rows: Rows, stages: Sequence[Stage], variables: Sequence[Variable], apply: Apply, step: Step) -> Rows:
    per_file = any(variable.namespace == "source" for variable in variables)

    def work(batches: Iterator[pl.DataFrame], notes: Notes) -> Iterator[pl.DataFrame]:
        scan = _Scan(stages, variables, apply, step, notes)
        with closing(scan.seen):
            for batch in batches:
                lengths = batch[FILE].rle().struct["len"] if per_file and batch.height else [batch.height]
                pieces = map(batch.slice, accumulate(lengths, initial=0), lengths, strict=False)
                yield from _gathered(frame for piece in pieces for frame in scan.advance(piece))
        for (variable, file), value in scan.written.items():
            note_writes(notes, step.number, variable, pl.DataFrame([pl.Series(FILE, [file], pl.UInt32), value]))

    return sequential(rows, work)


class _Scan:
    def __init__(
        self, stages: Sequence[Stage], variables: Sequence[Variable], apply: Apply, step: Step, notes: Notes
    ) -> None:
        self.stages, self.variables, self.apply, self.step, self.notes = stages, variables, apply, step, notes
        self.recurrence = Recurrence(stages[0], variables)
        self.written: dict[tuple[Variable, int | None], pl.Series] = {}  # by `_slot`; the last write comes last
        self.seen = _Seen()

    def advance(self, rest: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """Over rows that share their slots."""
        slots = [_slot(variable, rest) for variable in self.variables]
        while True:
            rows = rest.head(self.recurrence.reach if len(self.stages) == 1 else 1)  # `distinct` is decided row by row
            found = (self.written[slot].new_from_index(0, rows.height) for slot in slots if slot in self.written)
            rows = self.recurrence.settled(rows.with_columns(found))
            yield from self._run_from(0, rows)
            if (rest := rest.slice(rows.height)).is_empty():
                return

    def _run_from(self, index: int, rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
        stage = self.stages[index]
        for outcome in self.apply(stage, rows, self.notes):
            for variable, writers in outcome.writes.items():
                if writers.height:
                    self.written.pop(slot := _slot(variable, writers), None)
                    self.written[slot] = writers[variable.column].tail(1)
            if not stage.distinct:
                yield outcome.rows
            elif outcome.rows.is_empty() or self.seen.is_new(index, *outcome.rows[list(stage.distinct)].row(0)):
                yield from self._run_from(index + 1, outcome.rows)
            else:
                self.step.drop(self.notes, "duplicate", 1)


def _slot(variable: Variable, rows: pl.DataFrame) -> tuple[Variable, int | None]:
    """A source variable has a value for each file."""
    return variable, rows[FILE][0] if variable.namespace == "source" and rows.height else None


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
