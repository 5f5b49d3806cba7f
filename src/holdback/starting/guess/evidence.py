"""What the values of a `numeric` column say about its type."""

from decimal import Decimal
from math import isfinite

import polars as pl

from holdback.formats import Column
from holdback.formats.input.reader import Dialect
from holdback.formats.input.typing.spellings import in_dialect

_INTEGER = r"^(?:0|-?[1-9][0-9]*)$"
_NUMBER = r"^[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,9})?$"
_DECORATED = r"^(?:\+|-?0[0-9]|-0$)"
_SAFE_DIGITS = 15  # a float gives back any number of this many


class Evidence:
    def __init__(self, column: Column, dialect: Dialect) -> None:
        self.column, self.dialect = column, dialect
        self.takes_null = column.nullable and not column.required
        self.values = 0
        self.has_fractions = False
        self.faults: dict[str, str] = {}  # the first value with each fault
        self.lost_in_float: str | None = None
        self.beyond_int: str | None = None

    def weigh(self, written: pl.Series, are_items: bool = False) -> None:
        """`written` has null for no value."""
        cells = written.str.strip_chars().to_frame("written")
        present = cells.filter(pl.col("written") != "")
        has_default = self.column.default is not None and not are_items
        if present.height < cells.height and not (self.takes_null or has_default):
            self.faults.setdefault("forbidden_empty_value", "")
        self.values += present.height
        text = pl.col("text")
        present = present.with_columns(text=in_dialect(lambda text: text, self.dialect)(pl.col("written")))
        is_number = text.str.contains(_NUMBER).fill_null(False)
        numbers = present.filter(is_number)
        for fault, found in (
            ("not_a_number", present.filter(~is_number)),
            ("leading_zero_or_sign", numbers.filter(text.str.contains(_DECORATED))),
        ):
            if found.height:
                self.faults.setdefault(fault, found["written"][0])
        integers = numbers.filter(text.str.contains(_INTEGER))
        self.has_fractions |= integers.height < numbers.height
        self.beyond_int = self.beyond_int or next(
            iter(integers.filter(text.cast(pl.Int64, strict=False).is_null())["written"]), None
        )
        if self.lost_in_float is None:
            long = (text.str.len_bytes() > _SAFE_DIGITS) | text.str.contains("[eE]")
            doubtful = numbers.filter(long & (text.cast(pl.Float64).cast(pl.String) != text))
            self.lost_in_float = next((shown for shown, text in doubtful.iter_rows() if not _survives(text)), None)

    @property
    def reasons(self) -> dict[str, str]:
        """Why no type is proposed, each with a value that shows it."""
        lost = self.lost_in_float if self.has_fractions else self.beyond_int
        return {**self.faults, **({"lost_digits": lost} if lost else {}), **({} if self.values else {"no_values": ""})}

    @property
    def proposed_type(self) -> str | None:
        return None if self.reasons else "float" if self.has_fractions else "int"


def _survives(text: str) -> bool:
    number, exact = float(text), Decimal(text)
    is_integer = text.lstrip("+-").isdigit()
    return isfinite(number) and Decimal(repr(number)) == exact and (not is_integer or Decimal(number) == exact)
