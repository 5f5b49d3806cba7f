"""Floats and decimals to and from their digits."""

import polars as pl

from holdback.values.binding import bind
from holdback.values.types import MAX_SCALE, MAX_WHOLE_DIGITS, Type
from holdback.values.units import as_decimal, power_of_ten, with_scale

_HELD = pl.Decimal(38, MAX_SCALE)
_PARTS = r"^(?<sign>[+-]?)(?<whole>[0-9]*)\.?(?<fraction>[0-9]*)(?:[eE](?<exponent>[+-]?[0-9]+))?$"
_HAS_DIGITS = r"^[+-]?\.?[0-9]"


def float_text(value: pl.Expr) -> pl.Expr:
    """The shortest digits that read back exactly, with no exponent and no `.0`."""

    def written_out(shortest: pl.Expr) -> pl.Expr:
        scientific = pl.when(shortest.str.contains("e", literal=True)).then(shortest)
        expanded = bind(_without_exponent, scientific.str.extract_groups(_PARTS))
        return pl.coalesce(expanded, shortest.str.strip_suffix(".0"))

    return bind(written_out, value.cast(pl.String))


def _without_exponent(parts: pl.Expr) -> pl.Expr:
    """Polars writes an exponent only where every digit falls on one side of the point."""
    part = parts.struct.field
    digits = part("whole") + part("fraction")
    exponent = part("exponent").cast(pl.Int64)
    large = digits.str.pad_end(exponent.abs() + 1, "0")
    small = "0." + digits.str.pad_start(exponent.abs() + part("fraction").str.len_bytes(), "0")
    return part("sign") + pl.when(exponent > 0).then(large).otherwise(small)


def decimal_text(value: pl.Expr, type_: Type) -> pl.Expr:
    """Every digit of the value's scale."""
    if type_.scale is not None:
        return value.cast(pl.String)

    def cut_to_scale(digits: pl.Expr, scale: pl.Expr) -> pl.Expr:
        return digits.str.head(digits.str.len_bytes() - MAX_SCALE + scale).str.strip_suffix(".")

    return bind(
        lambda value: bind(cut_to_scale, value.struct.field("value").cast(pl.String), value.struct.field("scale")),
        value,
    )


def parse_digits(text: pl.Expr) -> pl.Expr:
    """A decimal with its written scale, from text known to be plain digits. Rounds half to even past 18 places."""
    return bind(lambda text: with_scale(text.cast(_HELD, strict=False), _written_scale(text)), text)


def _written_scale(text: pl.Expr) -> pl.Expr:
    after_point = text.str.len_bytes() - text.str.find(".", literal=True) - 1
    return after_point.fill_null(0).clip(upper_bound=MAX_SCALE)


def from_float(value: pl.Expr) -> pl.Expr:
    """The decimal that a Float's text spells, so 0.1 is 0.1. Null if it is not finite or too large."""
    return parse_digits(float_text(value))


def parse(text: pl.Expr, scale: int | None = None, *, underscores: bool = False) -> pl.Expr:
    """Text as a decimal, or null if it is no number or a digit would be lost.

    Without `scale`, each value keeps the scale it was written with. `underscores` allows `_` after a digit.
    """
    places = MAX_SCALE if scale is None else scale
    plain_form = rf"^[+-]?[0-9]{{1,{MAX_WHOLE_DIGITS}}}(?:\.[0-9]{{1,{places}}})?$" if places else r"^-?[0-9]{1,20}$"

    def either_way(text: pl.Expr, is_plain: pl.Expr) -> pl.Expr:
        plain = parse_digits(text) if scale is None else text.cast(pl.Decimal(38, scale), strict=False)
        # Capturing groups are slow, so only the unusual spellings meet them.
        unusual = pl.when(~is_plain).then(text)
        unusual = pl.when(unusual.str.contains(_HAS_DIGITS)).then(text)
        parts = (unusual.str.replace_all(r"([0-9])_+", "${1}") if underscores else unusual).str.extract_groups(_PARTS)
        return pl.when(is_plain).then(plain).otherwise(bind(lambda parts: _from_parts(parts, scale), parts))

    return bind(lambda text: bind(either_way, text, text.str.contains(plain_form)), text)


def _from_parts(parts: pl.Expr, scale: int | None) -> pl.Expr:
    places = MAX_SCALE if scale is None else scale

    def assemble(sign: pl.Expr, digits: pl.Expr, written_scale: pl.Expr) -> pl.Expr:
        significant = digits.str.strip_chars_end("0")
        length = digits.str.len_bytes().cast(pl.Int64) + places - written_scale
        padding = length - significant.str.len_bytes()
        exact = (padding >= 0) & (length <= MAX_WHOLE_DIGITS + places)
        scaled = (sign + significant).cast(pl.Int128, strict=False) * power_of_ten(padding.clip(0, 38))
        value = as_decimal(pl.when(digits == "").then(pl.lit(0, pl.Int128)).when(exact).then(scaled), places)
        return with_scale(value, written_scale.clip(0, MAX_SCALE)) if scale is None else value

    part = parts.struct.field
    # Read as a Float, an exponent of any length has a value.
    exponent = part("exponent").cast(pl.Float64).clip(-1e15, 1e15).cast(pl.Int64).fill_null(0)
    digits = (part("whole") + part("fraction")).str.strip_chars_start("0")
    return bind(assemble, part("sign"), digits, part("fraction").str.len_bytes() - exponent)
