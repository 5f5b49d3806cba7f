"""Values as Python objects: None, bool, int, float, Decimal, str, date, datetime, list and dict."""

from collections.abc import Callable, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import polars as pl

from holdback.values.boxes import ESCAPED_MARKER, ITEM, KEY_END, MARKER, TAGS, box, unbox
from holdback.values.series import evaluate
from holdback.values.types import ANY, ARRAY, DECIMAL, MAP, MAX_SCALE, Kind, Type

_BOXED_INSIDE = (ANY, ARRAY, MAP, DECIMAL)


def type_of(value: object) -> Type:
    if isinstance(value, Decimal):
        return Type(Kind.DECIMAL, min(max(-int(value.as_tuple().exponent), 0), MAX_SCALE))
    return Type(_kind_of(value))


def box_value(value: object) -> str | None:
    if value is None:
        return None
    kind = _KINDS.get(type(value)) or _kind_of(value)
    return TAGS[kind] + _PAYLOADS[kind](value)


def unbox_value(boxed: str | None) -> Any:
    return _VALUES[boxed[0]](boxed[1:]) if boxed else None


def split_elements(payload: str) -> list[str]:
    """The boxes in an array's payload; a null is empty."""
    return [item.replace(ESCAPED_MARKER, MARKER) for item in payload.split(ITEM)[1:]]


def split_entries(payload: str) -> list[tuple[str, str]]:
    """The keys and boxes in a map's payload; a null is empty."""
    entries = (item.split(KEY_END) for item in payload.split(ITEM)[1:])
    return [(key.replace(ESCAPED_MARKER, MARKER), boxed.replace(ESCAPED_MARKER, MARKER)) for key, boxed in entries]


def literal(value: Any, type_: Type) -> pl.Expr:
    if value is None:
        return pl.lit(None).cast(type_.dtype)
    value = _widened(value, type_)
    if type_ in _BOXED_INSIDE:
        return unbox(pl.lit(box_value(value), pl.String), type_)
    return pl.lit(value, type_.dtype)


def to_python(series: pl.Series, type_: Type) -> list[Any]:
    if type_ not in _BOXED_INSIDE:
        return series.to_list()
    boxes = series if type_ == ANY else evaluate(series, box(pl.first(), type_))
    return list(map(unbox_value, boxes.to_list()))


def from_python(values: Sequence[Any], type_: Type) -> pl.Series:
    if type_.kind in (Kind.FLOAT, Kind.DECIMAL):
        values = [_widened(value, type_) for value in values]
    if type_ not in _BOXED_INSIDE:
        return pl.Series(values, dtype=type_.dtype)
    boxes = pl.Series(list(map(box_value, values)), dtype=pl.String)
    return boxes if type_ == ANY else evaluate(boxes, unbox(pl.first(), type_)).alias("")


def _widened(value: Any, type_: Type) -> Any:
    if type_.kind is Kind.DECIMAL and isinstance(value, int | float):
        return Decimal(repr(value))
    return float(value) if type_.kind is Kind.FLOAT and value is not None else value


def _kind_of(value: object) -> Kind:
    return next(kind for python_type, kind in _KINDS.items() if isinstance(value, python_type))


def _escaped(item: str | None) -> str:
    return item.replace(MARKER, ESCAPED_MARKER) if item else ""


def _array_payload(elements: list[object]) -> str:
    return "".join([ITEM + _escaped(box_value(element)) for element in elements])


def _map_payload(entries: dict[str, object]) -> str:
    return "".join([f"{ITEM}{_escaped(key)}{KEY_END}{_escaped(box_value(value))}" for key, value in entries.items()])


def _float_payload(value: float) -> str:
    shortest = repr(value)
    return format(Decimal(shortest), "f") if "e" in shortest else shortest.removesuffix(".0").replace("nan", "NaN")


def _datetime_payload(value: datetime) -> str:
    return value.isoformat(" ").removesuffix("000")


# A bool is an int and a datetime is a date, so each stands before its base.
_KINDS: dict[type, Kind] = {
    type(None): Kind.NULL,
    str: Kind.STRING,
    bool: Kind.BOOL,
    int: Kind.INT,
    float: Kind.FLOAT,
    Decimal: Kind.DECIMAL,
    datetime: Kind.DATETIME,
    date: Kind.DATE,
    list: Kind.ARRAY,
    dict: Kind.MAP,
}

_PAYLOADS: dict[Kind, Callable[[Any], str]] = {
    Kind.STRING: str,
    Kind.BOOL: lambda value: "true" if value else "false",
    Kind.INT: str,
    Kind.FLOAT: _float_payload,
    Kind.DECIMAL: lambda value: format(value, "zf"),
    Kind.DATE: date.isoformat,
    Kind.DATETIME: _datetime_payload,
    Kind.ARRAY: _array_payload,
    Kind.MAP: _map_payload,
}

_VALUES: dict[str, Callable[[str], Any]] = {
    TAGS[Kind.STRING]: str,
    TAGS[Kind.BOOL]: lambda payload: payload == "true",
    TAGS[Kind.INT]: int,
    TAGS[Kind.FLOAT]: float,
    TAGS[Kind.DECIMAL]: Decimal,
    TAGS[Kind.DATE]: date.fromisoformat,
    TAGS[Kind.DATETIME]: datetime.fromisoformat,
    TAGS[Kind.ARRAY]: lambda payload: list(map(unbox_value, split_elements(payload))),
    TAGS[Kind.MAP]: lambda payload: {key: unbox_value(boxed) for key, boxed in split_entries(payload)},
}
