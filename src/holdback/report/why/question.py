"""What `why` is asked about, checked against the plan."""

import re
from collections.abc import Mapping, Sequence

import polars as pl
from msgspec import Struct

from holdback.errors import Refused, did_you_mean
from holdback.nodes.aggregate import Aggregate
from holdback.nodes.origin import NUMBER_BITS
from holdback.nodes.source import Source
from holdback.nodes.step import Step
from holdback.plan import Plan
from holdback.values import Kind, Type


class Line(Struct, frozen=True):
    source: Source
    row: int

    def __str__(self) -> str:
        return f"row {self.row} of `{self.source.name}`"


class Group(Struct, frozen=True):
    sources: Sequence[Source]  # several only if they share a `correlation_group`
    key: Sequence[str]
    has_key: pl.Expr

    def __str__(self) -> str:
        return f"group {', '.join(self.key)} of {' and '.join(f'`{source.name}`' for source in self.sources)}"


class Total(Struct, frozen=True):
    aggregate: Aggregate
    values: Mapping[str, str]

    def __str__(self) -> str:
        return " ".join([f"total of `{self.aggregate.name}`", *map("=".join, self.values.items())])

    def matches(self, texts: Mapping[str, pl.Expr]) -> pl.Expr:
        """`texts` are the columns of `group_by`, as a dead letter shows them."""
        types = self.aggregate.group_by
        return pl.all_horizontal(
            pl.repeat(True, pl.len()),
            *(_plain(texts[n], types[n]) == _plain(pl.lit(value), types[n]) for n, value in self.values.items()),
        )


type Question = Line | Group | Total


def question(
    plan: Plan,
    key: Sequence[str] | None,
    row: str | None,
    total: str | None,
    where: Mapping[str, str],
    source: str | None,
) -> Question:
    if (where and total is None) or (source is not None and total is not None):
        raise Refused("a total is chosen by its columns, a group or line by its Source", remedy="remove the other")
    match key, row, total:
        case [*parts], None, None:
            return _group(plan, parts, source)
        case None, str(), None:
            return _line(plan, row, source)
        case None, None, str():
            return _total(plan, total, where)
    raise Refused("ask about one thing", remedy="give exactly one of --key, --row and --total")


def _line(plan: Plan, row: str, source: str | None) -> Line:
    name, _, number = row.rpartition(":")
    if not re.fullmatch("[0-9]{1,10}", number) or not 0 < int(number) < 1 << NUMBER_BITS:
        remedy = "write SOURCE:ROW, as in orders:17; rows count from 1"
        raise Refused(f"`{row[:80]}` does not name a line", remedy=remedy)
    return Line(_chosen(plan.sources, name or source, "a Source"), int(number))


def _group(plan: Plan, key: Sequence[str], source: str | None) -> Group:
    keyed = [one for one in plan.sources if one.layout.keys]
    if not keyed:
        raise Refused("no Source has a `correlation_key`, so there are no groups", remedy="ask about a line with --row")
    share_groups = len({one.layout.keys[0].domain for one in keyed}) == 1
    chosen = keyed[0] if share_groups and not source else _chosen(keyed, source, "a Source with a `correlation_key`")
    own = chosen.layout.keys[0]
    if len(key) != len(own.fields):
        fault = f"the key of `{chosen.name}` has {len(own.fields)} part(s): {', '.join(own.fields)}"
        raise Refused(fault, remedy="give --key once for each, in that order")
    if not any(key):
        raise Refused("a line whose key is empty is in no group", remedy="ask about it with --row")
    values = pl.DataFrame([_typed(chosen, field, part) for field, part in zip(own.fields, key, strict=True)])
    parts = values.select(added for added in chosen.added if added.meta.output_name() in own.parts)
    has_key = pl.all_horizontal(own.present, *(pl.col(part.name).eq_missing(pl.lit(part).first()) for part in parts))
    return Group([one for one in keyed if one.layout.keys[0].domain == own.domain], key, has_key)


def _total(plan: Plan, name: str, values: Mapping[str, str]) -> Total:
    aggregate = _chosen([step for step in plan.steps if isinstance(step, Aggregate)], name, "an Aggregate")
    for column in values.keys() - aggregate.group_by.keys():
        raise Refused(f"`{name}` does not group by `{column[:80]}`", remedy=did_you_mean(column, aggregate.group_by))
    return Total(aggregate, values)


def _chosen[S: Step](steps: Sequence[S], name: str | None, what: str) -> S:
    by_name = {str(step.name): step for step in steps}
    if not name and len(steps) > 1:
        raise Refused("there are several Sources", remedy=f"name one with --source: {', '.join(by_name)}")
    if (name and name not in by_name) or not steps:
        raise Refused(f"`{name}` is not {what}", remedy=did_you_mean(name or "", by_name))
    return by_name[name] if name else steps[0]


def _typed(source: Source, field: str, written: str) -> pl.Series:
    """A part of a key may be spelled as the input does, or in the standard way."""
    column = next(column for column in source.input.schema if column.name == field)
    if not written:
        return pl.Series(field, [None], column.value_type.dtype)
    try:
        return source.input.typer.value_of(column, written).alias(field)
    except Refused:
        fault = f"there is no group `{written[:80]}`: that is not a value of the {column.type_name} column `{field}`"
        raise Refused(fault, remedy="a line whose key cannot be read is in no group; ask about it with --row") from None


def _plain(text: pl.Expr, type_: Type) -> pl.Expr:
    """Equal values get equal texts."""
    if type_.kind in (Kind.DECIMAL, Kind.FLOAT):
        text = text.str.replace(r"(\.[0-9]*[1-9])0+$|\.0+$", "$1")
    if type_.kind is Kind.DATETIME:
        text = text.str.replace(" ", "T", literal=True)
    return text.fill_null("")
