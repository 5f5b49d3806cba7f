"""Dates and times. A `moment` is a Date or a DateTime."""

import re
from functools import partial

import polars as pl

from holdback.cxl.builtins.settings import with_settings
from holdback.cxl.builtins.table import builtin
from holdback.cxl.lowering.builder import Builder
from holdback.cxl.lowering.value import Value
from holdback.cxl.syntax.source import mismatch, quoted
from holdback.values import DATETIME, STRING, date_formats

_AT = '"2031-02-03T04:05:06".to_datetime()'
_YEARS = 10_000  # a step this long leaves the calendar from anywhere in it


@builtin("moment.year() -> int", "#2031-02-03#.year()", "2031")
def year(build: Builder, moment: Value) -> pl.Expr:
    """The year."""
    return moment.expr.dt.year().cast(pl.Int64)


@builtin("moment.month() -> int", "#2031-02-03#.month()", "2")
def month(build: Builder, moment: Value) -> pl.Expr:
    """The month, from 1 to 12."""
    return moment.expr.dt.month().cast(pl.Int64)


@builtin("moment.day() -> int", "#2031-02-03#.day()", "3")
def day(build: Builder, moment: Value) -> pl.Expr:
    """The day of the month."""
    return moment.expr.dt.day().cast(pl.Int64)


@builtin("moment.hour() -> int", f"{_AT}.hour()", "4")
def hour(build: Builder, moment: Value) -> pl.Expr:
    """The hour, from 0 to 23. Null for a Date."""
    return moment.only(DATETIME).dt.hour().cast(pl.Int64)


@builtin("moment.minute() -> int", f"{_AT}.minute()", "5")
def minute(build: Builder, moment: Value) -> pl.Expr:
    """The minute. Null for a Date."""
    return moment.only(DATETIME).dt.minute().cast(pl.Int64)


@builtin("moment.second() -> int", f"{_AT}.second()", "6")
def second(build: Builder, moment: Value) -> pl.Expr:
    """The second. Null for a Date."""
    return moment.only(DATETIME).dt.second().cast(pl.Int64)


@builtin("moment.add_days(n: int) -> moment", "#2031-02-28#.add_days(1)", "2031-03-01")
def add_days(build: Builder, moment: Value, count: Value) -> pl.Expr:
    """`n` days later. A null `n` is 0, and the result is null outside the years 1 to 9999."""
    later = moment.expr + pl.duration(days=_bounded(count, _YEARS * 366), time_unit="us")
    return date_formats.in_range(build.column(later))


@builtin("moment.add_months(n: int) -> moment", "#2031-01-31#.add_months(1)", "2031-02-28")
def add_months(build: Builder, moment: Value, count: Value) -> pl.Expr:
    """As `add_days`, in months. A day that the month lacks becomes its last."""
    return _months_later(build, moment, _bounded(count, _YEARS * 12))


@builtin("moment.add_years(n: int) -> moment", "#2028-02-29#.add_years(1)", "2029-02-28")
def add_years(build: Builder, moment: Value, count: Value) -> pl.Expr:
    """As `add_months`, in years."""
    return _months_later(build, moment, _bounded(count, _YEARS) * 12)


@builtin("moment.diff_days(other: moment) -> int", "#2031-03-01#.diff_days(#2031-02-01#)", "28")
def diff_days(build: Builder, moment: Value, other: Value) -> pl.Expr:
    """The calendar days since `other`. Times of day play no part."""
    return moment.expr.cast(pl.Date).cast(pl.Int64) - other.expr.cast(pl.Int64)


@builtin("moment.diff_months(other: moment) -> int", "#2031-03-14#.diff_months(#2031-01-15#)", "1")
def diff_months(build: Builder, moment: Value, other: Value) -> pl.Expr:
    """The full months since `other`; negative if that is later."""
    years, months, days = (part(build, moment) - part(build, other) for part in (year, month, day))
    months = build.column(years * 12 + months)
    unfinished = days * months < 0
    return months - months.sign() * unfinished.cast(pl.Int64)


@builtin("moment.diff_years(other: moment) -> int", "#2031-03-14#.diff_years(#2001-03-15#)", "29")
def diff_years(build: Builder, moment: Value, other: Value) -> pl.Expr:
    """The full years since `other`; negative if that is later."""
    return diff_months(build, moment, other).truncdiv(12)


@builtin("moment.format_date(format: string) -> string", '#2031-02-03#.format_date("%-d %B %Y")', "3 February 2031")
def format_date(build: Builder, moment: Value, format_: Value) -> pl.Expr:
    """The text by a `strftime` format. Fails on an unknown specifier, or one for the time of a Date."""
    write = partial(date_formats.write, moment.type)
    fault = f" is not a valid format for a {moment.type}"
    return with_settings(build, write, moment, [checked_format(format_)], STRING, fault)


def checked_format(format_: Value) -> Value:
    """Refuses a pattern of the kind that spreadsheets use, which would be taken for plain text."""
    if format_.literal and "%" not in format_.literal and re.search(r"(?i)\b(yy|mm|dd|hh)", format_.literal):
        remedy = 'write it for `strftime`, as in "%Y-%m" or "%d/%m/%Y %H:%M:%S"'
        raise mismatch(f"{quoted(format_.literal)} has no `%`, so it stands for these very letters, not a date", remedy)
    return format_


def _bounded(count: Value, most: int) -> pl.Expr:
    return count.expr.fill_null(0).clip(-most, most)


def _months_later(build: Builder, moment: Value, months: pl.Expr) -> pl.Expr:
    return date_formats.in_range(build.column(moment.expr.dt.offset_by(months.cast(pl.String) + "mo")))
