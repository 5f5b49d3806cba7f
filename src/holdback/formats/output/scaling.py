"""The one conversion that a Sink's `schema` makes: decimals are rounded or padded to the column's `scale`."""

import polars as pl

from holdback.formats.output.series import anywhere, by_kind, contents, refilled, through
from holdback.values import ANY, DECIMAL, Kind, Type, box, convert
from holdback.values.types import MAX_WHOLE_DIGITS
from holdback.values.units import held_scale

TOO_LARGE = f"rounded to its `scale`, it has more than {MAX_WHOLE_DIGITS} whole digits"


def may_round(type: Type, scale: int) -> bool:
    return type.kind in (Kind.ANY, Kind.ARRAY) or (type.kind is Kind.DECIMAL and held_scale(type) > scale)


def too_large(values: pl.Series, type: Type, scale: int) -> pl.Series:
    held = type if type.kind is Kind.DECIMAL else DECIMAL
    return anywhere(values, type, Kind.DECIMAL, lambda them: them.is_not_null() & scaled(them, held, scale).is_null())


def scaled_type(type: Type, scale: int | None) -> Type:
    return Type(Kind.DECIMAL, scale) if type.kind is Kind.DECIMAL and scale is not None else type


def scaled(values: pl.Series, type: Type, scale: int) -> pl.Series:
    match type.kind:
        case Kind.DECIMAL if type.scale != scale:
            return through(values, convert, type, scaled_type(type, scale))
        case Kind.ANY:
            return by_kind(values, lambda held, kind: through(scaled(held, kind, scale), box, scaled_type(kind, scale)))
        case Kind.ARRAY:
            items = contents(values)
            return refilled(values, scaled(items["value"], ANY, scale), items["row"])
    return values
