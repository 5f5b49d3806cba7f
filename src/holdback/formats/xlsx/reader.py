"""Reading one sheet of an Excel workbook: its header, and its rows as records."""

from collections.abc import Iterator
from itertools import chain, islice

import polars as pl

from holdback.config import Model
from holdback.errors import Refused, did_you_mean
from holdback.formats.input import header
from holdback.formats.input.fields import extras_of, piece_bytes
from holdback.formats.input.files import InputFile
from holdback.formats.input.header import Binding
from holdback.formats.input.reader import (
    BROKEN,
    BROKEN_TEXT,
    Block,
    Dialect,
    FormatReader,
    ReadBlock,
    Reading,
    Records,
    native_cell,
)
from holdback.formats.schema import Count
from holdback.formats.xlsx.sheet import cells_of, rows_of
from holdback.formats.xlsx.values import EMPTY
from holdback.formats.xlsx.workbook import Workbook, open_workbook
from holdback.values import LINE, Kind
from holdback.values.series import nulls, spread

_LINE, _POSITION = pl.col("line"), pl.col("position")
_HEAD_ROWS = header.MAX_TITLE_LINES + 1
_CELL_BYTES = 16
_AS_SHOWN = (Kind.DECIMAL, Kind.INT, Kind.STRING)


class Options(Model, frozen=True):
    sheet: str | None = None
    skip_rows: Count = 0
    skip_footer: Count = 0


class Reader(FormatReader):
    has_header = True
    dialect = Dialect(flat=True)

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.options = reading.options_as(Options)

    def blocks(self, file: InputFile, block_bytes: int, extras: bool) -> Iterator[Block]:
        with open_workbook(file) as book:
            runs = self._table(book, piece_bytes(block_bytes))
            if (head := next(runs, None)) is None:
                fault = f"the sheet of {file.path} is empty: it has no header"
                raise Refused(fault, remedy="check `sheet` and `skip_rows`")
            line, names, binding = self._header(head, book)
            last = head.clear()
            for run in chain([head.filter(_LINE > line)], runs):
                # However few cells are filled, a row has one for each name.
                numbered = run.with_columns(row=_LINE.rle_id())
                most = max(1, block_bytes // (_CELL_BYTES * max(len(names), len(self.reading.columns))))
                for last in numbered.with_columns(part=pl.col("row") // most, row=pl.col("row") % most).partition_by(
                    "part"
                ):
                    yield ReadBlock(Records(self._records(last, binding, names, extras), 0))
            if not self.options.skip_footer:
                for _, texts in _texts(last.filter(_LINE == _LINE.last())):
                    header.note_total(file.path, texts)

    def _table(self, book: Workbook, size: int) -> Iterator[pl.DataFrame]:
        """The cells of the rows that are neither skipped nor blank. The first run has enough to find the header."""
        footer, held, lines = self.options.skip_footer, list[pl.DataFrame](), pl.Series(dtype=pl.UInt32)
        for cells in chain(cells_of(book, self.options.sheet, size), [None]):
            if cells is not None:
                filled = pl.col("uncalculated") | (pl.col("exact").str.strip_chars_end() != EMPTY)
                own = cells.filter(filled & (_LINE > self.options.skip_rows))["line"].unique(maintain_order=True)
                held.append(cells.filter(_LINE.is_in(own.implode())))
                lines.append(own)
            if len(lines) > footer + (0 if cells is None else _HEAD_ROWS):
                run, end = pl.concat(held), lines[-footer - 1]
                held, lines = [run.filter(_LINE > end)], lines.tail(footer)
                yield run.filter(_LINE <= end)

    def _header(self, head: pl.DataFrame, book: Workbook) -> tuple[int, list[str], Binding]:
        """Its line, its names, and how they match the columns."""
        columns, path = self.reading.columns, book.path
        lines, rows = zip(*islice(_texts(head), _HEAD_ROWS), strict=True)
        if index := header.header_below_title(rows, lines, columns, path):
            header.note_title(path, lines[index] - 1)
        names = header.without_trailing_blanks(rows[index])
        wrong_sheet = len(book.sheets) > 1 and not header.fit(names, columns).matches
        remedy = f"the table may be on another `sheet`; {did_you_mean('', book.sheets)}" if wrong_sheet else ""
        binding = header.bind(names, columns, path, remedy)
        header.note_unmatched(binding, path)
        return lines[index], names, binding

    def _records(self, cells: pl.DataFrame, binding: Binding, names: list[str], extras: bool) -> pl.DataFrame:
        """Their lines are those of the sheet."""
        records = cells["line"].unique(maintain_order=True).to_frame(LINE)
        height, declared = records.height, [at for at in binding.declared.values() if at is not None]
        is_declared = cells["position"].is_in(declared)
        parts = (
            cells.filter(is_declared).select("position", "row", "exact", "shown").partition_by("position", as_dict=True)
        )
        columns = []
        for column in self.reading.columns:
            at = binding.declared[column.name]
            part = parts.get((at,), cells.clear())
            boxes = spread(part["shown" if column.kind in _AS_SHOWN else "exact"], part["row"], height)
            columns.append(
                native_cell(pl.lit(nulls(height) if at is None else boxes.fill_null(EMPTY))).alias(column.name)
            )
        records = records.with_columns(columns)
        if extras:
            records = records.with_columns(_extras(cells.filter(~is_declared), binding, names, height))
        used = {at: name for name, at in chain(binding.extras.items() if extras else (), binding.declared.items())}
        used.pop(None, None)
        faulty = cells.filter("uncalculated", _POSITION.is_in(list(used))).unique(
            "row", keep="first", maintain_order=True
        )
        if faulty.is_empty():
            return records
        advice = "open the workbook in a spreadsheet and save it"
        faults = [f"has a formula with no result in `{used[at][:80]}`; {advice}" for at in faulty["position"]]
        texts = [",".join(row) for _, row in _texts(cells.filter(_LINE.is_in(faulty["line"].implode())))]
        return records.with_columns(
            spread(pl.Series(name, values), faulty["row"], height)
            for name, values in ((BROKEN, faults), (BROKEN_TEXT, texts))
        )


def _extras(cells: pl.DataFrame, binding: Binding, names: list[str], height: int) -> pl.Series:
    """A field with no name, such as a note beside the table, counts only where it is filled."""
    keys = {at: header.unnamed(at) for at in cells["position"].unique()} | {
        at: name for name, at in binding.extras.items()
    }
    named = pl.Series("position", [at for at in binding.extras.values() if names[at].strip()], pl.Int64)
    every = pl.select(row=pl.int_range(height, dtype=pl.UInt32)).join(named.to_frame(), how="cross")
    entries = every.join(cells.select("row", "position", "shown"), on=["row", "position"], how="full", coalesce=True)
    entries = entries.sort("row", "position").with_columns(key=_POSITION.replace_strict(keys, return_dtype=pl.String))
    return extras_of(entries, entries["shown"].fill_null(EMPTY), height)


def _texts(cells: pl.DataFrame) -> Iterator[tuple[int, list[str]]]:
    return ((line, [box[1:] for box in boxes]) for line, boxes in rows_of(cells))
