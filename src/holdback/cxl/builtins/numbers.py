"""Numbers: Int, Float and Decimal. The result has the receiver's type unless it says otherwise."""

import polars as pl

from holdback.cxl.builtins.table import builtin
from holdback.cxl.lowering.arithmetic import decimal_result, divide_floats
from holdback.cxl.lowering.builder import Builder
from holdback.cxl.lowering.comparison import order
from holdback.cxl.lowering.unifying import choose, unified
from holdback.cxl.lowering.value import Value
from holdback.cxl.syntax.source import mismatch
from holdback.values import ANY, FLOAT, INT, NUMBERS, Kind, decimals
from holdback.values.types import MIN_INT

_POWERS_OF_TEN = range(-330, 310)  # past these a Float is 0 or infinite


@builtin("number.abs() -> number", "(-2.5).abs()", "2.5")
def absolute(build: Builder, number: Value) -> pl.Expr | Value:
    """The size, without the sign. Fails for the least Int."""
    if number.kind is Kind.DECIMAL:
        return decimal_result(build, decimals.absolute(number.operand))
    if number.type == INT:
        build.fail(number.expr == MIN_INT, "the size of ", number, " is too large for an int")
    return number.expr.abs()


@builtin("number.ceil() -> number", "2.1.ceil()", "3")
def ceil(build: Builder, number: Value) -> Value:
    """Rounds up. A Float becomes an Int, or fails if it cannot."""
    if number.kind is Kind.DECIMAL:
        return decimal_result(build, decimals.ceil(number.operand), number, " rounded up")
    return _whole(build, number, number.expr.ceil())


@builtin("number.floor() -> number", "2.9.floor()", "2")
def floor(build: Builder, number: Value) -> Value:
    """Rounds down. A Float becomes an Int, or fails if it cannot."""
    if number.kind is Kind.DECIMAL:
        return decimal_result(build, decimals.floor(number.operand), number, " rounded down")
    return _whole(build, number, number.expr.floor())


@builtin(
    "number.round_to(digits: int) -> number", '"2.345".to_decimal().round_to(2)', "2.34", doc="The same as `round`."
)
@builtin("number.round(digits?: int) -> number", "2.5.round()", "3")
def round_to(build: Builder, number: Value, digits: Value) -> pl.Expr | Value:
    """Rounds to `digits` places, by default 0. Halves go away from zero for a Float, and to even for a Decimal."""
    fixed = (digits.literal or 0) if digits.is_fixed else None
    if number.kind is Kind.DECIMAL:
        rounded = decimals.round_to(number.operand, digits.expr if fixed is None else fixed)
        return decimal_result(build, rounded, number, " rounded")
    if number.type == INT:
        return number.expr
    if fixed == 0:
        return number.expr.round(0, "half_away_from_zero")
    powers = {exponent: float(f"1e{exponent}") for exponent in _POWERS_OF_TEN}
    factor = build.column(digits.expr.fill_null(0).clip(min(powers), max(powers)).replace_strict(powers))
    return divide_floats(build, (number.expr * factor).round(0, "half_away_from_zero"), factor)


@builtin("any.min(other: number) -> number", "3.min(2.5)", "2.5")
def smaller(build: Builder, number: Value, other: Value) -> Value:
    """The smaller of two numbers, in their common type."""
    return _picked(build, "min", number, [other], [order(build, "<", number, other).not_().fill_null(True)])


@builtin("any.max(other: number) -> number", "3.max(2)", "3")
def larger(build: Builder, number: Value, other: Value) -> Value:
    """The larger of two numbers, in their common type."""
    return _picked(build, "max", number, [other], [order(build, ">", number, other).not_().fill_null(True)])


@builtin("any.clamp(low: number, high: number) -> number", "12.clamp(0, 10)", "10")
def clamp(build: Builder, number: Value, low: Value, high: Value) -> Value:
    """The nearest number between the bounds, in their common type. A null bound is no bound."""
    beyond = [order(build, "<", number, low), order(build, ">", number, high)]
    return _picked(build, "clamp", number, [low, high], beyond)


def _picked(build: Builder, name: str, number: Value, others: list[Value], conditions: list[pl.Expr]) -> Value:
    if number.kind not in (*NUMBERS, Kind.ANY, Kind.NULL):
        raise mismatch(f"`{name}` cannot be called on a value of type {number.type}", "it takes numbers only")
    unified([number, *others], f"`{name}`")
    picked = choose(conditions, [*others, number])
    usable = [other.holds(*NUMBERS, Kind.NULL) for other in others if other.type == ANY]
    return picked.where(number.holds(*NUMBERS), *usable)


def _whole(build: Builder, number: Value, rounded: pl.Expr) -> Value:
    if number.type != FLOAT:
        return Value(number.expr, INT)
    whole = build.column(rounded.cast(pl.Int64, strict=False))
    build.fail(whole.is_null() & number.expr.is_not_null(), number, " cannot be rounded to an int")
    return Value(whole, INT)
