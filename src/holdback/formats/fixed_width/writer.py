"""Writing fixed-width records. Positions and widths are in bytes of UTF-8."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial
from itertools import pairwise
from typing import Literal, NamedTuple

import polars as pl

from holdback.config import Model
from holdback.errors import Refused
from holdback.formats.output.encoder import Fault, Layout, TextEncoder
from holdback.formats.output.series import as_text, by_kind, choose, concat, holding, spelled
from holdback.formats.output.table import Field, Table
from holdback.formats.schema import Column
from holdback.values import CONTAINERS, NULL, NUMBERS, Kind, Type
from holdback.values.series import nulls

MAX_RECORD_BYTES = 65_536

_LINE_ENDS = {"lf": "\n", "cr_lf": "\r\n", "crlf": "\r\n", "none": ""}


class Options(Model, frozen=True):
    line_separator: Literal["lf", "cr_lf", "crlf", "none"] = "lf"


class _Slot(NamedTuple):
    start: int
    end: int
    column: Column

    @property
    def width(self) -> int:
        return self.end - self.start

    @property
    def truncation(self) -> str:
        return self.column.truncation or ("error" if self.column.kind in NUMBERS else "warn")


class FixedWidthEncoder(TextEncoder):
    keys = ("max_bytes",)

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self._line_end = _LINE_ENDS[layout.options_as(Options).line_separator]
        self._slots = {slot.column.name: slot for slot in _slots(layout)}
        for name in layout.multiple:
            message = f"`{name}` holds several values, and a fixed-width field holds one"
            raise Refused(message, code="E359", at=layout.config.path, remedy="join it in a Transform, or `exclude` it")
        self._require_slots(list(layout.columns), "`exclude`")

    def can_fail(self, name: str, type: Type) -> bool:
        may_break = type.kind in (Kind.STRING, Kind.ANY)
        return may_break or self._slots[name].truncation == "error"

    def faults(self, field: Field) -> Iterator[Fault]:
        if slot := self._slots.get(field.name):
            text = self._text(slot.column, field.values, field.type)
            yield Fault(holding(text, "\r\n"), "it holds a line break, which would end the record")
            if slot.truncation == "error":
                yield Fault(text.str.len_bytes() > slot.width, f"it is longer than the field's {slot.width} bytes")

    def warnings(self, table: Table) -> list[str]:
        return [
            f"values of `{field.name}` were truncated to its {slot.width} bytes"
            for slot, field in self._placed(table)
            if slot.truncation == "warn"
            and (self._text(slot.column, field.values, field.type).str.len_bytes() > slot.width).any()
        ]

    def lines(self, table: Table) -> pl.Series:
        parts: list[pl.Series | str] = []
        position = 0
        for slot, field in self._placed(table):
            text = _cut(self._text(slot.column, field.values, field.type).fill_null(""), slot.width)
            parts += [" " * (slot.start - position), _padded(text, slot, field.type)]
            position = slot.end
        return concat(*parts, self._line_end)

    def _placed(self, table: Table) -> Iterator[tuple[_Slot, Field]]:
        extras = table.extra_names()
        self._require_slots(extras, "`exclude` or `include_unmapped: false`")
        fields = {field.name: field for field in table.widened(extras).fields}
        for name, slot in self._slots.items():
            yield slot, fields.get(name) or Field(name, NULL, nulls(table.height, pl.Null))

    def _require_slots(self, names: list[str], way_out: str) -> None:
        if missing := next((name for name in names if name not in self._slots), None):
            remedy = f"add it to the Sink's `schema`, or leave it out with {way_out}"
            raise self.layout.fatal(f"has no place in its fixed-width `schema` for the column `{missing}`", remedy)

    def _text(self, column: Column, values: pl.Series, type: Type) -> pl.Series:
        if type.kind is Kind.ANY:
            return by_kind(values, partial(self._text, column))
        if type.kind in CONTAINERS and values.count():
            what = f"cannot write the {type} in `{column.name}` to a fixed-width field"
            raise self.layout.fatal(what, "convert it to text in a Transform, or `exclude` it")
        if type.kind is Kind.DATE:
            return spelled(values, column.format or "%Y%m%d")
        if type.kind is Kind.DATETIME:
            return values.dt.to_string(column.format or "%Y%m%d%H%M%S")
        return as_text(values, type)


def _slots(layout: Layout) -> list[_Slot]:
    if not layout.schema:
        message = f"the fixed-width Sink `{layout.sink}` has no `schema`"
        raise Refused(message, at=layout.config.path, remedy="list its columns there, each with a `width`")
    slots: list[_Slot] = []
    for column in layout.schema:
        slots.append(_Slot(*column.span(slots[-1].end if slots else 0), column))
        if slots[-1].end > MAX_RECORD_BYTES:
            raise column.refused(f"ends beyond byte {MAX_RECORD_BYTES:,}, the limit for a record")
        if column.format is not None:
            _check_pattern(column, column.format)
    slots.sort(key=lambda slot: slot.start)
    for first, second in pairwise(slots):
        if second.start < first.end:
            what = f"has fields that overlap: `{first.column.name}` and `{second.column.name}`"
            raise layout.fatal(what, f"start `{second.column.name}` at byte {first.end} or later")
    return slots


def _check_pattern(column: Column, pattern: str) -> None:
    try:
        sample = pl.Series([datetime(2001, 2, 3)]).dt.strftime(pattern)[0]
    except pl.exceptions.PolarsError:
        sample = ""
    if not sample or "\n" in sample or "\r" in sample:
        raise column.refused(f"cannot be written with the `format` `{pattern}`", "use a pattern such as %Y%m%d")


def _cut(text: pl.Series, width: int) -> pl.Series:
    """The leading whole characters that fit. One has at most four bytes, so no step removes too many."""
    if not (text.str.len_bytes() > width).any():
        return text
    text = text.str.head(width)
    while ((excess := text.str.len_bytes().cast(pl.Int64) - width) > 0).any():
        text = text.str.head(pl.lit(text.str.len_chars() - (excess.clip(0) + 3) // 4))
    return text


def _padded(text: pl.Series, slot: _Slot, type: Type) -> pl.Series:
    column = slot.column
    characters = pl.lit((text.str.len_chars() + slot.width - text.str.len_bytes()).cast(pl.UInt64))
    if not column.right_justified:
        return text.str.pad_end(characters, column.pad)
    padded = text.str.pad_start(characters, column.pad)
    if column.pad == "0" and (column.kind in NUMBERS or type.kind in NUMBERS):
        return choose(text.str.starts_with("-"), text.str.zfill(slot.width), padded)
    return padded


ENCODER = FixedWidthEncoder
