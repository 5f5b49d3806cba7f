"""The rows that `emit each` yields.

A block becomes a loop whose items are structs, each holding the columns of one output row. Their types are known only
at the end of the program, so the step that builds them is added to each innermost body last.
"""

from collections.abc import Mapping, Sequence
from functools import reduce

import polars as pl
from msgspec import Struct

from holdback.cxl.lowering.builder import Builder
from holdback.cxl.lowering.value import Value, null
from holdback.cxl.machine.loop import Expansion
from holdback.cxl.machine.steps import Assign, Step
from holdback.cxl.syntax.source import mismatch
from holdback.values import ANY, ARRAY, NULL, Columns, Type, unify

type Emits = dict[str, Value]  # by column; a record variable counts as one


class Body(Struct):
    """A body with no block inside it: it yields one row for each element."""

    steps: list[Step]
    row: str
    emits: Emits


def elements(build: Builder, source: Value, *, outer: bool) -> pl.Expr:
    if source.type not in (ARRAY, ANY) and not (outer and source.type == NULL):
        raise mismatch(f"`emit each` needs an array, but this is {source.type}", 'make one, as with `text.split(",")`')
    lists = build.column(source.only(ARRAY))
    if source.type == ANY:
        build.fail(source.expr.is_not_null() & lists.is_null(), "`emit each` needs an array, but got ", source)
    return pl.when(lists.list.len() > 0).then(lists).otherwise(pl.lit([None] * outer, ARRAY.dtype))


def one_after_another(build: Builder, earlier: pl.Expr, later: pl.Expr, expansion: Expansion) -> pl.Expr:
    """The rows of blocks that stand side by side, which together must stay within the limit."""
    rows = build.column(pl.concat_list(earlier, later))
    build.fail(rows.list.len() > expansion.limit, expansion.detail, category=expansion.category)
    return rows


def complete(bodies: Sequence[Body], emitted: Emits, inputs: Columns) -> dict[str, Type]:
    """Makes every body build the same struct, whose fields are numbered in the order of `emitted`."""
    unchanged = {name: Value(pl.col(name), inputs[name]) if name in inputs else null() for name in emitted}
    rows = [unchanged | body.emits for body in bodies]
    types = {name: _column_type([row[name].type for row in rows], last.type) for name, last in emitted.items()}
    for body, row in zip(bodies, rows, strict=True):
        body.steps.append(Assign((_struct(row, types).alias(body.row),)))
    return types


def _struct(row: Emits, types: Mapping[str, Type]) -> pl.Expr:
    fields = [row[name].as_type(type_).alias(str(number)) for number, (name, type_) in enumerate(types.items())]
    return pl.struct(fields or [pl.lit(True)])


def _column_type(types: Sequence[Type], if_all_null: Type) -> Type:
    present = [type_ for type_ in types if type_ != NULL] or [if_all_null]
    return reduce(lambda a, b: (unify(a, b) if a.kind is b.kind else None) or ANY, present)
