"""Reading and writing dates by a `strftime` format."""

import re

import polars as pl

from holdback.values.binding import bind
from holdback.values.types import DATE, DATETIME, Type

type Pieces = list[tuple[str, str | None]]  # plain text, or a specifier and the field that it stands for

_SPECIFIER = r"%[-_0]?(?:\.?[369]?f|:?z|(?s:.)|$)"
_LONGEST_FORMAT = 500  # to read by: a much longer one makes a pattern that Polars refuses
_SHORTHANDS = {
    "%F": "%Y-%m-%d", "%D": "%m/%d/%y", "%x": "%D", "%v": "%e-%b-%Y", "%c": "%a %b %e %T %Y",
    "%T": "%H:%M:%S", "%X": "%T", "%R": "%H:%M", "%r": "%I:%M:%S %p", "%n": "\n", "%t": "\t",
}  # fmt: skip
_ALIASES = {"e": "d", "h": "b", "k": "H", "l": "I", "P": "p", ":z": "z"}
_MONTHS = "january february march april may june july august september october november december"
_DAYS = "monday tuesday wednesday thursday friday saturday sunday"
_CLOCK = ("H", "I", "M", "S")


def _names(words: str, *, full: bool) -> str:
    return "((?i:" + "|".join(f"{word[:3]}(?:{word[3:]})?" if full else word[:3] for word in words.split()) + "))"


def _digits(count: str) -> str:
    return rf"\s*([0-9]{{{count}}})"


# What each specifier matches. The one group is its value.
_DATE_FIELDS = {
    **dict.fromkeys("YG", _digits("4")),
    **dict.fromkeys("ymdUWV", _digits("1,2")),
    **dict.fromkeys("uw", _digits("1")),
    "j": _digits("1,3"),
    "b": _names(_MONTHS, full=False),
    "B": _names(_MONTHS, full=True),
    "a": _names(_DAYS, full=False),
    "A": _names(_DAYS, full=True),
}
_TIME_FIELDS = {
    **dict.fromkeys(_CLOCK, _digits("1,2")),
    **dict.fromkeys([".f", ".3f", ".6f", ".9f"], r"(?:\.([0-9]+))?"),
    **{f"{count}f": f"([0-9]{{{count}}})" for count in (3, 6, 9)},
    "f": _digits("1,9"),
    "p": "((?i:am|pm))",
    "s": r"\s*(-?[0-9]{1,12})",
    "z": r"\s*([-+][0-9]{2}:?[0-5][0-9])",
}
_FIELDS = _DATE_FIELDS | _TIME_FIELDS
_NUMERIC = frozenset("YGymdUWVuwjHIMSsf")
# These, at their full width, Polars reads rightly by itself, and much faster.
_FULL_WIDTH = {"%Y": "[1-9][0-9]{3}", "%S": "[0-5][0-9]"} | dict.fromkeys(["%m", "%d", "%H", "%M"], "[0-9]{2}")
_DAY, _MINUTE = ["%Y", "%m", "%d"], ["%Y", "%m", "%d", "%H", "%M"]
_QUICK = {DATE: [_DAY], DATETIME: [_MINUTE, [*_MINUTE, "%S"]]}
_WEEKDAY = {"a", "A", "u", "w"}


def in_range(moment: pl.Expr) -> pl.Expr:
    """Null outside the years 1 to 9999."""
    return pl.when(moment.dt.year().is_between(1, 9999)).then(moment)


def write(type_: Type, moment: pl.Expr, format_: str | None) -> pl.Expr | None:
    """None if the format is not valid for this type."""
    if format_ is None:
        return pl.lit(None, pl.String)
    allowed = _DATE_FIELDS.keys() if type_ == DATE else _FIELDS.keys() - {"z"}
    if any(field not in allowed for _, field in _pieces(format_) if field is not None):
        return None
    if "%" not in format_:  # Polars would take a word such as `iso` for the name of a format
        return pl.when(moment.is_not_null()).then(pl.lit(format_))
    return moment.dt.strftime(format_)


def can_read(type_: Type, format_: str) -> bool:
    """Whether the format has all that it takes to give a value of this type, and nothing unknown."""
    fields = {field for _, field in _pieces(format_) if field is not None}
    if len(format_) > _LONGEST_FORMAT or not fields <= _FIELDS.keys():
        return False
    in_year = (
        "j" in fields or ("d" in fields and fields & {"m", "b", "B"}) or (fields & {"U", "W"} and fields & _WEEKDAY)
    )
    has_date = (fields & {"Y", "y"} and in_year) or ({"G", "V"} <= fields and fields & _WEEKDAY)
    has_time = "M" in fields and ("H" in fields or {"I", "p"} <= fields)
    return "s" in fields or bool(has_date and (type_ == DATE or has_time))


def read(type_: Type, text: pl.Expr, format_: str | None) -> pl.Expr:
    """Null where the text does not fit, and everywhere if the format cannot give a value of this type."""
    if format_ is None:
        format_, text = "%F" if type_ == DATE else "%FT%T%.f", text.str.strip_chars()
    if not can_read(type_, format_):
        return pl.lit(None, type_.dtype)
    pieces = _pieces(format_)

    def either_way(text: pl.Expr, quick: pl.Expr) -> pl.Expr:
        return pl.coalesce(quick, _read_by_fields(type_, pl.when(quick.is_null()).then(text), pieces))

    return bind(lambda text: bind(either_way, text, _read_quickly(type_, text, pieces)), text)


def _read_quickly(type_: Type, text: pl.Expr, pieces: Pieces) -> pl.Expr:
    """Null unless the text is all numbers of full width."""
    plain = [piece for piece, field in pieces if field != ".f"]  # a text with a fraction takes the other way
    specifiers = sorted(piece for piece in plain if "%" in piece)
    if specifiers not in map(sorted, _QUICK[type_]):
        return pl.lit(None, type_.dtype)
    shape = "".join(_FULL_WIDTH.get(piece) or pl.escape_regex(piece) for piece in plain)
    fitting = pl.when(text.str.contains(f"^{shape}$")).then(text)
    return fitting.str.strptime(type_.dtype, "".join(plain), strict=False)  # type: ignore[arg-type]


def _read_by_fields(type_: Type, text: pl.Expr, pieces: Pieces) -> pl.Expr:
    """Polars' parser takes `31` for a year and fills in what a format lacks, so here it only works out the calendar."""
    pattern = "".join(_literally(piece) if field is None else _FIELDS[field] for piece, field in pieces)
    fields = [field for _, field in pieces if field is not None]

    def moment(found: pl.Expr) -> pl.Expr:
        return _moment([(field, found.struct.field(str(number))) for number, field in enumerate(fields, 1)])

    return bind(in_range, bind(moment, text.str.extract_groups(f"^{pattern}$")).cast(type_.dtype))


def _pieces(format_: str) -> Pieces:
    pieces: Pieces = []
    for piece in filter(None, re.split(f"({_SPECIFIER})", format_)):
        if piece in _SHORTHANDS:
            pieces += _pieces(_SHORTHANDS[piece])
        elif piece == "%%" or piece[0] != "%":
            pieces.append((piece.replace("%%", "%"), None))
        else:
            padded = piece[1:2] in ("-", "_", "0")
            field = _ALIASES.get(letter := piece[1 + padded :], letter)
            pieces.append((piece, piece if padded and field not in _NUMERIC else field))
    return pieces


def _literally(text: str) -> str:
    return r"\s*".join(pl.escape_regex(word) for word in re.split(r"\s+", text))


def _moment(groups: list[tuple[str, pl.Expr]]) -> pl.Expr:
    found = dict(groups)

    def number(field: str) -> pl.Expr:
        return found[field].cast(pl.Int64) if field in found else pl.lit(0, pl.Int64)

    microseconds = pl.lit(0, pl.Int64)
    for field, digits in groups:
        if field.endswith("f"):
            nanoseconds = digits.str.zfill(9) if field == "f" else digits.fill_null("").str.pad_end(9, "0")
            microseconds = nanoseconds.str.head(6).cast(pl.Int64)
    if "s" in found:
        return (number("s").clip(-(10**11), 10**12) * 10**6 + microseconds).cast(DATETIME.dtype)
    hour, minute, second = number("H"), number("M"), number("S")
    afternoon = (found["p"].str.to_lowercase() == "pm").cast(pl.Int64) if "p" in found else 0
    if "I" in found and "H" not in found:
        hour = pl.when(number("I").is_between(1, 12)).then(number("I") % 12 + 12 * afternoon)
    elif "H" in found and "p" in found:
        hour = pl.when(hour // 12 == afternoon).then(hour)  # "04:05 PM" is not a time on the 24-hour clock
    repeats = [(field, group) for field, group in groups if field in _CLOCK and group is not found[field]]
    agreeing = (group.cast(pl.Int64) == number(field) for field, group in repeats)  # or `%H:%M:%M` would pass unseen
    seconds = (hour * 60 + minute) * 60 + second
    time = pl.when(hour < 24, minute < 60, second < 60, *agreeing).then(seconds * 10**6 + microseconds)
    calendar = [(field, group) for field, group in groups if field in _DATE_FIELDS]
    text = pl.concat_str([group for _, group in calendar], separator="|")
    day = text.str.to_date("|".join(f"%{field}" for field, _ in calendar), strict=False)
    return (day.cast(DATETIME.dtype).cast(pl.Int64) + time).cast(DATETIME.dtype)
