"""`distinct`: the first row of each key."""

from collections.abc import Sequence

import polars as pl

from holdback.nodes.evaluation import ARRIVAL
from holdback.nodes.layout import Layout
from holdback.nodes.step import Step
from holdback.runtime import Notes, Rows, fold, lookup, numbered, park, settled
from holdback.values import hidden

_POSITION, _FIRST = hidden("distinct at"), hidden("first")


def first_of_each(rows: Rows, keys: Sequence[str], layout: Layout, step: Step) -> Rows:
    def mark(firsts: pl.DataFrame) -> pl.DataFrame:
        position = pl.col(ARRIVAL).struct.field(_POSITION) if layout.order else pl.col(ARRIVAL)
        return firsts.select(position.alias(_POSITION), pl.repeat(True, pl.len()).alias(_FIRST))

    def keep_marked(frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
        kept = frame.filter(_FIRST).drop(_FIRST, _POSITION)
        step.drop(notes, "duplicate", frame.height - kept.height)
        return kept

    held = settled(numbered(rows, _POSITION))
    arrivals = held.select(*keys, layout.arrival(_POSITION).alias(ARRIVAL))
    marks = park(fold(arrivals, keys, first_by=ARRIVAL).map(mark))
    return lookup(held, marks, [_POSITION]).noting(keep_marked)
