"""Decimals as whole numbers of their last digit: 2.50 is 250 units at scale 2.

Polars' own decimal arithmetic rounds products and raises on overflow. Int128 arithmetic does neither.
"""

import polars as pl

from holdback.values.binding import bind
from holdback.values.types import MAX_SCALE, MAX_WHOLE_DIGITS, Kind, Type


def power_of_ten(exponent: int | pl.Expr) -> pl.Expr:
    if isinstance(exponent, int):
        return pl.lit(10**exponent, pl.Int128)
    return pl.lit(10, pl.Int128).pow(exponent.cast(pl.UInt8))


def fixed_scale(type_: Type) -> int | None:
    """The scale of every value of an Int or Decimal type, if they all have the same."""
    return 0 if type_.kind is Kind.INT else type_.scale


def held_scale(type_: Type) -> int:
    """The scale at which a column holds its values."""
    return MAX_SCALE if (scale := fixed_scale(type_)) is None else scale


def scale_of(value: pl.Expr, type_: Type) -> pl.Expr:
    return value.struct.field("scale") if (scale := fixed_scale(type_)) is None else pl.lit(scale, pl.UInt8)


def units_of(value: pl.Expr, type_: Type, scale: int | None = None) -> pl.Expr:
    """An Int or Decimal as an Int128, at its held scale or at a larger `scale`."""
    if type_.kind is Kind.INT:
        units = value.cast(pl.Int128)
    else:
        units = (value.struct.field("value") if type_.scale is None else value).to_physical()
    padding = 0 if scale is None else scale - held_scale(type_)
    return units * power_of_ten(padding) if padding else units


def fits(units: pl.Expr, scale: int) -> pl.Expr:
    largest = 10 ** (MAX_WHOLE_DIGITS + scale) - 1
    return units.is_between(pl.lit(-largest, pl.Int128), pl.lit(largest, pl.Int128))


def as_decimal(units: pl.Expr, scale: int) -> pl.Expr:
    """For units that are known to fit."""
    return units.reinterpret(dtype=pl.Decimal(38, scale))


def checked_decimal(units: pl.Expr, scale: int) -> pl.Expr:
    """Null where the whole part is too long."""
    return as_decimal(bind(lambda units: pl.when(fits(units, scale)).then(units), units), scale)


def with_scale(value: pl.Expr, scale: pl.Expr) -> pl.Expr:
    """A decimal that carries its own scale, from a value held at the largest."""
    return bind(
        lambda value, scale: pl.when(value.is_not_null()).then(pl.struct(value=value, scale=scale.cast(pl.UInt8))),
        value,
        scale,
    )


def divide_half_even(units: pl.Expr, divisor: pl.Expr) -> pl.Expr:
    """For a positive divisor."""
    return bind(lambda units, divisor: round_half_even(units // divisor, units % divisor, divisor), units, divisor)


def round_half_even(floor: pl.Expr, remainder: pl.Expr, divisor: pl.Expr) -> pl.Expr:
    """`floor + remainder / divisor`, to the nearest whole number."""
    # Adding the floor's last bit tips an exact half over only when the floor is odd.
    return bind(
        lambda floor, remainder, divisor: floor + (remainder + floor % 2 > divisor - remainder).cast(pl.Int128),
        floor,
        remainder,
        divisor,
    )


def needed_scale(units: pl.Expr) -> pl.Expr:
    """The fraction digits left once trailing zeros are dropped, of units at the largest scale."""
    one = power_of_ten(MAX_SCALE)
    return (units % one + one).cast(pl.Int64).cast(pl.String).str.strip_chars_end("0").str.len_bytes() - 1
