"""The pattern that a column's dates are written in."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

import polars as pl

from holdback.formats.input.reader import Dialect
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


class _Way(NamedTuple):
    type: str
    pattern: str | None  # None for the forms that a run reads without one


def date_type(name: str, values: list[str]) -> Proposal | None:
    if _VERSION.fullmatch(values[0]):
        return None
    readings = {way: read for way in _ways(name, values[0]) if not (read := _read(values, way)).has_nulls()}
    if not readings:
        return None
    (best, read), *others = readings.items()
    if best.pattern is None:
        return Proposal(best.type)
    if rival := next((way.pattern for way, its in others if way.pattern and not its.equals(read)), None):
        note = f'day or month first? Use type: {best.type}, with format: "{best.pattern}" or "{rival}"'
        return Proposal("string", note=note)
    return Proposal(best.type, {"format": best.pattern})


def dates_among(name: str, values: list[str]) -> list[bool]:
    """Which values the best way of reading dates takes. If several ways are as good, those that all of them take."""
    probes = [value for value in dict.fromkeys(values) if re.search("[0-9]{2}", value)][:_PROBES]
    ways = {way for probe in probes for way in _ways(name, probe)}
    takes = [_read(values, way).is_not_null().to_list() for way in ways]
    most = max(map(sum, takes), default=0)
    return list(map(all, zip(*(one for one in takes if sum(one) == most), strict=True))) or [False] * len(values)


def _ways(name: str, value: str) -> Iterator[_Way]:
    """Those that this one value may fit, which rules most out quickly. Patterns come first."""
    for day in [*_DAYS, "%Y%m%d"] if _DATE_NAME.search(name) else _DAYS:
        for time in _TIMES:
            with suppress(ValueError):
                datetime.strptime(value, day + time)
                yield _Way("date_time" if time else "date", day + time)
    if re.search("[0-9]{4}", value) and re.search("[-/. ]", value):
        yield from (_Way("date", None), _Way("date_time", None))


def _read(values: list[str], way: _Way) -> pl.Series:
    return Proposal(way.type, {"format": way.pattern}).read(values, Dialect())
