"""The pattern that a column's dates are written in."""

import re
from contextlib import suppress
from datetime import datetime

import polars as pl

from holdback.formats import Column
from holdback.formats.input.reader import Dialect
from holdback.formats.input.typing.column import ColumnTyper
from holdback.report.starting.sample import Proposal

_DAYS = [
    *(mark.join(("%Y", "%m", "%d")) for mark in "-/."),
    *(mark.join(("%d", "%m", year)) for year in ("%Y", "%y") for mark in "./-"),
    *(mark.join(("%m", "%d", year)) for year in ("%Y", "%y") for mark in "/-"),
    *("%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
]
_TIMES = ["", " %H:%M:%S", "T%H:%M:%S", " %H:%M", "T%H:%M", " %I:%M:%S %p", " %I:%M %p"]
_DATE_NAME = re.compile("date|datum|day", re.IGNORECASE)
_VERSION = re.compile(r"[0-9]\.[0-9]+\.[0-9]{1,2}|[0-9]+\.[0-9]\.[0-9]{1,2}")  # looks like a day with a short year


def date_type(name: str, values: list[str]) -> Proposal | None:
    if _VERSION.fullmatch(values[0]):
        return None
    days = [*_DAYS, "%Y%m%d"] if _DATE_NAME.search(name) else _DAYS
    readings = {}
    for day in days:
        for time in _TIMES:
            type_ = "date_time" if time else "date"
            with suppress(ValueError):
                datetime.strptime(values[0], day + time)  # a quick way to rule most out
                if (read := _read(values, type_, day + time)) is not None:
                    readings[day + time] = type_, read
    if not readings:
        fitting = (
            type_ for type_ in ("date", "date_time") if re.search("[0-9]{4}", values[0]) and _fits(values, type_)
        )
        return next(map(Proposal, fitting), None)
    (pattern, (type_, read)), *others = readings.items()
    if rival := next((other for other, (_, its) in others if not its.equals(read)), None):
        return Proposal("string", note=f'day or month first? Use type: {type_}, with format: "{pattern}" or "{rival}"')
    return Proposal(type_, {"format": pattern})


def _fits(values: list[str], type_: str) -> bool:
    """In any of the forms that need no pattern."""
    return re.search(r"[-/. ]", values[0]) is not None and _read(values, type_, None) is not None


def _read(values: list[str], type_: str, pattern: str | None) -> pl.Series | None:
    """As a run would."""
    typer = ColumnTyper(Column("value", type_, format=pattern), Dialect(), ())
    read, bad = typer.typed(pl.Series("value", values))
    return read if bad is None else None
