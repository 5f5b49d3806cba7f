"""`+ - * / %` and negation."""

import math
import operator
from collections.abc import Callable
from functools import partial
from itertools import product

import polars as pl

from holdback.cxl.lowering.builder import Builder
from holdback.cxl.lowering.dispatch import dispatch
from holdback.cxl.lowering.limits import concatenated
from holdback.cxl.lowering.unifying import beside_decimals, unified
from holdback.cxl.lowering.value import FLOAT_REMEDY, Value, constant, null
from holdback.values import FLOAT, INT, NUMBERS, STRING, Kind, decimals
from holdback.values.types import MIN_INT

NUMBER_PAIRS = list(product(NUMBERS, NUMBERS))

_PLAIN: dict[str, Callable[[pl.Expr, pl.Expr], pl.Expr]] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_DECIMAL = {
    "+": decimals.add,
    "-": decimals.subtract,
    "*": decimals.multiply,
    "/": decimals.divide,
    "%": decimals.remainder,
}


def calculate(build: Builder, symbol: str, left: Value, right: Value) -> Value:
    type_ = unified([left, right], f"`{symbol}`")
    cases = [*NUMBER_PAIRS, (Kind.STRING, Kind.STRING)] if symbol == "+" else NUMBER_PAIRS
    lower = partial(_calculate, build, symbol)
    return dispatch(build, [left, right], cases, lower, type_, f"`{symbol}` is always null")


def negate(build: Builder, operand: Value) -> Value:
    if operand.literal is not None and operand.kind in NUMBERS:
        return constant(-operand.literal if operand.type == INT else operand.literal.copy_negate())

    def negated(number: Value) -> Value:
        if number.literal is not None:
            return negate(build, number)
        if number.kind is Kind.DECIMAL:
            return decimal_result(build, decimals.negate(number.operand))
        if number.type == INT:
            build.fail(number.expr == MIN_INT, "-(", number, ") is too large for an int")
        return Value(-number.expr, number.type)

    return dispatch(build, [operand], [[kind] for kind in NUMBERS], negated, operand.type, "`-` is always null")


def decimal_result(build: Builder, result: decimals.Result, *what: str | Value) -> Value:
    """The result of a decimal operation, whose overflow fails the row. `what` spells it out, with every operand."""
    value = build.stored(Value(result.value, result.type))
    if not result.overflow.meta.is_literal():
        lost = decimals.overflowed(value.expr, *(part.operand for part in what if isinstance(part, Value)))
        build.fail(lost, *what, " is too large for a decimal, which holds 20 digits before the point")
    return value


def divide_floats(build: Builder, a: pl.Expr, b: pl.Expr) -> pl.Expr:
    # In an expression, Polars divides by a constant by multiplying with its reciprocal, which changes the last bit.
    return build.apply(operator.truediv, a, b, cheap=True)


def _calculate(build: Builder, symbol: str, left: Value, right: Value) -> Value:
    left, right = beside_decimals([left, right])
    kinds = {left.kind, right.kind}
    if Kind.STRING in kinds:
        return Value(concatenated(build, left.expr, right.expr), STRING)
    if kinds == {Kind.FLOAT, Kind.DECIMAL}:
        # These two have no common type. Out of an Any, only the data tells that they meet.
        both = left.expr.is_not_null() & right.expr.is_not_null()
        why = f" mixes a float and a decimal: {FLOAT_REMEDY}"
        build.fail(both, left, f" {symbol} ", right, why, blame=left if left.type == FLOAT else right)
        return null()
    if symbol == "/" or (symbol == "%" and (Kind.FLOAT not in kinds or build.lenient or right.type == INT)):
        right = _nonzero(build, symbol, left, right)
    if Kind.DECIMAL in kinds:
        return decimal_result(build, _DECIMAL[symbol](left.operand, right.operand), left, f" {symbol} ", right)
    if Kind.FLOAT in kinds:
        return Value(_floats(build, symbol, left, right), FLOAT)
    return Value(_ints(build, symbol, left, right), INT)


def _is_nonzero_literal(number: Value) -> bool:
    return number.literal is not None and float(number.literal) != 0


def _nonzero(build: Builder, symbol: str, left: Value, right: Value) -> Value:
    """The divisor, with null for zero."""
    if _is_nonzero_literal(right):
        return right
    zero = build.column(decimals.is_zero(right.operand) if right.kind is Kind.DECIMAL else right.expr.eq_missing(0))
    if not build.lenient:
        build.fail(zero & left.expr.is_not_null(), "division by zero: ", left, f" {symbol} ", right, blame=right)
    return build.stored(Value(pl.when(~zero).then(right.expr), right.type))


def _ints(build: Builder, symbol: str, left: Value, right: Value) -> pl.Expr:
    a, b = left.expr, right.expr
    if symbol == "%":
        return a - a.truncdiv(b) * b
    if symbol == "/":
        result, overflow = a.truncdiv(b), (a == MIN_INT) & (b == -1)
        if right.literal not in (None, -1):
            return result
    else:
        # Polars wraps, so the test is made where there is room.
        result = build.column(_PLAIN[symbol](a, b))
        overflow = _PLAIN[symbol](a.cast(pl.Int128), b.cast(pl.Int128)) != result
    build.fail(overflow, left, f" {symbol} ", right, " is too large for an int")
    return result


def _floats(build: Builder, symbol: str, left: Value, right: Value) -> pl.Expr:
    a, b = left.as_type(FLOAT), right.as_type(FLOAT)
    if symbol == "/":
        return divide_floats(build, a, b)
    if symbol == "%":
        return build.apply(_fmod, a, b)
    if symbol == "*" or _is_nonzero_literal(left) or _is_nonzero_literal(right):
        return _PLAIN[symbol](a, b)
    # In an expression, Polars skips a zero that is the same on every row, so that `0 - x` would be -0 for 0.
    return build.apply(operator.add if symbol == "+" else operator.sub, a, b, cheap=True)


def _fmod(a: pl.Series, b: pl.Series) -> pl.Series:
    """Polars has no exact remainder of floats, and long division on columns is slower than C's, value by value."""
    # C gives NaN for these operands, where Python raises.
    x, y = a.replace([math.inf, -math.inf], math.nan), b.replace(0.0, math.nan)
    rests = map(math.fmod, x.fill_null(0).to_list(), y.fill_null(1).to_list(), strict=True)
    return pl.Series(list(rests), dtype=a.dtype).set(a.is_null() | b.is_null(), None)
