"""The texts that each type accepts, and what to say of those that it does not."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from holdback.formats.input.reader import Dialect
from holdback.formats.input.typing.dates import Pattern, Spelling, date_spellings, moment_spellings
from holdback.formats.schema import Column
from holdback.values import DATES, MAX_SCALE, MAX_WHOLE_DIGITS, NUMBERS, STRING, Kind, Type, bind, box, decimals
from holdback.wording import cut

_BOOLS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)


def spellings(column: Column, dialect: Dialect, patterns: Sequence[Pattern]) -> list[Spelling]:
    """In the order in which they are tried. Each sees only the texts that those before it left over."""
    match column.kind:
        case Kind.STRING:
            return [lambda text: text]
        case Kind.ANY:
            return [lambda text: box(text, STRING)]
        case Kind.BOOL:
            words = _BOOLS | ({"y": True, "n": False} if dialect.one_letter_bools else {})
            return [lambda text: text.str.to_lowercase().replace_strict(words, default=None, return_dtype=pl.Boolean)]
        case Kind.INT | Kind.FLOAT | Kind.DECIMAL:
            return [in_dialect(spelling, dialect) for spelling in _number_spellings(column)]
        case Kind.DATE:
            return date_spellings(patterns) if column.format is None else [Pattern(column.format).day]
        case Kind.DATETIME:
            return moment_spellings(patterns) if column.format is None else [Pattern(column.format).moment]
        case _:
            return []


def _number_spellings(column: Column) -> list[Spelling]:
    def whole(text: pl.Expr) -> pl.Expr:
        return text.cast(pl.Int64, strict=False)

    def finite(text: pl.Expr) -> pl.Expr:
        return bind(lambda value: pl.when(value.is_finite()).then(value), text.cast(pl.Float64, strict=False))

    if column.kind is Kind.INT:
        return [whole, lambda text: whole(text.str.replace(r"\.0+$", ""))]
    if column.kind is Kind.FLOAT:
        return [finite]
    usual = [partial(_money, column.scale)] if column.scale in (1, 2) else []
    return [*usual, lambda text: decimals.parse(text, column.scale)]


def _money(scale: int, text: pl.Expr) -> pl.Expr:
    """Polars' cast rounds. It cannot if just `scale` characters follow the point: too few for a negative exponent."""
    exact = text.cast(pl.Binary).bin.get(-scale - 1, null_on_oob=True) == ord(".")
    value = text.cast(pl.Decimal(MAX_WHOLE_DIGITS + scale, scale), strict=False)
    return pl.when(exact).then(value.cast(Type(Kind.DECIMAL, scale).dtype))


def in_dialect(spelling: Spelling, dialect: Dialect) -> Spelling:
    point, thousands = dialect.decimal_separator, dialect.thousands_separator
    if point == "." and thousands is None:
        return spelling
    # Spreadsheets group digits with spaces that do not break.
    marks = [" ", "\xa0", "\u202f"] if thousands == " " else [thousands] if thousands else []
    mark, separator = f"[{pl.escape_regex(''.join(marks))}]", pl.escape_regex(point)
    grouped = f"|[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+" if marks else ""
    shape = f"^[+-]?(?:[0-9]*{grouped})(?:{separator}[0-9]*)?(?:[eE][+-]?[0-9]+)?$"

    def read(text: pl.Expr) -> pl.Expr:
        shaped = pl.when(text.str.contains(shape)).then(text)
        return bind(spelling, shaped.str.replace_many([*marks, point], [""] * len(marks) + ["."]))

    return read


def complaint(column: Column, dialect: Dialect, text: pl.Expr) -> pl.Expr:
    """Completes "has "x", which …"."""
    hints = {}
    if column.kind in NUMBERS:
        hints[r"^\s*[−(][0-9]|[0-9]-\s*$"] = "; a negative number starts with -"
    if column.kind in NUMBERS and dialect.has_separator_options:
        foreign = "".join(mark for mark in ",.' \xa0\u202f" if mark != dialect.decimal_separator)
        hints[f"[0-9][{foreign}][0-9]"] = _separator_hint(column, dialect)
    if dialect.has_separator_options:
        hints[r"(?i)^\s*(#?n/?a|nan|null|none|nil|-+|\\N)\s*$"] = "; if that means no value, list it in `null_values`"
    plain = f"is not {_description(column)}"
    wanted = pl.lit(plain)
    for shape, hint in hints.items():
        wanted = pl.when(text.str.contains(shape)).then(pl.lit(plain + hint)).otherwise(wanted)
    if column.kind in DATES and column.format is None:
        compact = "has no separators; if its year comes first, set `format` to %Y%m%d"
        wanted = pl.when(text.str.contains("^[0-9]{8}$")).then(pl.lit(compact)).otherwise(wanted)
        for mark in "/.-":
            day_first, month_first = (mark.join(order) for order in (("%d", "%m", "%Y"), ("%m", "%d", "%Y")))
            hint = f"has its year last; set `format` or `date_formats` to {day_first} or to {month_first}"
            year_last = text.str.contains(rf"^\s*[0-9]{{1,2}}[{mark}][0-9]{{1,2}}[{mark}][0-9]{{4}}")
            wanted = pl.when(year_last).then(pl.lit(hint)).otherwise(wanted)
    return wanted


def _separator_hint(column: Column, dialect: Dialect) -> str:
    point, thousands = dialect.decimal_separator, dialect.thousands_separator
    if point == "." and thousands is None:
        return "; if its separators are right, set `decimal_separator` and `thousands_separator` to match"
    example = f"1{thousands or ''}234" + ("" if column.kind is Kind.INT else f"{point}5")
    return f'; this Source expects the form "{example}"' + ("" if thousands else ", as it has no `thousands_separator`")


def _description(column: Column) -> str:
    if column.enum is not None:
        return f"one of: {cut(', '.join(column.enum), 200)}"
    if column.format is not None:
        return f"a date of the form {column.format}"
    places = MAX_SCALE if column.scale is None else column.scale
    digits = f"{column.precision} digits" if column.precision else f"{MAX_WHOLE_DIGITS} whole digits"
    return {
        Kind.STRING: "text",
        Kind.INT: "a whole number that fits 64 bits",
        Kind.FLOAT: "a number that a float holds",
        Kind.DECIMAL: f"a number of at most {digits} and {places} decimal places",
        Kind.BOOL: "true or false (nor yes or no, on or off, 1 or 0)",
        Kind.DATE: "a date such as 2031-04-09 or 9 Apr 2031; another form needs a `format`",
        Kind.DATETIME: "a date and time such as 2031-04-09 08:05:00; another form needs a `format`",
        Kind.ARRAY: "an array",
        Kind.MAP: "a map",
    }.get(column.kind, "null")
