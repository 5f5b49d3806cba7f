"""Any value. These see a null receiver too."""

import logging

import polars as pl

from holdback.cxl.builtins.table import builtin
from holdback.cxl.lowering.builder import Builder
from holdback.cxl.lowering.unifying import choose
from holdback.cxl.lowering.value import Value
from holdback.values import ANY, ARRAY, NULL, STRING, Kind, box_value, kind_of


@builtin("any.is_null() -> bool", '"".is_null()', "false")
def is_null(build: Builder, value: Value) -> pl.Expr:
    """Whether it is null."""
    return value.expr.is_null()


@builtin("any.is_empty() -> bool", "[].is_empty()", "true")
def is_empty(build: Builder, value: Value) -> pl.Expr:
    """Whether it is null, empty text or an empty array."""
    if value.type == ANY:
        return value.expr.is_in([box_value(""), box_value([])]).fill_null(True)
    if value.type == ARRAY:
        return (value.expr.list.len() == 0).fill_null(True)
    return (value.expr == "").fill_null(True) if value.type == STRING else value.expr.is_null()


@builtin("any.type_of() -> string", "[1][0].type_of()", "int")
def type_of(build: Builder, value: Value) -> pl.Expr:
    """The name of the type of the value present, or `null`."""
    if value.type == ANY:
        return kind_of(value.expr)
    return pl.when(value.expr.is_null()).then(pl.lit(Kind.NULL.value)).otherwise(pl.lit(value.kind.value))


@builtin("any.catch(other: any) -> same", '"x".try_int().catch(0)', "0")
def catch(build: Builder, value: Value, other: Value) -> Value:
    """`other` in place of null. Unlike `??` it always evaluates `other` and converts nothing. It catches no failure."""
    if other.kind not in (value.kind, NULL.kind):
        return Value(pl.coalesce(value.boxed(), other.boxed()), ANY)
    return choose([value.expr.is_not_null()], [value, other])


@builtin("any.debug(label?: text) -> same", "7.debug()", "7")
def debug(build: Builder, value: Value, label: Value) -> pl.Expr:
    """Logs the value at the level `debug`, and gives it back."""
    shown = [label.text(), value.text().fill_null("null")]
    build.log(logging.DEBUG, pl.concat_str(shown, separator=": ", ignore_nulls=True))
    return value.expr
