"""Running CXL on Python values."""

from pathlib import Path

import polars as pl
import pytest

from holdback import values as v
from holdback.cxl import Modules, Scope, Variable, compile_program, compile_totals
from holdback.errors import Refused

FAILS = "<fails>"
MONEY = v.Type(v.Kind.DECIMAL, 2)
COLUMNS = {
    "qty": v.INT, "rate": v.FLOAT, "price": MONEY, "name": v.STRING, "ok": v.BOOL, "day": v.DATE, "at": v.DATETIME,
    "tags": v.ARRAY, "meta": v.MAP, "thing": v.ANY,
}  # fmt: skip


def float_variable(namespace, name, writing):
    return Variable(namespace, name, v.FLOAT, v.hidden(f"{namespace}.{name}"))


def scope(columns=COLUMNS, folder=Path()):
    return Scope(columns, float_variable, Modules(folder, folder, {}))


def frame_of(columns, rows):
    cells = {name: v.from_python([row.get(name) for row in rows], type_) for name, type_ in columns.items()}
    return pl.DataFrame({v.LINE: pl.int_range(len(rows), dtype=pl.UInt32, eager=True), **cells})


def with_zeros(frame, variables):
    return frame.with_columns(pl.lit(0.0).alias(variable.column) for variable in variables)


def run(source, rows=({},), columns=COLUMNS, folder=Path(), **options):
    """For each input row, the list of what it emits, or FAILS."""
    program = compile_program(source, scope(columns, folder), **options)
    frame, results = frame_of(columns, rows), [[] for _ in rows]
    frame = with_zeros(frame, program.variables)
    for stage in program.stages:
        outcomes = list(stage.run(frame))
        for line in (line for each in outcomes if each.failed is not None for line in each.failed[v.LINE]):
            results[line] = FAILS
        frame = pl.concat(outcome.rows for outcome in outcomes)
        if stage.distinct:
            frame = frame.unique(stage.distinct, keep="first", maintain_order=True)
    for line, row in zip(frame[v.LINE], emitted(frame, program.emitted), strict=True):
        results[line].append(row)
    return results


def total(source, *batches):
    """What an aggregate by `ok` emits for each group that does not fail."""
    totals, parts, seen = compile_totals(source, scope(), ["ok"]), [], 0

    def merged(states):
        return states.group_by("ok", maintain_order=True).agg(totals.merge(states.columns))

    for rows in batches:
        frame = with_zeros(frame_of(COLUMNS, rows), totals.variables)
        parts.append(merged(totals.contribute(frame, pl.col(v.LINE) + seen).rows))
        seen += len(rows)
    return emitted(
        totals.finish(with_zeros(merged(pl.concat(parts, how="diagonal")), totals.variables)).passed, totals.emitted
    )


def emitted(frame, types):
    assert {name: frame.schema[name] for name in types} == {name: type_.dtype for name, type_ in types.items()}
    columns = {name: v.to_python(frame[name], type_) for name, type_ in types.items()}
    return [{name: column[place] for name, column in columns.items()} for place in range(frame.height)]


def values_of(expression, rows, columns=COLUMNS):
    return [each if each == FAILS else each[0]["out"] for each in run(f"emit out = {expression}", rows, columns)]


def value_of(expression, **row):
    return values_of(expression, [row])[0]


def refusal(source, folder=Path(), **options):
    with pytest.raises(Refused) as caught:
        compile_program(source, scope(folder=folder), **options)
    assert caught.value.place
    assert caught.value.remedy
    return caught.value
