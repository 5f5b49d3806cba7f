"""From the types of Polars and Arrow to ours."""

from datetime import date, datetime
from typing import Any

import polars as pl

from holdback.formats.input.header import extras_column
from holdback.values import ANY, ARRAY, BOOL, DATE, DATETIME, FLOAT, INT, MAP, NULL, STRING, Kind, Type, box, text
from holdback.values.types import MAX_SCALE, MAX_WHOLE_DIGITS


def as_value(value: pl.Expr, series: pl.Series) -> tuple[pl.Expr, Type]:
    """The nearest of our types. A value that is out of its range becomes text, so nothing is changed unseen."""
    dtype = series.dtype
    match dtype:
        case pl.Null():
            return value, NULL
        case pl.Boolean():
            return value, BOOL
        case pl.String() | pl.Categorical() | pl.Enum() | pl.Time():
            return value.cast(pl.String), STRING
        case pl.Binary() if _is_text(series):
            return value.cast(pl.String), STRING
        case pl.Duration():
            return value.dt.to_string("iso"), STRING
        case pl.Float64():
            return value, FLOAT
        case _ if dtype.is_float():
            return value.cast(pl.String).cast(pl.Float64), FLOAT  # by its digits, so that 0.1 stays 0.1
        case _ if dtype.is_integer():
            return _within(value, series, INT, -(2**63), 2**63 - 1)
        case pl.Decimal(scale=scale) if scale > MAX_SCALE:
            return value.cast(pl.String).str.strip_chars_end("0").str.strip_suffix("."), STRING
        case pl.Decimal(scale=scale):
            most = 10**MAX_WHOLE_DIGITS * 10**scale - 1
            return _within(value, series, Type(Kind.DECIMAL, scale), -most, most)
        case pl.Date():
            return _within(value, series, DATE, *_physical(date.min, date.max))
        case pl.Datetime(time_zone=zone):
            utc = value.dt.convert_time_zone("UTC").dt.replace_time_zone(None) if zone else value
            return _within(utc, series.dt.cast_time_unit("us"), DATETIME, *_physical(datetime.min, datetime.max))
        case pl.List() | pl.Array():
            item = box(*as_value(pl.element(), series.explode()))
            return (value.arr.to_list() if isinstance(dtype, pl.Array) else value).list.eval(item), ARRAY
        case pl.Map():
            pairs, part = series.map.entries().explode().struct, pl.element().struct.field
            key = text(*as_value(part("key"), pairs.field("key")))
            entry = pl.struct(key=key, value=box(*as_value(part("value"), pairs.field("value"))))
            return value.map.entries().list.eval(entry), MAP
        case pl.Struct(fields=fields) if fields:
            parts = enumerate(series.struct.unnest())
            entries = extras_column({part.name: box(*as_value(value.struct[at], part)) for at, part in parts})
            return pl.when(value.is_not_null()).then(entries), MAP
        case pl.BaseExtension():
            return as_value(value.ext.storage(), series.ext.storage())
    raise TypeError(f"values of type {dtype}, which cannot be read")


def _within(value: pl.Expr, series: pl.Series, type_: Type, least: int, most: int) -> tuple[pl.Expr, Type]:
    """`least` and `most` are in the units in which Polars stores the series."""
    stored: Any = series.to_physical()
    if least <= (stored.min() or 0) and (stored.max() or 0) <= most:
        return value.cast(type_.dtype), type_
    fits = value.cast(series.dtype if type_ != DATETIME else type_.dtype).to_physical().is_between(least, most)
    fitting = box(pl.when(fits).then(value).cast(type_.dtype), type_)
    spelled = pl.format("{} units from 1970", value.to_physical()) if series.dtype.is_temporal() else value
    return pl.coalesce(fitting, box(spelled.cast(pl.String), STRING)), ANY


def _physical(least: date, most: date) -> tuple[int, int]:
    stored = pl.Series([least, most]).to_physical()
    return stored[0], stored[1]


def _is_text(series: pl.Series) -> bool:
    try:
        series.cast(pl.String)
    except pl.exceptions.PolarsError:
        return False
    return True
