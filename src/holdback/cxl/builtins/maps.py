"""Maps. Each method gives a new map and leaves the receiver as it was."""

import re

import polars as pl

from holdback.cxl.builtins.table import builtin
from holdback.cxl.lowering.builder import Builder
from holdback.cxl.lowering.containers import entries_where
from holdback.cxl.lowering.limits import within_limits
from holdback.cxl.lowering.value import Value
from holdback.values import MAP, STRING, box, unbox
from holdback.values.boxes import ENTRY_VALUE, KEY
from holdback.values.edits import edited
from holdback.values.series import listed


@builtin("map.keys() -> array", "{b: 1, a: 2}.keys()", "[b, a]")
def keys(build: Builder, entries: Value) -> pl.Expr:
    """The keys, in order."""
    return entries.expr.list.eval(box(KEY, STRING))


@builtin("map.values() -> array", "{b: 1, a: 2}.values()", "[1, 2]")
def values(build: Builder, entries: Value) -> pl.Expr:
    """The values, in order."""
    return entries.expr.list.eval(ENTRY_VALUE)


@builtin("map.merge(other: map) -> map", "{a: 1, b: 2}.merge({c: 3, a: 4})", "{a: 4, b: 2, c: 3}")
def merge(build: Builder, entries: Value, other: Value) -> Value:
    """The entries of both. For a key in both, the value is that of `other` and the place is the receiver's."""
    return within_limits(build, Value(build.apply(_merged, entries.expr, other.expr), MAP))


@builtin("map.remove_field(key: string) -> map", '{a: 1, b: 2}.remove_field("a")', "{b: 2}")
def remove_field(build: Builder, entries: Value, key: Value) -> pl.Expr:
    """Without that key, which is not a path."""
    return pl.when(key.expr.is_not_null()).then(entries_where(build, entries.expr, key, False))


@builtin("map.set(path: string, value: any) -> map", '{a: [1]}.set("b.c", 2)', "{a: [1], b: {c: 2}}")
def set_(build: Builder, entries: Value, path: Value, value: Value) -> Value:
    """With the value at a path such as `a.b[0].c`. Missing maps are made; null if the path cannot be followed."""
    if _is_key(path):
        entry = pl.list(pl.struct(key=path.expr, value=value.boxed()))
        return merge(build, entries, Value(entry, MAP))
    changed = build.apply(edited, entries.boxed(), path.expr, value.boxed())
    return within_limits(build, Value(unbox(changed, MAP), MAP))


@builtin("map.unset(path: string) -> map", '{a: [1, 2]}.unset("a[0]")', "{a: [2]}")
def unset(build: Builder, entries: Value, path: Value) -> pl.Expr:
    """Without the entry or element at that path, if there is one."""
    if _is_key(path):
        return remove_field(build, entries, path)
    changed = unbox(build.apply(edited, entries.boxed(), path.expr), MAP)
    return pl.when(path.expr.is_not_null()).then(pl.coalesce(changed, entries.expr))


def _is_key(path: Value) -> bool:
    return bool(path.literal) and not re.search(r"[.\[\]]", path.literal)


def _merged(left: pl.Series, right: pl.Series) -> pl.Series:
    """Each key at its first place, with its last value."""
    maps = pl.select(entry=pl.concat_list(left, right)).with_row_index("row")
    entries = maps.explode("entry", empty_as_null=False, keep_nulls=False).unnest("entry")
    last = entries.group_by("row", "key", maintain_order=True).last()
    merged = listed(last.drop("row").to_struct(), last["row"], maps.height)
    return merged.zip_with(maps["entry"].list.len() > 0, maps["entry"])
