"""Typing the cells of one column.

A first look reads every cell in the column's likeliest spelling. Only the cells that it leaves null are looked at
again, so a clean column costs one pass.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import polars as pl

from holdback.formats.input.reader import Dialect
from holdback.formats.input.typing.cells import view, written
from holdback.formats.input.typing.dates import Pattern
from holdback.formats.input.typing.spellings import complaint, spellings
from holdback.formats.schema import Column
from holdback.values import ANY, DATES, Kind, bind, group_key, text
from holdback.values.series import evaluate, nulls

MAX_QUOTED_BYTES = 256
_EMPTY_HINT = "; to allow that, make it nullable or give it a `default`"
_ESCAPES = {chr(code): repr(chr(code))[1:-1] for code in (*range(32), 0x7F, 0x85, 0x2028, 0x2029)}


class Typed(NamedTuple):
    values: pl.Series
    bad: pl.Series | None = None  # a mask of the cells that reject their row; their values are null


class _Plan(NamedTuple):
    first_look: pl.Expr
    second_look: tuple[pl.Expr, pl.Expr]  # the trimmed text, and whether the cell has no value
    fault: Callable[[], pl.Expr]  # made on demand: few columns need it, and it costs more than the rest


class ColumnTyper:
    """Its expressions read a column that has the declared name."""

    def __init__(
        self,
        column: Column,
        dialect: Dialect,
        patterns: Sequence[Pattern],
        default: pl.Series | None = None,
        choices: pl.Series | None = None,
    ) -> None:
        """`default` and `choices` are the column's `default` and `enum`, typed."""
        self.column, self.dialect, self.default, self.choices = column, dialect, default, choices
        self.spellings = spellings(column, dialect, patterns)
        self.readings = [self._allowed(spelling(pl.first())) for spelling in self.spellings]
        # A pattern is slow to apply, so it is left to the second look, which reads each distinct date once.
        self.patterned = column.kind in DATES and bool(column.format or patterns)
        self.plans: dict[pl.DataType, _Plan] = {}

    def first_look(self, dtype: pl.DataType) -> pl.Expr:
        return self._plan(dtype).first_look

    def typed(self, cells: pl.Series) -> Typed:
        return self.settle(cells, evaluate(cells, self.first_look(cells.dtype)))

    def settle(self, cells: pl.Series, values: pl.Series) -> Typed:
        """Looks again at the cells for which the first look gave null."""
        if not values.has_nulls():
            return Typed(values)
        doubtful = values.is_null()
        texts, missing = cells.filter(doubtful).to_frame().select(self._plan(cells.dtype).second_look)
        found = self._read_distinct(texts) if self.column.kind in DATES else self._read(texts)
        if self.default is not None:
            found = _overlay(found, missing, self.default.new_from_index(0, int(missing.sum())))
        bad = found.is_null() & ~missing if self.column.accepts_null else found.is_null()
        return Typed(_overlay(values, doubtful, found), _overlay(doubtful, doubtful, bad) if bad.any() else None)

    def faults(self, cells: pl.Series) -> pl.Series:
        """What is wrong with each of these bad cells, as in `has "x", which is not text`."""
        return evaluate(cells, self._plan(cells.dtype).fault())

    def _read_distinct(self, texts: pl.Series) -> pl.Series:
        distinct = texts.unique()
        return texts.replace_strict(distinct, self._read(distinct), return_dtype=self.column.item_type.dtype)

    def _read(self, texts: pl.Series) -> pl.Series:
        found = nulls(len(texts), self.column.item_type.dtype)
        for reading in self.readings:
            left = found.is_null() & texts.is_not_null()
            if left.any():
                found = _overlay(found, left, evaluate(texts.filter(left), reading))
        return found

    def _plan(self, dtype: pl.DataType) -> _Plan:
        if dtype not in self.plans:
            self.plans[dtype] = self._make_plan(dtype)
        return self.plans[dtype]

    def _make_plan(self, dtype: pl.DataType) -> _Plan:
        column, source = self.column, pl.col(self.column.name)
        cell = view(source, dtype, column, self.dialect)
        trimmed, missing = cell.text, cell.absent
        if column.kind not in (Kind.STRING, Kind.ANY):
            trimmed = trimmed.str.strip_chars()
            missing |= trimmed.is_in(["", *self.dialect.null_values])
        elif column.kind is Kind.ANY and self.default is not None:
            missing |= trimmed == ""
        missing = missing.fill_null(False)

        looks = [] if cell.value is None else [cell.value]
        looks += [bind(spelling, cell.text) for spelling in self.spellings[:1] if not self.patterned]
        looks = looks or [pl.repeat(None, pl.len(), dtype=column.item_type.dtype)]
        first = pl.coalesce(looks) if len(looks) > 1 else looks[0]
        if column.kind is Kind.ANY and self.default is not None:
            first = pl.when(~missing).then(first)

        def fault() -> pl.Expr:
            shown = written(source, dtype, column)
            hint = _EMPTY_HINT if not column.nullable and column.kind is not Kind.STRING else ""
            return (
                pl.when(cell.absent & shown.is_null())
                .then(pl.lit("has no value"))
                .when(shown == "")
                .then(pl.lit("is empty" + hint))
                .when(missing)
                .then(pl.format('has "{}", which is no value', quoted(shown)))
                .otherwise(pl.format('has "{}", which {}', quoted(shown), complaint(column, self.dialect, shown)))
            )

        second = pl.when(~missing).then(trimmed).alias("text"), missing.alias("missing")
        return _Plan(self._allowed(first).alias(column.name), second, fault)

    def _allowed(self, value: pl.Expr) -> pl.Expr:
        """Null where `enum` or `precision` forbids the value."""
        type_, precision, choices = self.column.item_type, self.column.precision, self.choices
        if choices is not None:
            keys = choices if type_ == ANY else evaluate(choices, group_key(pl.first(), type_))
            key = text if type_ == ANY else group_key
            value = bind(lambda value: pl.when(key(value, type_).is_in(keys.implode())).then(value), value)
        if precision is not None:

            def fits(value: pl.Expr) -> pl.Expr:
                digits = text(value, type_).str.replace(".", "", literal=True).str.strip_chars_start("-0")
                return pl.when(digits.str.len_bytes() <= precision).then(value)

            value = bind(fits, value)
        return value


def quoted(value: pl.Expr) -> pl.Expr:
    """A value for a message: one line, and short."""

    def shortened(line: pl.Expr) -> pl.Expr:
        fits = line.str.len_bytes() <= MAX_QUOTED_BYTES
        return pl.when(fits).then(line).otherwise(line.str.head(MAX_QUOTED_BYTES // 4 - 1) + "…")

    return bind(shortened, value.str.replace_many(_ESCAPES))


def _overlay(values: pl.Series, where: pl.Series, replacements: pl.Series) -> pl.Series:
    """`values`, with one of the replacements at each place where the mask is true."""
    if len(replacements) == len(values):
        return replacements.alias(values.name)
    if replacements.null_count() == len(replacements):  # only nulls are ever replaced by nulls
        return values
    if not values.dtype.is_nested():
        return values.clone().scatter(where.arg_true(), replacements)
    own, replaced = pl.int_range(pl.len()), pl.len() + pl.first().cum_sum() - 1
    return pl.concat([values, replacements]).gather(evaluate(where, pl.when(pl.first()).then(replaced).otherwise(own)))
