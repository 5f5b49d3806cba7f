"""A Source's `control_totals`: exact sums of the lines read, those held back and the rest."""

import polars as pl

from holdback.commit.accounts import ControlTotal
from holdback.nodes.counts import Count
from holdback.nodes.origin import ORIGIN
from holdback.nodes.run import Run
from holdback.nodes.source import Source
from holdback.runtime import Rows, Table, lookup, noted, park, stack
from holdback.values import INT, Kind, Type, aggregator, convert, hidden, text

_HELD = hidden("held")


def control_totals(source: Source, run: Run, held: Table | None) -> dict[str, ControlTotal]:
    names, counts = source.config.control_totals, run.engine.notes.counts
    if not names:
        return {}
    if not (amounts := noted(run.engine, source.control_topic)):
        return {name: ControlTotal(zero := _zero(source.layout.columns[name].scale), zero, zero, 0) for name in names}
    rows = amounts.stream(run.engine)
    if held is None:
        rows = rows.with_columns(pl.lit(None, pl.Boolean).alias(_HELD))
    else:
        marks = held.stream(run.engine).select(ORIGIN, pl.repeat(True, pl.len()).alias(_HELD))
        rows = park(lookup(rows, park(marks), [ORIGIN])).stream(run.engine)
    choices = (pl.lit(True), pl.col(_HELD).is_not_null(), pl.col(_HELD).is_null())
    totals = {}
    for name in names:
        type_ = source.layout.columns[name]
        sums = [_sum(rows, name, type_, choice) for choice in choices]
        places = len(sums[0].partition(".")[2]) if type_.kind is Kind.DECIMAL else 0
        read, held_back, rest = (one or _zero(type_.scale or places) for one in sums)
        totals[str(name)] = ControlTotal(read, held_back, rest, counts[source.number, Count.UNREADABLE, name])
    return totals


def _zero(places: int | None) -> str:
    return f"{0:.{places or 0}f}"


def _sum(rows: Rows, name: str, type_: Type, chosen: pl.Expr) -> str:
    """Empty if there is nothing to add."""
    summed = Type(Kind.DECIMAL, 0) if type_ == INT else type_  # which has room where 64 bits have none
    adder = aggregator("sum", [summed], "control")

    def merged(states: pl.DataFrame) -> pl.DataFrame:
        return states.group_by(pl.lit(True).alias(_HELD)).agg(adder.merge(states.columns)).drop(_HELD)

    def partial_sum(frame: pl.DataFrame) -> pl.DataFrame:
        frame = frame.filter(chosen)
        return merged(frame.select(adder.start(frame, [convert(pl.col(name), type_, summed)], pl.col(ORIGIN))))

    states = merged(stack(list(rows.map(partial_sum))))
    value, overflowed = adder.finish(states)
    shown = (
        pl.when(False if overflowed is None else overflowed)
        .then(pl.lit("too large"))
        .otherwise(text(value, adder.type))
    )
    return str(states.with_columns(shown.alias(_HELD))[_HELD].first() or "")
