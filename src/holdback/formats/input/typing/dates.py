"""Dates and times from text."""

import re
from collections.abc import Callable, Sequence
from datetime import date, datetime

import polars as pl

from holdback.errors import Refused
from holdback.values import DATE, DATETIME, bind, date_formats

type Spelling = Callable[[pl.Expr], pl.Expr]  # text to a value; null if the text is not spelled this way

_TIME = (
    r"^(?<day>.+?)(?:(?:[Tt]| +)(?<hour>[01]?[0-9]|2[0-3]):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-5][0-9])(?:\.(?<fraction>[0-9]{1,6})[0-9]*)?)?"
    r" ?(?:[Zz]|(?<sign>[+-])(?<hours>[01][0-9]|2[0-3])(?::?(?<minutes>[0-5][0-9]))?)?)?$"
)
_OFFSET = r"%:?z"
_SAMPLE = datetime(2031, 11, 12, 13, 14, 15)


class Pattern:
    """A strftime pattern that the user wrote. It means what it does in CXL, but an offset converts to UTC."""

    def __init__(self, written: str) -> None:
        self.text = written.replace(".%f", "%.f")  # as Python spells a fraction
        self.has_offset = re.search(_OFFSET, self.text) is not None
        sample = date_formats.write(DATETIME, pl.lit(_SAMPLE), re.sub(_OFFSET, "+0000", self.text))
        text = pl.select(pl.lit(None, pl.String) if sample is None else sample).to_series()
        day, moment = (date_formats.read(type_, pl.first(), self.text) for type_ in (DATE, DATETIME))
        day_read, moment_read = text.to_frame().select(day=day, moment=moment).row(0)
        if day_read is None:
            remedy = "it needs a year, a month and a day, as in %d.%m.%Y or %Y-%m-%d %H:%M"
            raise Refused(f"`{written}` is not a pattern that gives a date", at=written, remedy=remedy)
        self.has_time = moment_read is not None
        # With no separators, only the full width tells where each number ends: 2031111 could be two dates.
        self.width = len(text.item()) if re.fullmatch("(?:%[YymdjHMS])+", self.text) else None

    def moment(self, text: pl.Expr) -> pl.Expr:
        if self.width is not None:
            text = pl.when(text.str.len_bytes() == self.width).then(text)
        if not (self.has_offset and self.has_time):
            return date_formats.read(DATETIME if self.has_time else DATE, text, self.text).cast(DATETIME.dtype)
        text = text.str.replace("Z$", "+0000")
        offset = bind(_offset, text.str.extract_groups(r".*(?<sign>[+-])(?<hours>[0-9]{2}):?(?<minutes>[0-9]{2})"))
        return bind(date_formats.in_range, date_formats.read(DATETIME, text, self.text) - offset)

    def day(self, text: pl.Expr) -> pl.Expr:
        return self.moment(text).dt.date()


def date_spellings(patterns: Sequence[Pattern]) -> list[Spelling]:
    def declared(pattern: Pattern) -> Spelling:
        return lambda text: midnight_date(pattern.moment(text))

    def with_time(text: pl.Expr) -> pl.Expr:
        return midnight_date(_any_moment(text, patterns))

    return [*map(declared, patterns), _iso_date, _any_date, with_time]


def moment_spellings(patterns: Sequence[Pattern]) -> list[Spelling]:
    declared: list[Spelling] = [pattern.moment for pattern in patterns if pattern.has_time]
    # A pattern such as %Y-%d-%m overrules the usual reading.
    usual = [] if any(not p.has_time and p.text.startswith("%Y") for p in patterns) else [_iso_moment]
    return [*declared, *usual, lambda text: _any_moment(text, patterns)]


def midnight_date(moment: pl.Expr) -> pl.Expr:
    return bind(lambda moment: pl.when(moment == moment.dt.truncate("1d")).then(moment.dt.date()), moment)


def _iso_date(text: pl.Expr) -> pl.Expr:
    """The two comparisons cost less than a regex, and rule out the signed and short years that Polars takes."""
    day = pl.when(text >= "1").then(text).str.to_date("%Y-%m-%d", strict=False)
    return bind(lambda day: pl.when(day >= date(1000, 1, 1)).then(day), day)


def _iso_moment(text: pl.Expr) -> pl.Expr:
    shape = r"^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-5][0-9](?:\.[0-9]{1,9})?Z?$"
    plain = pl.when(text.str.contains(shape)).then(text).str.strip_suffix("Z").str.replace(" ", "T", literal=True)
    return plain.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", time_unit="us", strict=False, cache=False)


def _any_date(text: pl.Expr) -> pl.Expr:
    month = "[a-z]{3,9}"  # Polars knows the English names, whole or of three letters
    year, number = "[0-9]{4}", "[0-9]{1,2}"
    forms = {
        "%Y %m %d": "|".join(f"{year}{mark}{number}{mark}{number}" for mark in ("-", "/", r"\.")),
        "%d %B %Y": f"{number}[ ./-]+(?:{month})[ ,./-]+{year}",
        "%B %d %Y": f"(?:{month})[ ./-]+{number}[ ,./-]+{year}",
        "%Y %B %d": f"{year}[ ./-](?:{month})[ ./-]{number}",
    }

    def read(pattern: str, shape: str) -> pl.Expr:
        shaped = pl.when(text.str.contains(f"(?i)^(?:{shape})$")).then(text)
        return shaped.str.replace_all("[ ,./-]+", " ").str.to_date(pattern, strict=False)

    day = pl.coalesce(read(pattern, shape) for pattern, shape in forms.items())
    return bind(lambda day: pl.when(day >= date.min).then(day), day)


def _any_moment(text: pl.Expr, patterns: Sequence[Pattern]) -> pl.Expr:
    def assemble(parts: pl.Expr) -> pl.Expr:
        part = parts.struct.field
        declared = (pattern.day(part("day")) for pattern in patterns if not pattern.has_time)
        day = pl.coalesce(*declared, _any_date(part("day"))).cast(DATETIME.dtype)
        seconds = (part("hour").cast(pl.Int64) * 60 + _number(part("minute"))) * 60 + _number(part("second"))
        microseconds = seconds * 10**6 + _number(part("fraction").str.pad_end(6, "0"))
        return day + microseconds.cast(pl.Duration("us")) - _offset(parts)

    timed = pl.when(text.str.contains(":", literal=True)).then(text)
    return bind(date_formats.in_range, bind(assemble, timed.str.extract_groups(_TIME)))


def _offset(parts: pl.Expr) -> pl.Expr:
    part = parts.struct.field
    sign = pl.when(part("sign") == "-").then(-1).otherwise(1)
    minutes = _number(part("hours")) * 60 + _number(part("minutes"))
    return (minutes * sign * 60 * 10**6).cast(pl.Duration("us"))


def _number(digits: pl.Expr) -> pl.Expr:
    return digits.cast(pl.Int64).fill_null(0)
