"""Which line or total a row descends from."""

from collections.abc import Container

import polars as pl

from holdback.values import FILE, LINE, hidden

NUMBER_BITS = 36
STEP_BITS = 13
MAX_STEPS = 1 << STEP_BITS

ORIGIN = hidden("origin")  # the Source's or Aggregate's step number, above the row number or the total's index
LEAST_LINE = hidden("least line")  # of a total: its smallest contributing line, as `line_of` gives it
WEIGHT = hidden("weight")  # of a total: the rows behind it
EVENT_TIME = hidden("event time")  # in microseconds
ROUTE = hidden("route")  # the last Route branch that the row took

BAGGAGE = {ORIGIN: pl.lit(None, pl.Int64), FILE: pl.lit(None, pl.UInt32), LINE: pl.lit(None, pl.UInt32)}  # of every row


def origin_of(step: int, number: pl.Expr) -> pl.Expr:
    return (number.cast(pl.Int64) + (step << NUMBER_BITS)).alias(ORIGIN)


def step_of(origin: str = ORIGIN) -> pl.Expr:
    return pl.col(origin) // (1 << NUMBER_BITS)


def number_of(origin: str = ORIGIN) -> pl.Expr:
    return pl.col(origin) % (1 << NUMBER_BITS)


def line_of(columns: Container[str] | pl.DataFrame) -> pl.Expr:
    """The line that a row stands for. The row number is on top, so that the least has the smallest row."""
    own = number_of() * MAX_STEPS + step_of()
    return pl.coalesce(LEAST_LINE, own) if LEAST_LINE in columns else own


def source_row(columns: Container[str] | pl.DataFrame) -> pl.Expr:
    return line_of(columns) // MAX_STEPS
