"""Running a program on a batch."""

from collections.abc import Iterator, Mapping

import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from holdback.cxl.machine.run import Run, in_pieces
from holdback.cxl.machine.steps import Step
from holdback.cxl.scope import Variable
from holdback.values import hidden

ELEMENT = hidden("element")  # UInt32: after `emit each`, numbers the rows of each input row from 0

_YIELDED = hidden("yielded")


class Outcome(Struct, frozen=True):
    rows: pl.DataFrame
    failed: pl.DataFrame | None = None
    filtered: int = 0  # input rows
    writes: Mapping[Variable, pl.DataFrame] = {}  # the input rows that wrote each, with the last value they wrote

    @classmethod
    def of(cls, run: Run, rows: pl.DataFrame) -> Outcome:
        """The input rows that are not among `rows`, and did not fail, count as filtered."""
        failed = run.failed()
        filtered = run.input.height - rows.height - (0 if failed is None else failed.height)
        return cls(rows, failed, filtered, run.written())


class Stage(Struct, frozen=True):
    """The part of a program up to a `distinct`, or up to its end."""

    steps: tuple[Step, ...]
    distinct: tuple[str, ...] = ()  # the columns on which the engine keeps first rows, before the next stage
    outputs: Mapping[str, str] = {}  # each column to set, and the column that holds its value
    yielded: str | None = None  # with `emit each`: the column that lists what each row yields, as structs

    def run(self, frame: pl.DataFrame, *, logs: bool = True) -> Iterator[Outcome]:
        """One outcome, unless the program makes so many rows, or so much text, that the batch is taken in slices."""
        for run in in_pieces(lambda piece: Run(piece, divisible=True).execute(self.steps), frame):
            if logs:
                run.flush_log()
            yield self._outcome(run)

    def _outcome(self, run: Run) -> Outcome:
        if self.distinct:
            return Outcome.of(run, run.only_living(run.frame))
        if not self.yielded:
            return Outcome.of(run, run.survivors(self.outputs))
        rows = run.survivors({_YIELDED: self.yielded}).filter(pl.col(_YIELDED).list.len() > 0)
        return replace(Outcome.of(run, rows), rows=self._expanded(rows))

    def _expanded(self, rows: pl.DataFrame) -> pl.DataFrame:
        numbers = pl.int_ranges(pl.col(_YIELDED).list.len(), dtype=pl.UInt32).alias(ELEMENT)
        rows = rows.with_columns(numbers).explode(_YIELDED, ELEMENT)
        columns = [pl.col(_YIELDED).struct.field(field).alias(name) for name, field in self.outputs.items()]
        return rows.with_columns(columns).drop(_YIELDED)
