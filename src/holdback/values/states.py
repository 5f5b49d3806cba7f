"""What an aggregate function is: state columns that start from single rows, merge in any order, and finish."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import polars as pl

from holdback.values.types import INT, Type

type Finished = tuple[pl.Expr, pl.Expr | None]


class Aggregator(ABC):
    """Its state columns all begin with `prefix`. One that a frame lacks counts as null."""

    def __init__(self, prefix: str, type_: Type) -> None:
        self.prefix = prefix
        self.type = type_

    @abstractmethod
    def start(self, frame: pl.DataFrame, arguments: Sequence[pl.Expr], arrival: pl.Expr) -> list[pl.Expr]:
        """The state of each row alone, for `frame.with_columns`. `arrival` orders the rows, nulls first."""

    @abstractmethod
    def merge(self, columns: Sequence[str]) -> list[pl.Expr]:
        """For `group_by().agg()` on a frame with these columns. Keeps the names and dtypes."""

    @abstractmethod
    def finish(self, states: pl.DataFrame) -> Finished:
        """The value, and the never-null condition that it overflowed (None if it cannot)."""

    def running(self, columns: Sequence[str]) -> list[pl.Expr]:
        """For `with_columns`: in place of each row's state, that of all the rows up to it. Only sums have one."""
        raise TypeError(f"{type(self).__name__} has no running state")

    def state_columns(self, columns: Sequence[str]) -> list[str]:
        return [column for column in columns if column.startswith(self.prefix)]

    def _present(self, columns: Sequence[str], *parts: str) -> list[pl.Expr]:
        return [pl.col(self.prefix + part) for part in parts if self.prefix + part in columns]

    def _state(self, states: pl.DataFrame, part: str, dtype: pl.DataType | type[pl.DataType]) -> pl.Expr:
        return (pl.col(self.prefix + part) if self.prefix + part in states else pl.lit(None)).cast(dtype)


class Count(Aggregator):
    def __init__(self, prefix: str) -> None:
        super().__init__(prefix, INT)

    def start(self, frame: pl.DataFrame, arguments: Sequence[pl.Expr], arrival: pl.Expr) -> list[pl.Expr]:
        counted = arguments[0].is_not_null() if arguments else pl.repeat(1, pl.len())
        return [counted.cast(pl.Int64).alias(self.prefix + "count")]

    def merge(self, columns: Sequence[str]) -> list[pl.Expr]:
        return [state.sum() for state in self._present(columns, "count")]

    def finish(self, states: pl.DataFrame) -> Finished:
        return self._state(states, "count", pl.Int64).fill_null(0), None


def sum_or_null(state: pl.Expr) -> pl.Expr:
    """Polars' own sum of no values is 0."""
    return pl.when(state.count() > 0).then(state.sum())


def running_sum(state: pl.Expr) -> pl.Expr:
    return state.cum_sum().forward_fill()


def running_max(state: pl.Expr) -> pl.Expr:
    return state.cum_max().forward_fill()
