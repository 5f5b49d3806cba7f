"""Maps. Each method gives a new map and leaves the receiver as it was."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import polars as pl

from holdback.cxl.builtins.table import builtin
from holdback.cxl.lowering.builder import Builder
from holdback.cxl.lowering.containers import ENTRY_VALUE, KEY, MAX_LEVELS, entries_where, within_limits
from holdback.cxl.lowering.value import Value
from holdback.values import MAP, STRING, box, box_value, unbox, unbox_value
from holdback.values.series import listed

type Entries = dict[str, Any]

_SEGMENT = r"[^.\[\]]+(?:\[[0-9]{1,18}\])*"


@builtin("map.keys() -> array", "The keys, in order.", "{b: 1, a: 2}.keys()", "[b, a]")
def keys(build: Builder, entries: Value) -> pl.Expr:
    return entries.expr.list.eval(box(KEY, STRING))


@builtin("map.values() -> array", "The values, in order.", "{b: 1, a: 2}.values()", "[1, 2]")
def values(build: Builder, entries: Value) -> pl.Expr:
    return entries.expr.list.eval(ENTRY_VALUE)


@builtin(
    "map.merge(other: map) -> map",
    "The entries of both. For a key in both, the value is that of `other` and the place is the receiver's.",
    "{a: 1, b: 2}.merge({c: 3, a: 4})",
    "{a: 4, b: 2, c: 3}",
)
def merge(build: Builder, entries: Value, other: Value) -> Value:
    return within_limits(build, Value(build.apply(_merged, entries.expr, other.expr), MAP))


@builtin(
    "map.remove_field(key: string) -> map",
    "Without that key, which is not a path.",
    '{a: 1, b: 2}.remove_field("a")',
    "{b: 2}",
)
def remove_field(build: Builder, entries: Value, key: Value) -> pl.Expr:
    return pl.when(key.expr.is_not_null()).then(entries_where(build, entries.expr, key, False))


@builtin(
    "map.set(path: string, value: any) -> map",
    "With the value at a path such as `a.b[0].c`. Missing maps are made; null if the path cannot be followed.",
    '{a: [1]}.set("b.c", 2)',
    "{a: [1], b: {c: 2}}",
)
def set_(build: Builder, entries: Value, path: Value, value: Value) -> Value:
    if _is_key(path):
        entry = pl.list(pl.struct(key=path.expr, value=value.boxed()))
        return merge(build, entries, Value(entry, MAP))
    return within_limits(build, _edited(build, _set, entries, path, value))


@builtin(
    "map.unset(path: string) -> map",
    "Without the entry or element at that path, if there is one.",
    '{a: [1, 2]}.unset("a[0]")',
    "{a: [2]}",
)
def unset(build: Builder, entries: Value, path: Value) -> pl.Expr | Value:
    return remove_field(build, entries, path) if _is_key(path) else _edited(build, _unset, entries, path)


def _is_key(path: Value) -> bool:
    return path.literal is not None and len(_steps(path.literal)) == 1


def _merged(left: pl.Series, right: pl.Series) -> pl.Series:
    """Each key at its first place, with its last value."""
    maps = pl.select(entry=pl.concat_list(left, right)).with_row_index("row")
    entries = maps.explode("entry", empty_as_null=False, keep_nulls=False).unnest("entry")
    last = entries.group_by("row", "key", maintain_order=True).last()
    merged = listed(last.drop("row").to_struct(), last["row"], maps.height)
    return merged.zip_with(maps["entry"].list.len() > 0, maps["entry"])


def _edited(build: Builder, edit: Callable[..., Entries | None], *operands: Value) -> Value:
    # A path leads to a depth that only the data knows, so these edits are made row by row.
    return Value(unbox(build.apply(partial(_each_row, edit), *(each.boxed() for each in operands)), MAP), MAP)


def _each_row(edit: Callable[..., Entries | None], *columns: pl.Series) -> pl.Series:
    rows = zip(*(column.to_list() for column in columns), strict=True)
    edited = [box_value(edit(*map(unbox_value, row))) if row[0] and row[1] else None for row in rows]
    return pl.Series(edited, dtype=pl.String)


def _set(entries: Entries, path: str, value: object) -> Entries | None:
    if not (steps := _steps(path)):
        return None
    # One step past the limit is enough to fail the row.
    *way, last = steps[: MAX_LEVELS + 1]
    holder: Any = entries
    for step in way:
        if isinstance(step, str) and isinstance(holder, dict):
            holder.setdefault(step, {})
        if not _has(holder, step):
            return None
        holder = holder[step]
    if not (_has(holder, last) or (isinstance(last, str) and isinstance(holder, dict))):
        return None
    holder[last] = value
    return entries


def _unset(entries: Entries, path: str) -> Entries:
    steps = _steps(path)
    holder: Any = entries
    for remaining, step in enumerate(steps, 1 - len(steps)):
        if not _has(holder, step):
            break
        holder = holder[step] if remaining else holder.pop(step)
    return entries


def _has(holder: object, step: str | int) -> bool:
    if isinstance(step, str):
        return isinstance(holder, dict) and step in holder
    return isinstance(holder, list) and step < len(holder)


@lru_cache(maxsize=256)
def _steps(path: str) -> list[str | int]:
    """Empty if the path is malformed."""
    if not re.fullmatch(rf"{_SEGMENT}(?:\.{_SEGMENT})*", path):
        return []
    return [key or int(index) for index, key in re.findall(r"\[([0-9]+)\]|([^.\[\]]+)", path)]
