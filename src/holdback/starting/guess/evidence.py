"""What the values of a `numeric` column say about its type."""

from decimal import Decimal
from math import isfinite

import polars as pl

from holdback.formats import Column
from holdback.formats.input.reader import Dialect
from holdback.formats.input.typing.spellings import in_dialect
from holdback.values import ANY, text

_INTEGER = r"^(?:0|-?[1-9][0-9]*)$"
_NUMBER = r"^[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,9})?$"
_DECORATED = r"^(?:\+|-?0[0-9]|-0$)"
_SAFE_DIGITS = 15  # a float gives back any number of this many


class Evidence:
    def __init__(self, column: Column, dialect: Dialect) -> None:
        self.column, self.dialect = column, dialect
        self.values = 0
        self.has_fractions = False
        self.faults: dict[str, str] = {}  # the first value with each fault
        self.lost_in_float: str | None = None
        self.beyond_int: str | None = None

    @property
    def reasons(self) -> dict[str, str]:
        """Why no type is proposed, each with a value that shows it."""
        reasons = dict(self.faults)
        if lost := self.lost_in_float if self.has_fractions else self.beyond_int:
            reasons["lost_digits"] = lost
        return reasons if self.values else reasons | {"no_values": ""}

    @property
    def proposed_type(self) -> str | None:
        return None if self.reasons else "float" if self.has_fractions else "int"

    def as_json(self) -> dict[str, object]:
        return {
            "proposed_type": self.proposed_type,
            "unresolved_reasons": list(self.reasons),
            "examples": {reason: value[:80] for reason, value in self.reasons.items() if value},
            "values_read": self.values,
        }

    def weigh(self, boxes: pl.Series) -> None:
        """The column's cells, read as `any`."""
        written, plain = self._present(boxes), pl.col("plain")
        self.values += len(written)
        cells = written.to_frame("written").with_columns(plain=in_dialect(lambda one: one, self.dialect)(pl.first()))
        is_number = plain.str.contains(_NUMBER).fill_null(False)
        numbers = cells.filter(is_number)
        integers = numbers.filter(plain.str.contains(_INTEGER))
        self.has_fractions |= integers.height < numbers.height
        if example := _first(cells.filter(~is_number)):
            self.faults.setdefault("not_a_number", example)
        if example := _first(numbers.filter(plain.str.contains(_DECORATED))):
            self.faults.setdefault("leading_zero_or_sign", example)
        self.beyond_int = self.beyond_int or _first(integers.filter(plain.cast(pl.Int64, strict=False).is_null()))
        if self.lost_in_float is None:
            long = (plain.str.len_bytes() > _SAFE_DIGITS) | plain.str.contains("[eE]")
            doubtful = numbers.filter(long & (plain.cast(pl.Float64).cast(pl.String) != plain))
            self.lost_in_float = next((shown for shown, one in doubtful.iter_rows() if not _survives(one)), None)

    def _present(self, boxes: pl.Series) -> pl.Series:
        """The texts that are not empty. A default fills an empty cell, but not an empty item of one."""
        column = self.column
        items = boxes.drop_nulls().explode(empty_as_null=False) if column.multiple else boxes
        texts = items.to_frame().select(text(pl.first(), ANY)).to_series().str.strip_chars()
        present = texts.filter(texts != "")
        has_gaps = len(present) < len(texts)
        unfilled = (has_gaps and column.multiple) or ((has_gaps or boxes.has_nulls()) and column.default is None)
        if unfilled and (column.required or not column.nullable):
            self.faults.setdefault("forbidden_empty_value", "")
        return present


def _first(cells: pl.DataFrame) -> str | None:
    return next(iter(cells["written"]), None)


def _survives(digits: str) -> bool:
    number, exact = float(digits), Decimal(digits)
    is_integer = digits.lstrip("+-").isdigit()
    return isfinite(number) and Decimal(repr(number)) == exact and (not is_integer or Decimal(number) == exact)
