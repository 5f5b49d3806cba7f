"""Boxed values: how one String column holds values of any mix of types.

A box is a tag and then the value's text: `i12`, `sabc`, `d2.50`. Null is null. An array's box holds its elements'
boxes, each led by ITEM; a map's holds ITEM, key, KEY_END and box for each entry. A null there is empty.
Nesting escapes the marker by one more character, so sizes grow linearly with depth.
"""

import polars as pl

from holdback.values.binding import bind
from holdback.values.number_text import decimal_text, float_text, parse_digits
from holdback.values.types import Kind, Type

TAGS = {
    Kind.BOOL: "b",
    Kind.INT: "i",
    Kind.FLOAT: "f",
    Kind.DECIMAL: "d",
    Kind.STRING: "s",
    Kind.DATE: "D",
    Kind.DATETIME: "T",
    Kind.ARRAY: "a",
    Kind.MAP: "m",
}

MARKER = "\x1f"
ITEM = MARKER + "0"
ESCAPED_MARKER = MARKER + "1"
KEY_END = MARKER + "2"

# For `list.eval` on a map.
KEY, ENTRY_VALUE = pl.element().struct.field("key"), pl.element().struct.field("value")

_DATETIME_FORMAT = "%Y-%m-%d %H:%M:%S%.f"


def scalar_text(value: pl.Expr, type_: Type) -> pl.Expr:
    match type_.kind:
        case Kind.STRING:
            return value
        case Kind.FLOAT:
            return float_text(value)
        case Kind.DECIMAL:
            return decimal_text(value, type_)
        case Kind.DATETIME:
            return value.dt.to_string(_DATETIME_FORMAT)
        case _:
            return value.cast(pl.String)


def box(value: pl.Expr, type_: Type) -> pl.Expr:
    match type_.kind:
        case Kind.ANY:
            return value
        case Kind.NULL:
            return value.cast(pl.String)
        case Kind.ARRAY:
            payload = value.list.eval(ITEM + escaped(pl.element())).list.join("")
        case Kind.MAP:
            payload = value.list.eval(label_of(KEY) + escaped(ENTRY_VALUE)).list.join("")
        case _:
            payload = scalar_text(value, type_)
    return TAGS[type_.kind] + payload


def unbox(boxed: pl.Expr, type_: Type) -> pl.Expr:
    """The value where the box holds that kind, and null elsewhere."""
    if type_.kind is Kind.ANY:
        return boxed
    if type_.kind is Kind.NULL:
        return pl.lit(None)
    payload = bind(lambda boxed: pl.when(holds(boxed, type_.kind)).then(boxed), boxed).str.slice(1)
    match type_.kind:
        case Kind.BOOL:
            return payload == "true"
        case Kind.DECIMAL if type_.scale is None:
            return parse_digits(payload)
        case Kind.DATE:
            return payload.str.to_date("%Y-%m-%d")
        case Kind.DATETIME:
            return payload.str.to_datetime(_DATETIME_FORMAT, time_unit="us")
        case Kind.ARRAY:
            return _items(payload).list.eval(_unescaped_box(pl.element()))
        case Kind.MAP:
            entry = (
                pl.element()
                .str.split_exact(KEY_END, 1)
                .struct.with_fields(key=unescaped(pl.field("field_0")), value=_unescaped_box(pl.field("field_1")))
            )
            return _items(payload).list.eval(entry.struct.drop(["field_0", "field_1"]))
        case _:
            return payload.cast(type_.dtype, strict=False)


def entry_of(boxed: pl.Expr, key: pl.Expr) -> pl.Expr:
    """The box under that key, where `boxed` holds a map that has it."""
    rest = boxed.str.splitn(label_of(key), 2).struct.field("field_1")
    return bind(_unescaped_box, pl.when(holds(boxed, Kind.MAP), key.is_not_null()).then(up_to(rest, ITEM)))


def label_of(key: pl.Expr) -> pl.Expr:
    """What stands before an entry's value. Those of inner maps are escaped, so they never look the same."""
    return ITEM + escaped(key) + KEY_END


def up_to(text: pl.Expr, mark: pl.Expr | str) -> pl.Expr:
    return text.str.splitn(mark, 2).struct.field("field_0")


def kind_of(boxed: pl.Expr) -> pl.Expr:
    """The name of the kind of value in each box."""
    names = {tag: kind.value for kind, tag in TAGS.items()}
    return boxed.str.head(1).replace_strict(names, default=Kind.NULL.value, return_dtype=pl.String)


def holds(boxed: pl.Expr, *kinds: Kind) -> pl.Expr:
    """Whether the box holds one of these kinds. Never null."""
    tags = [TAGS[kind] for kind in kinds if kind is not Kind.NULL]
    tagged = boxed.str.starts_with(tags[0]) if len(tags) == 1 else boxed.str.head(1).is_in(tags)
    return tagged.fill_null(Kind.NULL in kinds)


def _items(payload: pl.Expr) -> pl.Expr:
    return payload.str.split(ITEM).list.slice(1)


def escaped(item: pl.Expr) -> pl.Expr:
    return item.str.replace_all(MARKER, ESCAPED_MARKER, literal=True).fill_null("")


def unescaped(item: pl.Expr) -> pl.Expr:
    return item.str.replace_all(ESCAPED_MARKER, MARKER, literal=True)


def _unescaped_box(item: pl.Expr) -> pl.Expr:
    return pl.when(item != "").then(unescaped(item))
