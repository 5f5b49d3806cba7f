"""Flat columns that stand for values when rows are grouped, joined or sorted."""

import polars as pl

from holdback.values.binding import bind
from holdback.values.boxes import TAGS, box, holds, unbox
from holdback.values.types import DECIMAL, FLOAT, INT, NUMBERS, Kind, Type

_DIGITS = list("0123456789")
_WHOLE_LENGTH_DIGITS = 3  # the largest Float has 309 whole digits

# Values of different kinds sort in this order; the numbers come between the Bools and the Strings.
_RANKS = {Kind.BOOL: "0", Kind.STRING: "6", Kind.DATE: "7", Kind.DATETIME: "8", Kind.ARRAY: "9", Kind.MAP: ":"}
_NOT_FINITE = {"-inf": "1", "inf": "4", "NaN": "5"}
_NEGATIVE, _POSITIVE = "2", "3"


def group_key(value: pl.Expr, type_: Type) -> pl.Expr:
    """Equal exactly where the values belong to one group: 1 with 1.0, and 2.5 with 2.50."""
    match type_.kind:
        case Kind.ANY:
            return bind(_canonical_box, value)
        case Kind.ARRAY | Kind.MAP:
            return box(value, type_)
        case Kind.NULL:
            return value.cast(pl.Boolean)
        case _:
            return value.struct.field("value") if type_ == DECIMAL else value


def comparable(value: pl.Expr, type_: Type) -> pl.Expr:
    """Sorts as the values do, and is equal where they are."""
    key = group_key(value, type_)
    return bind(_sortable_box, key) if type_.kind is Kind.ANY else key


def unkeyable(value: pl.Expr, type_: Type) -> pl.Expr | None:
    """True for NaN, arrays and maps, and never null. None if no value of the type is one of those."""
    match type_.kind:
        case Kind.FLOAT:
            return value.is_nan().fill_null(False)
        case Kind.ARRAY | Kind.MAP:
            return value.is_not_null()
        case Kind.ANY:
            nan = TAGS[Kind.FLOAT] + "NaN"
            return bind(lambda boxed: holds(boxed, Kind.ARRAY, Kind.MAP) | boxed.eq_missing(nan), value)
        case _:
            return None


def _canonical_box(boxed: pl.Expr) -> pl.Expr:
    """Whole numbers become Ints, and decimals lose their trailing zeros."""
    whole_float = bind(
        lambda number: pl.when(number == number.floor()).then(number.cast(pl.Int64, strict=False)), unbox(boxed, FLOAT)
    )
    decimal = pl.when(holds(boxed, Kind.DECIMAL)).then(boxed).str.replace(r"(\.[0-9]*[1-9])0+$|\.0+$", "${1}")
    whole_decimal = decimal.str.slice(1).cast(pl.Int64, strict=False)
    return pl.coalesce(box(pl.coalesce(whole_float, whole_decimal), INT), decimal, boxed)


def _sortable_box(boxed: pl.Expr) -> pl.Expr:
    payload = boxed.str.slice(1)
    ranks = {TAGS[kind]: rank for kind, rank in _RANKS.items()}
    other = boxed.str.head(1).replace_strict(ranks, default=None, return_dtype=pl.String) + payload
    return pl.coalesce(other, bind(_sortable_number, pl.when(holds(boxed, *NUMBERS)).then(payload)))


def _sortable_number(digits: pl.Expr) -> pl.Expr:
    """Text that sorts as the number does: the length of the whole part, then the digits, reversed if negative."""
    unsigned = digits.str.strip_prefix("-")
    whole_length = unsigned.str.find(".", literal=True).fill_null(unsigned.str.len_bytes())
    magnitude = whole_length.cast(pl.String).str.zfill(_WHOLE_LENGTH_DIGITS) + unsigned
    # The closing "~" puts -1.25 before -1.2, whose digits are its prefix.
    negative = _NEGATIVE + magnitude.str.replace_many(_DIGITS, _DIGITS[::-1]) + "~"
    finite = pl.when(digits.str.starts_with("-")).then(negative).otherwise(_POSITIVE + magnitude)
    return pl.coalesce(digits.replace_strict(_NOT_FINITE, default=None, return_dtype=pl.String), finite)
