"""Conversions. Each `to_` method fails the row where its `try_` twin gives null. Empty text never converts."""

from collections.abc import Callable
from functools import partial

import polars as pl

from holdback.cxl.builtins.dates import checked_format
from holdback.cxl.builtins.settings import with_settings
from holdback.cxl.builtins.table import builtin
from holdback.cxl.lowering.builder import Builder
from holdback.cxl.lowering.value import Value, null
from holdback.cxl.syntax.source import quoted
from holdback.values import BOOL, DATE, DATES, DATETIME, DECIMAL, FLOAT, INT, STRING, Kind, Type, date_formats, decimals

type Convert = Callable[..., Value]

_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
# Conversions that no value can fail.
_CERTAIN = {
    Kind.BOOL: (Kind.INT,),
    Kind.INT: (Kind.BOOL, Kind.FLOAT, Kind.DECIMAL),
    Kind.DECIMAL: (Kind.FLOAT,),
    Kind.DATE: (Kind.DATETIME,),
    Kind.DATETIME: (Kind.DATE,),
}


def conversion(signature: str, text: str, gives: str, *, wanted: str) -> Callable[[Convert], Convert]:
    """Adds `to_x` and `try_x`, from a function that gives null where it cannot convert."""
    name = signature.partition("(")[0]

    def add(convert: Convert) -> Convert:
        def strictly(build: Builder, value: Value, *format_: Value) -> Value:
            result = build.stored(convert(build, value, *format_))
            lost = result.expr.is_null() & value.expr.is_not_null()
            if value.type == STRING:
                how = (" in the format ", format_[0]) if format_ and not format_[0].absent else ()
                build.fail(lost, value, f" is not {wanted}", *how)
            elif result.kind not in (value.kind, *_CERTAIN.get(value.kind, ())):
                build.fail(lost, value, f", of type {value.type}, cannot be converted to {result.type}")
            return result

        builtin(f"value.to_{signature}", f'"{text}".to_{name}()', gives, doc=convert.__doc__ or "")(strictly)
        builtin(f"value.try_{signature}", f'"n/a".try_{name}()', "null", doc=f"As `to_{name}`, or null.")(convert)
        return convert

    return add


@conversion("int() -> int", "+007", "7", wanted="a whole number that fits an int")
def to_int(build: Builder, value: Value) -> Value:
    """From digits with an optional sign, from a number by dropping its fraction, or from a Bool."""
    if value.kind is Kind.DECIMAL:
        return Value(decimals.to_int(value.operand).value, INT)
    if value.kind in (Kind.STRING, Kind.INT, Kind.FLOAT, Kind.BOOL):
        return Value(value.expr.cast(pl.Int64, strict=False), INT)
    return null(INT)


@conversion("float() -> float", "25e-3", "0.025", wanted="a number")
def to_float(build: Builder, value: Value) -> Value:
    """From a number, or from text, which may have an exponent or be `inf` or `nan`."""
    if value.kind is Kind.DECIMAL:
        return Value(decimals.to_float(value.operand), FLOAT)
    if value.kind in (Kind.STRING, Kind.INT, Kind.FLOAT):
        return Value(value.expr.cast(pl.Float64, strict=False), FLOAT)
    return null(FLOAT)


@conversion(
    "decimal() -> decimal",
    "1_000.50",
    "1000.50",
    wanted="a decimal number of at most 20 digits before the point and 18 after it",
)
def to_decimal(build: Builder, value: Value) -> Value:
    """From a number, or from text, whose places it keeps. Text may have an exponent, and `_` after a digit."""
    match value.kind:
        case Kind.STRING:
            return Value(decimals.parse(value.expr, underscores=True), DECIMAL)
        case Kind.FLOAT:
            return Value(decimals.from_float(value.expr), DECIMAL)
        case Kind.INT:
            return Value(value.as_type(whole := Type(Kind.DECIMAL, 0)), whole)
        case Kind.DECIMAL:
            return Value(value.expr, value.type)
    return null(DECIMAL)


@conversion("bool() -> bool", "Yes", "true", wanted="one of true, false, yes, no, 1 and 0")
def to_bool(build: Builder, value: Value) -> Value:
    """From `true`, `yes`, `1`, `false`, `no` or `0` in any case, or from an Int, which is true unless 0."""
    if value.kind is Kind.STRING:
        return Value(value.expr.str.to_lowercase().replace_strict(_TRUTHS, default=None, return_dtype=pl.Boolean), BOOL)
    return Value(value.expr != 0 if value.type == INT else value.only(BOOL), BOOL)


@conversion("date(format?: string) -> date", "2031-2-3", "2031-02-03", wanted="a date")
def to_date(build: Builder, value: Value, format_: Value) -> Value:
    """From text in the `strftime` format, by default `%Y-%m-%d`, or from a DateTime."""
    return _to_moment(build, value, format_, DATE)


@conversion(
    "datetime(format?: string) -> datetime", "2031-02-03T04:05:06", "2031-02-03 04:05:06", wanted="a date and time"
)
def to_datetime(build: Builder, value: Value, format_: Value) -> Value:
    """From text in the `strftime` format, by default `%Y-%m-%dT%H:%M:%S%.f`, or from a Date, at midnight."""
    return _to_moment(build, value, format_, DATETIME)


@builtin("any.to_string() -> string", '[1, "a", {k: 2.0}].to_string()', "[1, a, {k: 2}]")
def to_string(build: Builder, value: Value) -> pl.Expr:
    """The value as text. Never fails."""
    return value.text()


@builtin("any.format(pattern: string) -> string", '2.50.format("")', "2.5")
def formatted(build: Builder, value: Value, pattern: Value) -> pl.Expr:
    """The same as `to_string`, for pipelines from Clinker. A pattern has no effect, and draws a warning."""
    if pattern.literal != "":
        remedy = "write `.to_string()`, after `.round(n)` for a number, or `.format_date(…)` for a date"
        build.warn("the pattern of `format` has no effect", remedy)
    return value.text()


def _to_moment(build: Builder, value: Value, format_: Value, type_: Type) -> Value:
    if value.kind is Kind.STRING:
        if (written := checked_format(format_).literal) is not None and not date_formats.can_read(type_, written):
            time = ", an hour and a minute" if type_ == DATETIME else ""
            remedy = f"it needs a year, a month and a day{time}, and no unknown specifier"
            build.warn(f"no text gives a {type_} by the format {quoted(written)}", remedy)
        return Value(with_settings(build, partial(date_formats.read, type_), value, [format_], type_), type_)
    return Value(value.expr.cast(type_.dtype), type_) if value.kind in DATES else null(type_)
