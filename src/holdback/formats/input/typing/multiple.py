"""Typing a `multiple` column: its cells are cut into items, and the items are typed like any cells."""

import json
from math import isfinite

import polars as pl

from holdback.errors import Fatal
from holdback.formats.input.config import SplitValues
from holdback.formats.input.reader import JSON_CELL, json_cell, native_cell
from holdback.formats.input.typing.cells import BOXED_CELLS
from holdback.formats.input.typing.column import ColumnTyper, Typed
from holdback.values import ARRAY, STRING, Kind, box, box_value, hidden, holds, unbox
from holdback.values.series import evaluate

_ROW = hidden("row of item")


class FatalCell(Fatal):
    """Only the caller knows where the cells came from."""

    index = 0  # among the cells


class MultipleTyper:
    def __init__(self, items: ColumnTyper, split: SplitValues | None, default: pl.Series | None) -> None:
        self.items, self.split, self.default = items, split, default
        self.column = items.column

    def typed(self, cells: pl.Series, excused: pl.Series | None = None) -> Typed:
        """`excused` rows have failed already. Their cells may lie in the wrong columns, so they are never fatal."""
        if excused is not None and self.split is not None and self.split.json and cells.dtype == pl.String:
            cells = evaluate(cells, pl.when(~excused).then(pl.first())).alias(cells.name)
        name, lists = self.column.name, self._lists(cells)
        rows, items = self._items(lists, cells.dtype)
        values, bad_items = self.items.typed(items)
        boxes = pl.DataFrame([rows, evaluate(values, box(pl.first(), self.column.item_type)).alias(name)])
        every_row = lists.is_null().to_frame(hidden("absent")).with_row_index(_ROW)
        arrays = every_row.join(boxes.group_by(_ROW).agg(name), on=_ROW, how="left", maintain_order="left")

        absent, array = pl.col(hidden("absent")), pl.col(name).fill_null(pl.lit([], ARRAY.dtype))
        bad = pl.col(_ROW).is_in((rows.clear() if bad_items is None else rows.filter(bad_items)).implode())
        if self.default is None and not self.column.accepts_null:
            bad |= absent
        default = None if self.default is None else pl.lit(self.default).first()
        value = pl.when(bad).then(None).when(absent).then(default).otherwise(array)
        values, bad_cells = arrays.select(value.alias(name), bad.alias(hidden("bad")))
        return Typed(values, bad_cells if bad_cells.any() else None)

    def faults(self, cells: pl.Series) -> pl.Series:
        """The fault of each cell's first bad item."""
        rows, items = self._items(self._lists(cells), cells.dtype)
        faults = pl.repeat("has no value", len(cells), eager=True)
        if (bad := self.items.typed(items).bad) is None:
            return faults
        rows, items = pl.DataFrame([rows, items]).filter(bad).unique(_ROW, keep="first", maintain_order=True)
        return faults.scatter(rows, "has an item that " + self.items.faults(items).str.replace('^has "', 'is "'))

    def _lists(self, cells: pl.Series) -> pl.Series:
        """Lists of texts if the cells are text, else of boxes. Null where a cell has no value."""
        cell, dialect = pl.first(), self.items.dialect
        if cells.dtype in BOXED_CELLS:
            boxed = cell.struct[0]
            lone = pl.when(boxed.is_not_null()).then(pl.concat_list(boxed))
            return evaluate(cells, pl.coalesce(unbox(boxed, ARRAY), lone))
        if cells.dtype != pl.String:
            return cells
        absent = list(dialect.null_values)
        if self.default is not None and self.column.kind is not Kind.STRING:
            absent.append("")
        cells = evaluate(cells, pl.when(~cell.is_in(absent)).then(cell))
        if self.split is not None and self.split.json:
            return pl.Series([self._json_items(*cell) for cell in enumerate(cells.to_list())], dtype=ARRAY.dtype)
        lists = pl.when(cell.is_not_null()).then(pl.concat_list(cell))
        return evaluate(cells, pl.when((cell == "") & dialect.flat).then(pl.lit([], ARRAY.dtype)).otherwise(lists))

    def _items(self, lists: pl.Series, dtype: pl.DataType) -> tuple[pl.Series, pl.Series]:
        """Each item's row, and the items as cells."""
        name, split = self.column.name, self.split
        item = pl.col(name)
        if split is not None and split.json and dtype == pl.String:
            dtype = JSON_CELL
        flat = lists.to_frame(name).with_row_index(_ROW).explode(name, keep_nulls=False)
        if split is not None and not split.json:
            if dtype in BOXED_CELLS:
                pieces = _cut(unbox(item, STRING), split).list.eval(box(pl.element(), STRING))
                pieces = pl.when(holds(item, Kind.STRING)).then(pieces).otherwise(pl.concat_list(item))
            else:
                pieces = _cut(item, split)
            flat = flat.with_columns(pieces.alias(name)).explode(name)
        if dtype in BOXED_CELLS:
            flat = flat.with_columns((json_cell if dtype == JSON_CELL else native_cell)(item).alias(name))
        return flat[_ROW], flat[name]

    def _json_items(self, index: int, text: str | None) -> list[str | None] | None:
        if not text:
            return None if text is None else []
        digits = str if self.column.kind is Kind.DECIMAL else None
        try:
            items = json.loads(text, parse_int=digits or _whole, parse_float=digits or _finite, parse_constant=_finite)
            if isinstance(items, list):
                boxes = list(map(box_value, items))
                "".join(filter(None, boxes)).encode()  # refuses half of a surrogate pair
                return boxes
        except ValueError, RecursionError:
            pass
        fault = f"the column `{self.column.name}` has {text[:80]!r}, which is no JSON array"
        error = FatalCell(fault, remedy="correct the cell, or remove `json: true` from `split_values`")
        error.index = index
        raise error


def _whole(digits: str) -> int | float:
    return value if abs(value := int(digits)) < 2**63 or value == -(2**63) else _finite(digits)


def _finite(digits: str) -> float:
    if not isfinite(value := float(digits)):
        raise ValueError(digits)
    return value


def _cut(text: pl.Expr, split: SplitValues) -> pl.Expr:
    if split.escape is None:
        return text.str.split(split.delimiter)
    escape, delimiter = pl.escape_regex(split.escape), pl.escape_regex(split.delimiter)
    # An escape with nothing after it stands for itself.
    text = text.str.replace(f"(?s)^(?:{escape}.|[^{escape}])*({escape})$", "${0}${1}")
    pieces = (text + split.delimiter).str.extract_all(f"(?s)(?:{escape}.|[^{escape}{delimiter}])*{delimiter}")
    return pieces.list.eval(pl.element().str.strip_suffix(split.delimiter).str.replace_all(f"(?s){escape}(.)", "${1}"))
