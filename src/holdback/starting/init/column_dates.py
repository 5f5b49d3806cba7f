"""The pattern that a column's dates are written in."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

import polars as pl

from holdback.formats import Column
from holdback.formats.input.reader import Dialect
from holdback.formats.input.typing.column import ColumnTyper
from holdback.starting.init.sample import Proposal

_DAYS = [
    *(mark.join(("%Y", "%m", "%d")) for mark in "-/."),
    *(mark.join(("%d", "%m", year)) for year in ("%Y", "%y") for mark in "./-"),
    *(mark.join(("%m", "%d", year)) for year in ("%Y", "%y") for mark in "/-"),
    *("%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
]
_TIMES = ["", " %H:%M:%S", "T%H:%M:%S", " %H:%M", "T%H:%M", " %I:%M:%S %p", " %I:%M %p"]
_PROBES = 3  # values whose patterns are tried on the rest, as the first may be the odd one
_DATE_NAME = re.compile("date|datum|day", re.IGNORECASE)
_VERSION = re.compile(r"[0-9]\.[0-9]+\.[0-9]{1,2}|[0-9]+\.[0-9]\.[0-9]{1,2}")  # looks like a day with a short year


def date_type(name: str, values: list[str]) -> Proposal | None:
    if _VERSION.fullmatch(values[0]):
        return None
    readings = {}
    for type_, pattern in _patterns(name, values[0]):
        if not (read := _read(values, type_, pattern)).has_nulls():
            readings[pattern] = type_, read
    if not readings:
        fitting = (
            type_ for type_ in ("date", "date_time") if re.search("[0-9]{4}", values[0]) and _fits(values, type_)
        )
        return next(map(Proposal, fitting), None)
    (pattern, (type_, read)), *others = readings.items()
    if rival := next((other for other, (_, its) in others if not its.equals(read)), None):
        return Proposal("string", note=f'day or month first? Use type: {type_}, with format: "{pattern}" or "{rival}"')
    return Proposal(type_, {"format": pattern})


def dates_among(name: str, values: list[str]) -> list[bool]:
    """Which values the best way of reading dates takes. If several ways are as good, those that all of them take."""
    probes = [value for value in dict.fromkeys(values) if re.search("[0-9]{2}", value)][:_PROBES]
    ways: set[tuple[str, str | None]] = {way for probe in probes for way in _patterns(name, probe)}
    ways |= {(type_, None) for type_ in ("date", "date_time") if any(re.search("[0-9]{4}", one) for one in probes)}
    takes = [_read(values, *way).is_not_null().to_list() for way in ways]
    most = max(map(sum, takes), default=0)
    return list(map(all, zip(*(one for one in takes if sum(one) == most), strict=True))) or [False] * len(values)


def _patterns(name: str, value: str) -> Iterator[tuple[str, str]]:
    """The types and patterns that this one value fits: a quick way to rule most out."""
    for day in [*_DAYS, "%Y%m%d"] if _DATE_NAME.search(name) else _DAYS:
        for time in _TIMES:
            with suppress(ValueError):
                datetime.strptime(value, day + time)
                yield "date_time" if time else "date", day + time


def _fits(values: list[str], type_: str) -> bool:
    """In any of the forms that need no pattern."""
    return re.search(r"[-/. ]", values[0]) is not None and not _read(values, type_, None).has_nulls()


def _read(values: list[str], type_: str, pattern: str | None) -> pl.Series:
    """As a run would, with null for what does not fit."""
    typer = ColumnTyper(Column("value", type_, format=pattern), Dialect(), ())
    return typer.typed(pl.Series("value", values))[0]
