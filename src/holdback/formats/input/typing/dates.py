"""Dates and times from text."""

import re
from collections.abc import Callable, Sequence
from datetime import date, datetime

import polars as pl

from holdback.errors import Refused
from holdback.values import bind

type Spelling = Callable[[pl.Expr], pl.Expr]  # text to a value; null if the text is not spelled this way

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_TIME = (
    r"^(?<day>.+?)(?:(?:[Tt]| +)(?<hour>[01]?[0-9]|2[0-3]):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-5][0-9])(?:\.(?<fraction>[0-9]{1,6})[0-9]*)?)?"
    r" ?(?:[Zz]|(?<sign>[+-])(?<hours>[01][0-9]|2[0-3])(?::?(?<minutes>[0-5][0-9]))?)?)?$"
)
_SHORTHANDS = {"%F": "%Y-%m-%d", "%D": "%m/%d/%y", "%T": "%H:%M:%S", "%R": "%H:%M", "%+": "%Y-%m-%dT%H:%M:%S%.f%z"}
# What each directive may match. Polars alone would take `31` as a year, and second 60.
_NUMBERS = dict.fromkeys("mdeHkIlM", "[0-9]?[0-9]") | {"S": "[0-5]?[0-9]", "j": "[0-9]{1,3}"}
_FULL_NUMBERS = dict.fromkeys("mdeHkIlM", "[0-9 ][0-9]") | {"S": "[0-5][0-9]", "j": "[0-9]{3}"}
_FIXED_NUMBERS = {"Y": "[0-9]{4}", "y": "[0-9]{2}", "3f": "[0-9]{3}", "6f": "[0-9]{6}", "9f": "[0-9]{9}"}
_OTHERS = (
    dict.fromkeys("aAbBhpP", "[A-Za-z]+")
    | dict.fromkeys((".f", ".3f", ".6f", ".9f"), r"(?:\.[0-9]+)?")
    | {"#z": "(?:[Zz]|[+-][0-9]{2}(?::?[0-9]{2})?)", "s": "-?[0-9]{1,11}", "%": "%"}
)


class Pattern:
    """A strftime pattern that the user wrote."""

    def __init__(self, written: str) -> None:
        tokens = re.findall(r"\.%f|%[-_0]?(?:[.#:]?[369]?.)?|\s+|.", written, re.DOTALL)
        parts = [part for token in tokens for part in re.findall(r"%[.#]?[369]?.|[\s\S]+?", _standard(token))]
        codes = [part[1:] if part.startswith("%") else None for part in parts]
        for code in codes:
            if code is not None and code not in _NUMBERS | _FIXED_NUMBERS | _OTHERS:
                remedy = "use %Y %y %m %d %b %B %j %a %A %H %I %p %M %S %.f %z %s, as in %d.%m.%Y"
                raise Refused(f"the date pattern `{written}` cannot use `%{code}`", at=written, remedy=remedy)
        self.text = "".join(parts)
        self.shape = "^" + "".join(_shape(parts, codes, at) for at in range(len(parts))) + "$"
        self.has_time = not set(codes).isdisjoint("HkIls")
        try:
            usable = not set(codes).isdisjoint("Yys") and pl.select(self.moment(pl.lit(""))).height
        except pl.exceptions.PolarsError:
            usable = False
        if not usable:
            remedy = "it needs a year; hours need minutes, and %I needs %p"
            raise Refused(f"the date pattern `{written}` does not determine a date", at=written, remedy=remedy)

    def moment(self, text: pl.Expr) -> pl.Expr:
        shaped = pl.when(text.str.contains(self.shape)).then(text)
        parsed = shaped.str.to_datetime(self.text, time_unit="us", strict=False)
        return in_range(parsed.dt.replace_time_zone(None))

    def day(self, text: pl.Expr) -> pl.Expr:
        return self.moment(text).dt.date()


def _standard(token: str) -> str:
    if token in (".%f", "%z", "%:z"):
        return "%.f" if token == ".%f" else "%#z"
    token = re.sub(r"^%[-_0](?=.)", "%", token)
    return _SHORTHANDS.get(token, " " if token.isspace() else token)


def _shape(parts: list[str], codes: list[str | None], at: int) -> str:
    if (code := codes[at]) is None:
        return r"\s+" if parts[at] == " " else f"\\x{{{ord(parts[at]):x}}}"
    # With no separator beside it, only its full width tells where a number ends.
    neighbours = [*codes[max(at - 1, 0) : at], *codes[at + 1 : at + 2]]
    crowded = any(other in _NUMBERS or other in _FIXED_NUMBERS for other in neighbours)
    return ((_FULL_NUMBERS if crowded else _NUMBERS) | _FIXED_NUMBERS | _OTHERS)[code]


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


def in_range(moment: pl.Expr) -> pl.Expr:
    return bind(lambda moment: pl.when(moment.is_between(datetime.min, datetime.max)).then(moment), moment)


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
    month = "|".join(f"{name}|{name[:3]}" for name in _MONTHS)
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

        def number(name: str) -> pl.Expr:
            return part(name).cast(pl.Int64).fill_null(0)

        declared = (pattern.day(part("day")) for pattern in patterns if not pattern.has_time)
        day = pl.coalesce(*declared, _any_date(part("day")))
        offset = (number("hours") * 60 + number("minutes")) * pl.when(part("sign") == "-").then(-1).otherwise(1)
        seconds = (part("hour").cast(pl.Int64) * 60 + number("minute") - offset) * 60 + number("second")
        microseconds = seconds * 10**6 + part("fraction").str.pad_end(6, "0").cast(pl.Int64).fill_null(0)
        return day.cast(pl.Datetime("us")) + microseconds.cast(pl.Duration("us"))

    timed = pl.when(text.str.contains(":", literal=True)).then(text)
    return in_range(bind(assemble, timed.str.extract_groups(_TIME)))
