"""`== != < <= > >=`."""

import operator
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

import polars as pl

from holdback.cxl.lowering.arithmetic import NUMBER_PAIRS
from holdback.cxl.lowering.builder import Builder
from holdback.cxl.lowering.dispatch import dispatch
from holdback.cxl.lowering.unifying import beside_decimals, unified
from holdback.cxl.lowering.value import FLOAT_REMEDY, Value, null
from holdback.values import BOOL, CONTAINERS, DATES, FLOAT, NULL, NUMBERS, Kind, decimals, unbox_value

_ORDERED = (Kind.STRING, *DATES)
_OPERATORS: dict[str, Callable[[pl.Expr, pl.Expr], pl.Expr]] = {
    "==": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def compare(build: Builder, symbol: str, left: Value, right: Value) -> Value:
    unified([left, right], f"`{symbol}`")
    if symbol in ("==", "!="):
        same = equal(build, left, right)
        return Value(same if symbol == "==" else ~same, BOOL)
    ordered = order(build, symbol, left, right)
    return Value(ordered.fill_null(False) if build.lenient else ordered, BOOL)


def equal(build: Builder, left: Value, right: Value) -> pl.Expr:
    """Never null. Types that do not unify are unequal."""
    both_null = left.expr.is_null() & right.expr.is_null()
    if NULL in (left.type, right.type):
        return both_null
    if left.type == right.type and left.kind in (Kind.BOOL, Kind.INT, *_ORDERED):
        return left.expr.eq_missing(right.expr)
    return _dispatch(build, "==", left, right, (*_ORDERED, Kind.BOOL, *CONTAINERS)).fill_null(both_null)


def order(build: Builder, symbol: str, left: Value, right: Value) -> pl.Expr:
    ordered = _dispatch(build, symbol, left, right, _ORDERED)
    if left.kind in (*NUMBERS, *_ORDERED) and right.kind is not Kind.ANY:
        return ordered
    return pl.when(left.expr.is_not_null() & right.expr.is_not_null()).then(ordered.fill_null(False))


def _dispatch(build: Builder, symbol: str, left: Value, right: Value, others: tuple[Kind, ...]) -> pl.Expr:
    cases = NUMBER_PAIRS + [(kind, kind) for kind in others]
    lower = partial(_compare, build, symbol)
    return dispatch(build, [left, right], cases, lower, BOOL, f"`{symbol}` is never true").expr


def _compare(build: Builder, symbol: str, left: Value, right: Value) -> Value:
    left, right = beside_decimals([left, right])
    kinds, test = {left.kind, right.kind}, _OPERATORS[symbol]
    if kinds == {Kind.FLOAT, Kind.DECIMAL}:
        message = "a float meets a decimal here, and counts as neither equal to it, smaller nor larger"
        build.warn(message, FLOAT_REMEDY, where=left.expr.is_not_null() & right.expr.is_not_null())
        return null(BOOL)
    if Kind.DECIMAL in kinds:
        return Value(test(*decimals.aligned(left.operand, right.operand)), BOOL)
    if Kind.FLOAT in kinds:
        # To Polars NaN equals itself and is the greatest Float.
        a, b = left.as_type(FLOAT), right.as_type(FLOAT)
        holds = test(a, b) & a.is_not_nan() & b.is_not_nan()
        return Value(pl.when(a.is_not_null() & b.is_not_null()).then(holds), BOOL)
    if left.kind in CONTAINERS:
        alike = build.column(left.expr.list.len() == right.expr.list.len())
        same = build.apply(_same_contents, pl.when(alike).then(left.boxed()), right.boxed())
        return Value(pl.when(alike).then(same).otherwise(alike), BOOL)
    return Value(test(left.expr, right.expr), BOOL)


def _same_contents(left: pl.Series, right: pl.Series) -> pl.Series:
    # Only boxes that may spell one value in two ways, or hold a NaN, need to be opened.
    same = left == right
    respelled = left.str.contains(r"\x1f1*(2|0[fd])") | right.str.contains(r"\x1f1*0[fd]")
    rows = (respelled & (~same | left.str.contains("fNaN", literal=True)) & same.is_not_null()).arg_true()
    pairs = zip(left.gather(rows), right.gather(rows), strict=True)
    return same.scatter(rows, pl.Series([_same(unbox_value(a), unbox_value(b)) for a, b in pairs], dtype=pl.Boolean))


def _same(a: Any, b: Any) -> bool:
    types = {type(a), type(b)}
    if types == {list}:
        return len(a) == len(b) and all(map(_same, a, b, strict=True))
    if types == {dict}:
        return a.keys() == b.keys() and all(_same(a[key], b[key]) for key in a)
    if types == {int, float}:
        return float(a) == float(b)
    return (len(types) == 1 or types == {int, Decimal}) and bool(a == b)
