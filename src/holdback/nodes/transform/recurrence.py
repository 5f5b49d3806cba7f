"""What each row of a batch finds in a variable that feeds its own next value.

The values are guessed for many rows at once and then checked: where every row so far leaves what the next was given,
they are the ones that running row by row would give. Sums, counters and last values, with or without restarts, are
guessed right. Any other rule is merely slow.
"""

from collections.abc import Sequence

import polars as pl

from holdback.cxl import Stage, Variable
from holdback.values import FLOAT, INT, hidden
from holdback.values.series import flags, spread

_ROW = hidden("guessed row")
_WORTHWHILE = 32  # rows that take as long singly as one attempt
_LONGEST_PAUSE = 4096


class Recurrence:
    def __init__(self, stage: Stage, variables: Sequence[Variable]) -> None:
        self.stage, self.variables = stage, variables
        self.reach = 2 * _WORTHWHILE  # how many rows the next attempt takes on
        self.pause, self.singles = _WORTHWHILE, 0  # attempts that gain nothing get rarer

    def settled(self, rows: pl.DataFrame) -> pl.DataFrame:
        """One or more of the first rows, each with the values that it finds. They all come with those of the first."""
        if self.singles or rows.height < 2:
            self.singles = max(self.singles - 1, 0)
            return rows.head(1)
        tried = rows.head(self.reach)
        best = self._attempt(tried.with_row_index(_ROW)).drop(_ROW)
        self.reach = max(4 * best.height, 2 * _WORTHWHILE)
        if best.height >= min(_WORTHWHILE, tried.height):
            self.pause = _WORTHWHILE
        else:
            self.singles, self.pause = self.pause, min(2 * self.pause, _LONGEST_PAUSE)
        return best

    def _attempt(self, rows: pl.DataFrame) -> pl.DataFrame:
        best = self._proven(rows)
        for variable in [*self.variables] * min(len(self.variables), 3):  # one may rest on another
            if best.height == rows.height:
                break
            rows = rows.with_columns(self._guess(variable, rows))
            best = max(best, self._proven(rows), key=len)
        return best

    def _proven(self, rows: pl.DataFrame) -> pl.DataFrame:
        wrong = [
            _exact(left.head(-1)).ne_missing(_exact(rows[left.name].tail(-1))).arg_true().head(1)
            for left in self._left(rows).values()
        ]
        return rows.head(1 + min(pl.concat(wrong), default=rows.height))

    def _left(self, rows: pl.DataFrame) -> dict[Variable, pl.Series]:
        """What each row leaves behind, given what it finds."""
        left = {variable: rows[variable.column] for variable in self.variables}
        for outcome in self.stage.run(rows, logs=False):
            for variable, writers in outcome.writes.items():
                values = spread(writers[variable.column], writers[_ROW], rows.height)
                left[variable] = values.zip_with(flags(writers[_ROW], rows.height), left[variable])
        return left

    def _guess(self, variable: Variable, rows: pl.DataFrame) -> pl.Series:
        """A row either replaces the value or adds to it, if only nothing. Running it on two values tells which."""
        name, found = variable.column, rows[variable.column]
        if adds := variable.type in (INT, FLOAT):
            given = (rows.with_columns(pl.lit(value, found.dtype).alias(name)) for value in (0, 1))
            left, other = (self._left(one)[variable] for one in given)
            replaces = left.eq_missing(other)
        else:
            left = self._left(rows)[variable]
            replaces = left.ne_missing(found)
        before = pl.concat([found.head(1), left.head(-1)])
        starts = replaces.shift(fill_value=True)
        if adds:
            sums = pl.DataFrame([before, starts.cum_sum().alias(_ROW)]).select(pl.col(name).cum_sum().over(_ROW))
            return pl.concat([found.head(1), sums[name].tail(-1)])  # the first is never checked
        return before.gather(starts.arg_true()).gather(starts.cum_sum() - 1)


def _exact(values: pl.Series) -> pl.Series:
    """0.0 equals -0.0, but a program can tell them apart."""
    return values.reinterpret(dtype=pl.UInt64) if values.dtype == pl.Float64 else values
