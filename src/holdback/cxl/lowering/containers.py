"""Building arrays and maps, and reaching into them."""

from collections.abc import Sequence

import polars as pl

from holdback.cxl.lowering.builder import Builder, Item
from holdback.cxl.lowering.dispatch import dispatch
from holdback.cxl.lowering.limits import within_limits
from holdback.cxl.lowering.value import Value
from holdback.cxl.syntax.expressions import MAP_KEY, MAP_KEY_RULE
from holdback.values import ANY, ARRAY, MAP, STRING, Kind
from holdback.values.boxes import KEY, entry_of

_UNBOUNDED = (Kind.STRING, Kind.ARRAY, Kind.MAP, Kind.ANY)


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
    return dispatch(build, [receiver, position], cases, element, ANY, "indexing always gives null")


def entries_where(build: Builder, entries: pl.Expr, key: Value, same: bool) -> pl.Expr:
    """The entries of a map that have this key, or those that do not."""
    if key.literal is not None:
        # Not `list.filter`, which claims to read a column with no name.
        return entries.list.eval(pl.element().filter((key.expr == KEY) == same))
    return build.loop(entries, lambda entry: Item(entry, (entry.struct.field("key") == key.expr) == same))


def _built(build: Builder, container: Value, parts: Sequence[Value]) -> Value:
    small = all(part.literal is not None or part.kind not in _UNBOUNDED for part in parts)
    return container if small else within_limits(build, container)
