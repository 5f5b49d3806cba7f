"""Building arrays and maps, and reaching into them."""

from collections.abc import Sequence

import polars as pl

from holdback.cxl.lowering.builder import MAX_BYTES, Builder, Item
from holdback.cxl.lowering.value import Value
from holdback.cxl.syntax.expressions import MAP_KEY, MAP_KEY_RULE
from holdback.values import ANY, ARRAY, MAP, STRING, Kind
from holdback.values.boxes import MARKER, entry_of
from holdback.values.edits import MAX_LEVELS

KEY = pl.element().struct.field("key")
ENTRY_VALUE = pl.element().struct.field("value")

_UNBOUNDED = (Kind.STRING, Kind.ARRAY, Kind.MAP, Kind.ANY)
# Each level of a box adds a 1 to the markers in it. The second branch is an empty array or map one level further in.
_TOO_DEEP = f"{MARKER}1{{{MAX_LEVELS - 2}}}(1+0|[02][am]({MARKER}1*0|$))"


def array(build: Builder, items: Sequence[Value]) -> Value:
    lists = pl.list([item.boxed() for item in items]) if items else pl.lit([], ARRAY.dtype)
    return _built(build, Value(lists, ARRAY), items)


def map_of(build: Builder, entries: Sequence[tuple[Value, Value]]) -> Value:
    pairs = [pl.struct(key=key.only(STRING), value=value.boxed()) for key, value in entries]
    lists = pl.list(pairs) if pairs else pl.lit([], MAP.dtype)
    return _built(build, Value(lists, MAP), [part for entry in entries for part in entry])


def check_key(build: Builder, key: Value, earlier: pl.Expr | None) -> pl.Expr:
    """Fails a key that is not valid, or is in the list of earlier ones. Gives that list with the key added."""
    text = build.column(key.only(STRING))
    if key.literal is None:
        build.fail(text.is_null(), "a map key must be a string, but this is ", key)
        build.fail(~text.str.contains(MAP_KEY), key, f" cannot be a map key: {MAP_KEY_RULE}")
    written = build.column(text.str.strip_prefix("\\"))
    if earlier is None:
        return build.column(pl.list(written))
    build.fail(earlier.list.contains(written), "the map key ", key, " is repeated")
    return build.column(pl.concat_list(earlier, written))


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


def index(build: Builder, receiver: Value, position: Value) -> Value:
    def element(container: Value, at: Value) -> Value:
        lists = build.column(container.expr)
        if container.type == MAP:
            return Value(entries_where(build, lists, at, True).list.first().struct.field("value"), ANY)
        inside = (at.expr >= 0) & (at.expr < lists.list.len())
        return Value(lists.list.get(pl.when(inside).then(at.expr), null_on_oob=True), ANY)

    if receiver.known.type == ANY and position.type == STRING:
        return Value(entry_of(receiver.expr, position.expr), ANY)
    cases = [(Kind.ARRAY, Kind.INT), (Kind.MAP, Kind.STRING)]
    return build.dispatch([receiver, position], cases, element, ANY, "indexing always gives null")


def entries_where(build: Builder, entries: pl.Expr, key: Value, same: bool) -> pl.Expr:
    """The entries of a map that have this key, or those that do not."""
    if key.literal is not None:
        # Not `list.filter`, which claims to read a column with no name.
        return entries.list.eval(pl.element().filter((key.expr == KEY) == same))
    return build.loop(entries, lambda entry: Item(entry, (entry.struct.field("key") == key.expr) == same))


def _built(build: Builder, container: Value, parts: Sequence[Value]) -> Value:
    bounded = all(part.literal is not None or part.kind not in _UNBOUNDED for part in parts)
    return container if bounded else within_limits(build, container)
