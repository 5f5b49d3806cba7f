"""The one conversion that a Sink's `schema` makes: decimals are rounded or padded to the column's `scale`."""

import polars as pl

from holdback.formats.output.series import by_kind, choose, contents, regroup, through
from holdback.values import ANY, Kind, Type, box, convert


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
            filled = regroup(scaled(items["value"], ANY, scale), items["row"], len(values))
            return choose(filled.is_null(), values, filled)
    return values
