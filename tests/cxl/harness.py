"""Running CXL on Python values."""

from pathlib import Path

import polars as pl
import pytest

from holdback import values as v
from holdback.cxl import Modules, Scope, Variable, compile_program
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


def run(source, rows=({},), columns=COLUMNS, folder=Path(), **options):
    """For each input row, the list of what it emits, or FAILS."""
    program = compile_program(source, scope(columns, folder), **options)
    frame, results = frame_of(columns, rows), [[] for _ in rows]
    frame = frame.with_columns(pl.lit(0.0).alias(variable.column) for variable in program.variables)
    for stage in program.stages:
        outcomes = list(stage.run(frame))
        for line in (line for each in outcomes if each.failed is not None for line in each.failed[v.LINE]):
            results[line] = FAILS
        frame = pl.concat(outcome.rows for outcome in outcomes)
        if stage.distinct:
            frame = frame.unique(stage.distinct, keep="first", maintain_order=True)
    assert {name: frame.schema[name] for name in program.emitted} == {n: t.dtype for n, t in program.emitted.items()}
    emitted = {name: v.to_python(frame[name], type_) for name, type_ in program.emitted.items()}
    for place, line in enumerate(frame[v.LINE]):
        results[line].append({name: column[place] for name, column in emitted.items()})
    return results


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
