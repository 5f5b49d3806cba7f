"""Typing a batch: which rows pass, and why the others do not."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl
from msgspec import structs

from holdback.config import plain
from holdback.formats.input.config import SplitValues
from holdback.formats.input.reader import BROKEN, BROKEN_TEXT, JSON_CELL, Dialect
from holdback.formats.input.typing.cells import written
from holdback.formats.input.typing.column import ColumnTyper, quoted
from holdback.formats.input.typing.dates import Pattern
from holdback.formats.input.typing.multiple import MultipleTyper
from holdback.formats.schema import Column
from holdback.values import BOXED, CATEGORY, DETAIL, FIELD, VALUE, Kind, box_value, hidden
from holdback.values.series import evaluate

MISFITS = ("type_coercion_failure", "structural_validation")  # the categories of the lines that are rejected here
_ROW = hidden("row in batch")


class Rejections(NamedTuple):
    passed: pl.DataFrame
    failed: pl.DataFrame | None = None  # typed where they could be, with DETAIL, FIELD, VALUE and CATEGORY
    written: pl.DataFrame | None = None  # the same rows' declared columns, as text


class RowTyper:
    def __init__(
        self,
        columns: Sequence[Column],
        dialect: Dialect,
        date_formats: Sequence[str],
        splits: Mapping[str, SplitValues],
    ) -> None:
        self.dialect = dialect
        self.patterns = [Pattern(pattern) for pattern in date_formats]
        self.typers = {column.name: self._typer(column, splits.get(column.field)) for column in columns}

    def typed(self, cells: pl.DataFrame) -> Rejections:
        schema = cells.schema
        looks = (
            typer.first_look(schema[name]) for name, typer in self.typers.items() if isinstance(typer, ColumnTyper)
        )
        rows = cells.with_columns(look for look in looks if not look.meta.is_column())
        failed, reasons, settled = None, [], []
        if BROKEN in schema:
            rows = rows.drop(BROKEN, BROKEN_TEXT)
            if (broken := cells[BROKEN].is_not_null()).any():
                failed, reasons = broken, [self._broken_reasons(cells)]
        for name, typer in self.typers.items():
            if isinstance(typer, MultipleTyper):
                values, bad = typer.typed(cells[name], excused=failed)
            elif rows[name].has_nulls():
                values, bad = typer.settle(cells[name], rows[name])
            else:
                continue
            settled.append(values.alias(name))
            if bad is not None and (first := bad if failed is None else bad & ~failed).any():
                failed = bad if failed is None else failed | bad
                reasons.append(self._cell_reasons(typer, cells[name], first))
        rows = rows.with_columns(settled) if settled else rows
        if failed is None:
            return Rejections(rows)
        texts = (written(pl.col(name), schema[name], typer.column).alias(name) for name, typer in self.typers.items())
        why = pl.concat(reasons).sort(_ROW).drop(_ROW)
        return Rejections(rows.filter(~failed), rows.filter(failed).hstack(why), cells.filter(failed).select(texts))

    def value_of(self, column: Column, text: str) -> pl.Series:
        """A value that the user has typed. It is refused if it does not fit the column."""
        return self._constant(column, "value", text, None)

    def _broken_reasons(self, cells: pl.DataFrame) -> pl.DataFrame:
        broken = cells.select(BROKEN, BROKEN_TEXT).with_row_index(_ROW).drop_nulls(BROKEN)
        text = pl.col(BROKEN_TEXT)
        detail = "the line " + pl.col(BROKEN) + ': "' + quoted(text) + '"'
        return _reasons(broken, detail, None, text, "structural_validation")

    def _cell_reasons(self, typer: ColumnTyper | MultipleTyper, cells: pl.Series, bad: pl.Series) -> pl.DataFrame:
        column, cells = typer.column, cells.filter(bad)
        frame = pl.DataFrame([bad.arg_true().alias(_ROW), cells, typer.faults(cells).alias(DETAIL)])
        named = f"`{column.name}`" + ("" if column.source_name is None else f", read from `{column.field}`,")
        detail = f"the {column.type_name} column {named} " + pl.col(DETAIL)
        value = written(pl.col(column.name), cells.dtype, column)
        return _reasons(frame, detail, column.name, value, "type_coercion_failure")

    def _typer(self, column: Column, split: SplitValues | None) -> ColumnTyper | MultipleTyper:
        choices = None
        if column.enum is not None:
            single = structs.replace(column, multiple=False, enum=None)
            single = structs.replace(single, type="string") if column.kind is Kind.ANY else single
            empty = pl.Series(dtype=single.item_type.dtype)
            choices = pl.concat(
                [empty, *(self._constant(single, "enum", text, None).alias("") for text in column.enum)]
            )
        default = None if column.default is None else self._constant(column, "default", column.default, choices)
        if column.multiple:
            return MultipleTyper(ColumnTyper(column, self.dialect, self.patterns, None, choices), split, default)
        return ColumnTyper(column, self.dialect, self.patterns, default, choices)

    def _constant(self, column: Column, key: str, value: Any, choices: pl.Series | None) -> pl.Series:
        """A value from the pipeline file. It may be spelled as the input would, or in the standard way."""
        as_json = column.kind in BOXED
        boxed = box_value(plain(value) if as_json else _as_text(value))
        cell = pl.Series(column.name, [{"json": boxed}], JSON_CELL)
        local = structs.replace(self.dialect, null_values=())
        for spelled, dialect in ((column, Dialect()), (structs.replace(column, format=None), local)):
            typer: ColumnTyper | MultipleTyper = ColumnTyper(spelled, dialect, self.patterns, None, choices)
            if column.multiple and isinstance(typer, ColumnTyper):
                typer = MultipleTyper(typer, None, None)
            values, bad = typer.typed(cell)
            if bad is None:
                return values
        fault = evaluate(typer.faults(cell), pl.first().str.strip_prefix("has ")).item()
        raise column.refused(f"cannot have this as its `{key}`: {fault}", f"correct `{key}`, or the column's type")


def _as_text(value: Any) -> Any:
    """YAML's scalars are read by the column's type, not by their looks: 007 may be text, and 2.50 keeps its scale."""
    if isinstance(value, list):
        return [_as_text(item) for item in value]
    return value if value is None or isinstance(value, dict) else str(value)


def _reasons(rows: pl.DataFrame, detail: pl.Expr, field: str | None, value: pl.Expr, category: str) -> pl.DataFrame:
    why = {DETAIL: detail, FIELD: pl.lit(field, pl.String), VALUE: value, CATEGORY: pl.lit(category)}
    return rows.select(_ROW, **why)
