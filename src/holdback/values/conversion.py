"""The common type of two types, and values as another type or as text."""

import polars as pl

from holdback.values import decimals
from holdback.values.binding import bind
from holdback.values.boxes import ENTRY_VALUE, KEY, TAGS, box, holds, scalar_text
from holdback.values.objects import split_elements, split_entries
from holdback.values.types import ANY, DECIMAL, FLOAT, NULL, Kind, Type
from holdback.values.units import fixed_scale


def unify(a: Type, b: Type) -> Type | None:
    """The type that holds the values of both, if there is one."""
    if b in (a, NULL):
        return a
    if a == NULL:
        return b
    kinds = {a.kind, b.kind}
    if Kind.ANY in kinds:
        return ANY
    if kinds == {Kind.INT, Kind.FLOAT}:
        return FLOAT
    if kinds <= {Kind.INT, Kind.DECIMAL}:
        return Type(Kind.DECIMAL, 0) if fixed_scale(a) == fixed_scale(b) else DECIMAL
    return None


def convert(value: pl.Expr, source: Type, target: Type) -> pl.Expr:
    """`value` as a type that its own unifies into. A Float becomes the decimal that its text spells."""
    if source == target:
        return value
    match source.kind, target.kind:
        case _, Kind.ANY:
            return box(value, source)
        case (Kind.NULL, _) | (Kind.INT, Kind.FLOAT):
            return value.cast(target.dtype)
        case Kind.FLOAT, Kind.DECIMAL:
            return convert(decimals.from_float(value), DECIMAL, target)
        case Kind.INT | Kind.DECIMAL, Kind.DECIMAL:
            if target.scale is None:
                return decimals.with_own_scale((value, source))
            return decimals.rescale((value, source), target.scale).value
    raise TypeError(f"{source} does not convert to {target}")


def text(value: pl.Expr, type_: Type) -> pl.Expr:
    """What `to_string()` gives. Null stays null."""
    match type_.kind:
        case Kind.ANY:
            return bind(_boxed_text, value)
        case Kind.ARRAY:
            return "[" + value.list.eval(_boxed_text(pl.element()).fill_null("")).list.join(", ") + "]"
        case Kind.MAP:
            entry = KEY + ": " + _boxed_text(ENTRY_VALUE).fill_null("")
            return "{" + value.list.eval(entry).list.join(", ") + "}"
        case _:
            return scalar_text(value, type_)


def _boxed_text(boxed: pl.Expr) -> pl.Expr:
    # An expression cannot recurse to a depth that only the data knows, so boxed arrays and maps go through Python.
    nested = pl.when(holds(boxed, Kind.ARRAY, Kind.MAP)).then(boxed)
    return pl.coalesce(nested.map_batches(_nested_texts, pl.String, is_elementwise=True), boxed.str.slice(1))


def _nested_texts(boxes: pl.Series) -> pl.Series:
    if boxes.null_count() == len(boxes):
        return boxes
    return pl.Series([boxed and _text_of(boxed) for boxed in boxes.to_list()], dtype=pl.String)


def _text_of(boxed: str) -> str:
    tag, payload = boxed[:1], boxed[1:]
    if tag == TAGS[Kind.ARRAY]:
        return "[" + ", ".join(map(_text_of, split_elements(payload))) + "]"
    if tag == TAGS[Kind.MAP]:
        return "{" + ", ".join(f"{key}: {_text_of(value)}" for key, value in split_entries(payload)) + "}"
    return payload
