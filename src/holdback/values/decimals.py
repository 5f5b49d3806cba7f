"""Exact decimal arithmetic. An operand is an Int or a Decimal; a scale known beforehand stays known.

Nothing here raises. A result is null where an operand is null, where the divisor is zero and where it overflowed.
"""

import operator
from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from holdback.values.binding import bind
from holdback.values.number_text import from_float as from_float
from holdback.values.number_text import parse as parse
from holdback.values.types import DECIMAL, INT, MAX_SCALE, MAX_WHOLE_DIGITS, Kind, Type
from holdback.values.units import (
    as_decimal,
    checked_decimal,
    divide_half_even,
    fits,
    fixed_scale,
    held_scale,
    needed_scale,
    power_of_ten,
    round_half_even,
    scale_of,
    units_of,
    with_scale,
)

type Operand = tuple[pl.Expr, Type]

# Below this an Int128 product has not wrapped, whatever the error of the Float that estimated it.
_SAFE_PRODUCT = 1.5e38


class Result(NamedTuple):
    value: pl.Expr
    type: Type
    overflow: pl.Expr = pl.lit(False)  # never null


def add(left: Operand, right: Operand) -> Result:
    # A sum that wraps lands outside the range of decimals too.
    return _at_larger_scale(operator.add, left, right)


def subtract(left: Operand, right: Operand) -> Result:
    return _at_larger_scale(operator.sub, left, right)


def remainder(left: Operand, right: Operand) -> Result:
    """Has the sign of the left side."""
    result = _at_larger_scale(lambda a, b: bind(lambda a, b: a - a.truncdiv(b) * b, a, b), left, right)
    return Result(result.value, result.type)


def multiply(left: Operand, right: Operand) -> Result:
    left_scale, right_scale = fixed_scale(left[1]), fixed_scale(right[1])
    if left_scale is not None and right_scale is not None:
        scale = left_scale + right_scale
        if scale <= MAX_SCALE:
            value = bind(lambda a, b: _exact_product((a, left[1]), (b, right[1]), scale), left[0], right[0])
        else:
            value = bind(_rounded_product, units_of(*left, MAX_SCALE), units_of(*right, MAX_SCALE))
        return _result(value, Type(Kind.DECIMAL, min(scale, MAX_SCALE)), left, right)

    def product(a: pl.Expr, b: pl.Expr) -> pl.Expr:
        value = bind(_rounded_product, units_of(a, left[1], MAX_SCALE), units_of(b, right[1], MAX_SCALE))
        return with_scale(value, (scale_of(a, left[1]) + scale_of(b, right[1])).clip(upper_bound=MAX_SCALE))

    return _result(bind(product, left[0], right[0]), DECIMAL, left, right)


def divide(left: Operand, right: Operand) -> Result:
    """Rounds half to even at 18 places, then drops trailing zeros down to the difference of the scales."""

    def quotient(a: pl.Expr, b: pl.Expr) -> pl.Expr:
        value = bind(_quotient, units_of(a, left[1], MAX_SCALE), units_of(b, right[1], MAX_SCALE))
        least_scale = (scale_of(a, left[1]).cast(pl.Int64) - scale_of(b, right[1])).clip(lower_bound=0)
        return bind(
            lambda value, least: with_scale(value, pl.max_horizontal(needed_scale(value.to_physical()), least)),
            value,
            least_scale,
        )

    result = _result(bind(quotient, left[0], right[0]), DECIMAL, left, right)
    return result._replace(overflow=result.overflow & ~is_zero(right))


def negate(operand: Operand) -> Result:
    return _keeping_scale(lambda value: 0 - value, operand)  # Polars has no unary minus for Int128


def absolute(operand: Operand) -> Result:
    return _keeping_scale(pl.Expr.abs, operand)


def floor(operand: Operand) -> Result:
    return _whole(units_of(*operand) // power_of_ten(held_scale(operand[1])), operand)


def ceil(operand: Operand) -> Result:
    return _whole((units_of(*operand) - 1) // power_of_ten(held_scale(operand[1])) + 1, operand)


def rescale(operand: Operand, scale: int) -> Result:
    """Pads, or rounds half to even, to exactly `scale`."""
    dropped = held_scale(operand[1]) - scale
    if dropped <= 0:
        return Result(as_decimal(units_of(*operand, scale), scale), Type(Kind.DECIMAL, scale))
    value = checked_decimal(divide_half_even(units_of(*operand), power_of_ten(dropped)), scale)
    return _result(value, Type(Kind.DECIMAL, scale), operand)


def round_to(operand: Operand, digits: int | pl.Expr) -> Result:
    """Rounds half to even, and never adds digits. Null or negative `digits` count as 0."""
    value, type_ = operand
    if isinstance(digits, int):
        if (scale := fixed_scale(type_)) is not None or digits <= 0:
            return rescale(operand, min(max(digits, 0), scale or 0))
        digits = pl.lit(digits, pl.Int64)

    places = digits.fill_null(0).clip(0, MAX_SCALE)
    step = power_of_ten(MAX_SCALE - places)

    def rounded(value: pl.Expr) -> pl.Expr:
        units = divide_half_even(units_of(value, type_, MAX_SCALE), step) * step
        return with_scale(checked_decimal(units, MAX_SCALE), pl.min_horizontal(scale_of(value, type_), places))

    return _result(bind(rounded, value), DECIMAL, operand)


def to_int(operand: Operand) -> Result:
    """Toward zero."""
    whole = units_of(*operand).truncdiv(power_of_ten(held_scale(operand[1])))
    return _result(whole.cast(pl.Int64, strict=False), INT, operand)


def to_float(operand: Operand) -> pl.Expr:
    return as_decimal(units_of(*operand), held_scale(operand[1])).cast(pl.Float64)


def with_own_scale(operand: Operand) -> pl.Expr:
    """The same values, as the type whose scale varies."""
    if operand[1] == DECIMAL:
        return operand[0]
    return with_scale(rescale(operand, MAX_SCALE).value, scale_of(*operand))


def is_zero(operand: Operand) -> pl.Expr:
    return units_of(*operand).eq_missing(0)


def aligned(left: Operand, right: Operand) -> tuple[pl.Expr, pl.Expr]:
    """Two Int128s that compare as the operands do."""
    scale = max(held_scale(left[1]), held_scale(right[1]))
    return units_of(*left, scale), units_of(*right, scale)


def overflowed(value: pl.Expr, *operands: Operand) -> pl.Expr:
    """For a caller that has stored a result in a column, and need not compute it again. No divisor may be zero."""
    return pl.all_horizontal(value.is_null(), *(expr.is_not_null() for expr, _ in operands))


def _result(value: pl.Expr, type_: Type, *operands: Operand) -> Result:
    return Result(value, type_, overflowed(value, *operands))


def _whole(units: pl.Expr, operand: Operand) -> Result:
    return _result(checked_decimal(units, 0), Type(Kind.DECIMAL, 0), operand)


def _keeping_scale(change: Callable[[pl.Expr], pl.Expr], operand: Operand) -> Result:
    value, type_ = operand
    if (scale := fixed_scale(type_)) is not None:
        return Result(as_decimal(change(units_of(*operand)), scale), Type(Kind.DECIMAL, scale))
    changed = bind(lambda value: with_scale(change(value.struct.field("value")), scale_of(value, type_)), value)
    return Result(changed, type_)


def _at_larger_scale(combine: Callable[[pl.Expr, pl.Expr], pl.Expr], left: Operand, right: Operand) -> Result:
    scale = max(held_scale(left[1]), held_scale(right[1]))

    def combined(a: pl.Expr, b: pl.Expr) -> pl.Expr:
        return checked_decimal(combine(*aligned((a, left[1]), (b, right[1]))), scale)

    if DECIMAL not in (left[1], right[1]):
        return _result(combined(left[0], right[0]), Type(Kind.DECIMAL, scale), left, right)

    def scaled(a: pl.Expr, b: pl.Expr) -> pl.Expr:
        return with_scale(combined(a, b), pl.max_horizontal(scale_of(a, left[1]), scale_of(b, right[1])))

    return _result(bind(scaled, left[0], right[0]), DECIMAL, left, right)


def _exact_product(left: Operand, right: Operand, scale: int) -> pl.Expr:
    def estimate(value: pl.Expr, type_: Type) -> pl.Expr:
        return (value if type_ == INT else units_of(value, type_)).cast(pl.Float64)

    unwrapped = (estimate(*left) * estimate(*right)).abs() < _SAFE_PRODUCT
    product = units_of(*left) * units_of(*right)
    return as_decimal(bind(lambda units, ok: pl.when(ok & fits(units, scale)).then(units), product, unwrapped), scale)


def _rounded_product(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    """Long multiplication of units at the largest scale, by whole and fraction parts so that none wraps."""
    one = power_of_ten(MAX_SCALE)

    def magnitude(a: pl.Expr, b: pl.Expr) -> pl.Expr:
        smallest = (a % one) * (b % one)
        return round_half_even(a * (b // one) + (a // one) * (b % one) + smallest // one, smallest % one, one)

    unwrapped = (a.cast(pl.Float64) * b.cast(pl.Float64)).abs() < _SAFE_PRODUCT * 10**MAX_SCALE
    units = bind(magnitude, a.abs(), b.abs()) * a.sign() * b.sign()
    return checked_decimal(pl.when(unwrapped).then(units), MAX_SCALE)


def _quotient(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    # Polars divides exactly, but raises on a zero divisor and on overflow. This one test masks both.
    divisible = a.abs() // power_of_ten(MAX_WHOLE_DIGITS) < b.abs()
    return as_decimal(a, MAX_SCALE) / as_decimal(pl.when(divisible).then(b), MAX_SCALE)
