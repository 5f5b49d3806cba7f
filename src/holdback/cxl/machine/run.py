"""The state of one batch while steps work on it."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

import polars as pl

from holdback.cxl.scope import Variable
from holdback.values.hidden import CATEGORY, DETAIL, FIELD, VALUE, hidden

if TYPE_CHECKING:
    from holdback.cxl.machine.steps import Step

READ = hidden("read")  # of a failed row: the input columns that the failing statement read
READ_SEPARATOR = "\x1f"
TEMPORARY = hidden("cxl.")  # the prefix of every column that steps make
ROW = TEMPORARY + "row"

log = logging.getLogger("holdback")


class Run:
    """Rows that fail or are dropped stay in the frame, marked as no longer alive, so the batch is copied only once."""

    def __init__(
        self, frame: pl.DataFrame, field: str | None = None, read: str = "", *, divisible: bool = False
    ) -> None:
        self.divisible = divisible  # whether the caller catches `Crowded`
        self.input = frame
        self.frame = frame
        self.alive: pl.Series | None = None  # None: all of them
        self.field, self.read = field, read  # of the current statement
        self.failures: list[pl.DataFrame] = []  # ROW, its place in the input, and the reason
        self.writes: dict[Variable, list[pl.DataFrame]] = {}  # ROW and the variable's column
        self.messages: list[tuple[int, pl.Series]] = []
        self._origins: pl.Series | None = None  # each row's place in the input, once the frame has been compacted

    def execute(self, steps: Iterable[Step]) -> Run:
        for step in steps:
            step.run(self)
        return self

    def add(self, name: str, values: pl.Series) -> None:
        self.frame = self.frame.hstack([values.alias(name)])

    def living(self, condition: str | None = None) -> pl.Series:
        """Marks the rows that are alive, and for which the column `condition` is true. Never null."""
        if condition is None:
            return pl.repeat(True, self.frame.height, eager=True) if self.alive is None else self.alive
        mask = self.frame[condition]
        mask = mask.fill_null(False) if mask.has_nulls() else mask
        return mask if self.alive is None else mask & self.alive

    def keep(self, mask: pl.Series) -> None:
        self.alive = mask
        if mask.sum() < mask.len() / 2:  # now a copy is cheaper than working on the dropped rows
            self._origins = self._in_input(mask.arg_true())
            self.frame, self.alive = self.frame.filter(mask), None

    def fail(self, mask: pl.Series, detail: pl.Expr, value: pl.Expr, category: str | None) -> None:
        """Fails the marked rows. The expressions are evaluated on those rows alone."""
        rows = mask.arg_true()
        reason = {
            DETAIL: detail,
            FIELD: pl.lit(self.field, pl.String),
            VALUE: value,
            CATEGORY: pl.lit(category, pl.String),
            READ: pl.lit(self.read),
        }
        shown = self.gather({*detail.meta.root_names(), *value.meta.root_names()}, rows.alias(ROW))
        self.fail_as(shown.select(ROW, **reason))

    def fail_as(self, failures: pl.DataFrame) -> None:
        """Fails the rows of the frame that ROW numbers, for the reasons given beside it."""
        rows = failures[ROW]
        self.alive = self.living().clone().scatter(rows, False)
        self.failures.append(failures.with_columns(self._in_input(rows).alias(ROW)))

    def write(self, variable: Variable, rows: pl.Series, values: pl.Series) -> None:
        self.writes.setdefault(variable, []).append(pl.DataFrame({ROW: self._in_input(rows), variable.column: values}))

    def gather(self, columns: Iterable[str], rows: pl.Series) -> pl.DataFrame:
        """The column `rows`, and beside it the given columns of the rows that it numbers."""
        return pl.DataFrame([rows, *(self.frame[name].gather(rows) for name in columns)])

    def survivors(self, outputs: Mapping[str, str], without: Iterable[str] = ()) -> pl.DataFrame:
        """The living rows with no temporaries, and each output set from the column that holds it."""
        columns = {name: self.frame[name] for name in _without_temporaries(self.frame, without)}
        columns |= {name: self.frame[source] for name, source in outputs.items()}
        return self.only_living(_frame_of(columns, self.frame.height))

    def only_living(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame if self.alive is None or self.alive.all() else frame.filter(self.alive)

    def failed(self, without: Iterable[str] = ()) -> pl.DataFrame | None:
        if not self.failures:
            return None
        return self._input_rows(pl.concat(self.failures), without)

    def written(self) -> dict[Variable, pl.DataFrame]:
        """The input rows that wrote each variable, with the last value that they wrote."""
        return {
            variable: self._input_rows(parts[0] if len(parts) == 1 else pl.concat(parts).unique(ROW, keep="last"))
            for variable, parts in self.writes.items()
        }

    def flush_log(self) -> None:
        for level, messages in self.messages:
            for message in messages:
                log.log(level, "%s", message)

    def _input_rows(self, marks: pl.DataFrame, without: Iterable[str] = ()) -> pl.DataFrame:
        marks = marks if marks[ROW].is_sorted() else marks.sort(ROW)
        rows = marks[ROW]
        found = self.input[rows]
        columns = {name: found[name] for name in _without_temporaries(self.input, without)}
        return _frame_of(columns | {column.name: column for column in marks if column.name != ROW}, marks.height)

    def _in_input(self, rows: pl.Series) -> pl.Series:
        return rows if self._origins is None else self._origins.gather(rows)


def _without_temporaries(frame: pl.DataFrame, others: Iterable[str]) -> Iterator[str]:
    unwanted = set(others)
    return (name for name in frame.columns if not name.startswith(TEMPORARY) and name not in unwanted)


class Crowded(Exception):
    """The steps would make too many rows or too much text at once: the caller tries again with fewer."""

    def __init__(self, parts: int) -> None:
        self.parts = parts

    def split(self, frame: pl.DataFrame) -> list[pl.DataFrame]:
        return list(frame.iter_slices(-(-frame.height // self.parts)))


def in_pieces[T](work: Callable[[pl.DataFrame], T], *frames: pl.DataFrame) -> Iterator[T]:
    """The work on each frame, or on slices of one that turns out to be crowded."""
    pending = deque(frames)
    while pending:
        piece = pending.popleft()
        try:
            yield work(piece)
        except Crowded as crowded:
            pending.extendleft(reversed(crowded.split(piece)))


def _frame_of(columns: dict[str, pl.Series], height: int) -> pl.DataFrame:
    """Given a dict, Polars imports NumPy if it is installed, which takes as long as a small run."""
    return pl.DataFrame([column.alias(name) for name, column in columns.items()], height=height)
