"""How large and how deep a string, an array or a map that a program builds may be."""

import polars as pl

from holdback.cxl.lowering.builder import Builder
from holdback.cxl.lowering.value import Value
from holdback.values import ARRAY, MAP
from holdback.values.boxes import ENTRY_VALUE, KEY, MARKER
from holdback.values.edits import MAX_LEVELS

MAX_BYTES = 10 * 2**20

# Each level of a box adds a 1 to the markers in it. The second branch is an empty array or map one level further in.
_TOO_DEEP = f"{MARKER}1{{{MAX_LEVELS - 2}}}(1+0|[02][am]({MARKER}1*0|$))"


def bounded(build: Builder, value: pl.Expr, size: pl.Expr, *what: str | Value) -> pl.Expr:
    """Fails the rows whose new string would have too many bytes, and makes `value` null so that none is built."""
    too_long = build.column(size > MAX_BYTES)
    build.fail(too_long, *what, " makes a string larger than 10 MiB")
    return pl.when(~too_long).then(value)


def concatenated(build: Builder, *texts: pl.Expr) -> pl.Expr:
    first, *rest = texts = tuple(text if text.meta.is_literal() else build.column(text) for text in texts)
    size = pl.sum_horizontal((text.str.len_bytes().cast(pl.Int64) for text in texts), ignore_nulls=False)
    return pl.concat_str(bounded(build, first, size, "joining these texts"), *rest)


def within_limits(build: Builder, container: Value) -> Value:
    """Fails the rows where it is too large, and makes it null there so that it grows no further."""
    lists = build.column(container.expr)
    boxes = lists if container.type == ARRAY else build.column(lists.list.eval(ENTRY_VALUE))
    size = boxes.list.eval(pl.element().str.len_bytes().fill_null(1).cast(pl.Int64)).list.sum()
    if container.type == MAP:
        size += lists.list.eval(KEY.str.len_bytes().cast(pl.Int64)).list.sum()
    large = build.column(size > MAX_BYTES)
    deep = build.column(boxes.list.eval(pl.element().str.contains(_TOO_DEEP)).list.any())
    build.fail(large, f"this {container.type} would be larger than 10 MiB")
    build.fail(deep, f"this {container.type} would be nested more than {MAX_LEVELS} levels deep")
    return Value(pl.when(~(large | deep)).then(lists), container.type)
