"""From the long table of a sheet's cells to records."""

from collections.abc import Sequence

import polars as pl
from msgspec import Struct

from holdback.formats.input.fields import extras_of
from holdback.formats.input.header import Binding, unnamed
from holdback.formats.input.reader import native_cell, with_broken
from holdback.formats.schema import Column
from holdback.formats.xlsx.sheet import texts_of
from holdback.formats.xlsx.values import EMPTY
from holdback.values import LINE, Kind
from holdback.values.series import nulls, spread

_POSITION = pl.col("position")
_AS_SHOWN = (Kind.DECIMAL, Kind.INT, Kind.STRING)


class SheetShape(Struct, frozen=True):
    columns: Sequence[Column]
    names: Sequence[str]  # those of the header
    binding: Binding
    extras: bool

    def records(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Each cell has its `row` among these records. Their lines are those of the sheet."""
        records = cells["line"].unique(maintain_order=True).to_frame(LINE)
        declared = {at: name for name, at in self.binding.declared.items() if at is not None}
        is_declared = cells["position"].is_in(list(declared))
        own = cells.filter(is_declared).select("position", "row", "exact", "shown")
        parts, columns = own.partition_by("position", as_dict=True), []
        for column in self.columns:
            if (at := self.binding.declared[column.name]) is None:
                boxes = nulls(records.height)
            else:
                part = parts.get((at,), own.clear())
                values = part["shown" if column.kind in _AS_SHOWN else "exact"]
                boxes = spread(values, part["row"], records.height).fill_null(EMPTY)
            columns.append(native_cell(pl.lit(boxes)).alias(column.name))
        records = records.with_columns(columns)
        if not self.extras:
            return with_broken(records, _uncalculated(cells, declared))
        undeclared = {at: name for name, at in self.binding.extras.items()}
        records = records.with_columns(self._extras(cells.filter(~is_declared), undeclared, records.height))
        return with_broken(records, _uncalculated(cells, undeclared | declared))

    def _extras(self, cells: pl.DataFrame, undeclared: dict[int, str], height: int) -> pl.Series:
        """A field with no name, such as a note beside the table, counts only where it is filled."""
        keys = {at: unnamed(at) for at in cells["position"].unique()} | undeclared
        named = pl.Series("position", [at for at in undeclared if self.names[at].strip()], pl.Int64)
        every = pl.select(row=pl.int_range(height, dtype=pl.UInt32)).join(named.to_frame(), how="cross")
        place = ["row", "position"]
        entries = every.join(cells.select(*place, "shown"), on=place, how="full", coalesce=True).sort(place)
        entries = entries.with_columns(key=_POSITION.replace_strict(keys, return_dtype=pl.String))
        return extras_of(entries, entries["shown"].fill_null(EMPTY), height)


def _uncalculated(cells: pl.DataFrame, used: dict[int, str]) -> list[tuple[int, str, str]]:
    """The rows that are broken by a formula at one of the positions that are read."""
    faulty = cells.filter("uncalculated", _POSITION.is_in(list(used))).unique("row", keep="first", maintain_order=True)
    if faulty.is_empty():
        return []
    texts = dict(texts_of(cells.filter(pl.col("line").is_in(faulty["line"].implode()))))
    advice = "open the workbook in a spreadsheet and save it"
    return [
        (row, f"has a formula with no result in `{used[at][:80]}`; {advice}", ",".join(texts[line]))
        for row, line, at in faulty.select("row", "line", "position").iter_rows()
    ]
