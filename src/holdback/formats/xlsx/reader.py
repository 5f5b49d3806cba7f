"""Reading one sheet of an Excel workbook: its header, and its rows as records."""

from collections.abc import Iterator
from itertools import chain, islice

import polars as pl

from holdback.config import Model
from holdback.errors import Refused, did_you_mean
from holdback.formats.input import header
from holdback.formats.input.fields import piece_bytes
from holdback.formats.input.files import InputFile
from holdback.formats.input.header import Binding
from holdback.formats.input.reader import Block, Dialect, FormatReader, ReadBlock, Reading, Records
from holdback.formats.schema import Count
from holdback.formats.xlsx.records import SheetShape
from holdback.formats.xlsx.sheet import cells_of, texts_of
from holdback.formats.xlsx.values import EMPTY
from holdback.formats.xlsx.workbook import Workbook, open_workbook

_LINE = pl.col("line")
_HEAD_ROWS = header.MAX_TITLE_LINES + 1
_CELL_BYTES = 16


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
            shape, last = SheetShape(self.reading.columns, names, binding, extras), head.clear()
            # However few cells are filled, a row has one for each name.
            most = max(1, block_bytes // (_CELL_BYTES * max(len(names), len(shape.columns))))
            for run in chain([head.filter(_LINE > line)], runs):
                row = run["line"].rle_id()
                for last in run.with_columns(part=row // most, row=row % most).partition_by("part"):
                    yield ReadBlock(Records(shape.records(last), 0))
            if not self.options.skip_footer:
                for _, texts in texts_of(last.filter(_LINE == _LINE.last())):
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
        lines, rows = zip(*islice(texts_of(head), _HEAD_ROWS), strict=True)
        if index := header.header_below_title(rows, lines, columns, path):
            header.note_title(path, lines[index] - 1)
        names = header.without_trailing_blanks(rows[index])
        wrong_sheet = len(book.sheets) > 1 and not header.fit(names, columns).matches
        remedy = f"the table may be on another `sheet`; {did_you_mean('', book.sheets)}" if wrong_sheet else ""
        binding = header.bind(names, columns, path, remedy)
        header.note_unmatched(binding, path)
        return lines[index], names, binding
