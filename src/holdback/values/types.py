"""The types of values, and the Polars type that holds each."""

from collections.abc import Mapping
from enum import StrEnum

import polars as pl
from msgspec import Struct

MIN_INT, MAX_INT = -(2**63), 2**63 - 1
MAX_SCALE = 18
MAX_WHOLE_DIGITS = 20


class Kind(StrEnum):
    NULL = "null"
    BOOL = "bool"
    INT = "int"
    FLOAT = "float"
    DECIMAL = "decimal"
    STRING = "string"
    DATE = "date"
    DATETIME = "datetime"
    ARRAY = "array"
    MAP = "map"
    ANY = "any"


NUMBERS = (Kind.INT, Kind.FLOAT, Kind.DECIMAL)
DATES = (Kind.DATE, Kind.DATETIME)
CONTAINERS = (Kind.ARRAY, Kind.MAP)
BOXED = (Kind.ANY, *CONTAINERS)  # the kinds whose columns hold boxes


class Type(Struct, frozen=True):
    kind: Kind
    scale: int | None = None  # of a decimal, where it is known before the data is

    def __str__(self) -> str:
        return self.kind.value

    @property
    def dtype(self) -> pl.DataType:
        return _DTYPES[self.kind] if self.scale is None else pl.Decimal(38, self.scale)


_DTYPES: dict[Kind, pl.DataType] = {
    Kind.NULL: pl.Null(),
    Kind.BOOL: pl.Boolean(),
    Kind.INT: pl.Int64(),
    Kind.FLOAT: pl.Float64(),
    Kind.DECIMAL: pl.Struct({"value": pl.Decimal(38, MAX_SCALE), "scale": pl.UInt8}),
    Kind.STRING: pl.String(),
    Kind.DATE: pl.Date(),
    Kind.DATETIME: pl.Datetime("us"),
    Kind.ARRAY: pl.List(pl.String),  # of boxed values
    Kind.MAP: pl.List(pl.Struct({"key": pl.String, "value": pl.String})),  # the values are boxed
    Kind.ANY: pl.String(),  # a boxed value
}

NULL = Type(Kind.NULL)
BOOL = Type(Kind.BOOL)
INT = Type(Kind.INT)
FLOAT = Type(Kind.FLOAT)
DECIMAL = Type(Kind.DECIMAL)
STRING = Type(Kind.STRING)
DATE = Type(Kind.DATE)
DATETIME = Type(Kind.DATETIME)
ARRAY = Type(Kind.ARRAY)
MAP = Type(Kind.MAP)
ANY = Type(Kind.ANY)

type Columns = Mapping[str, Type]
