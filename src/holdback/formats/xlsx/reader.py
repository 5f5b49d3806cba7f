"""Reading one sheet of an Excel workbook: its header, and its rows as cells."""

from collections import deque
from collections.abc import Iterator
from datetime import time, timedelta
from itertools import chain, islice
from pathlib import Path
from typing import Any

import polars as pl

from holdback.config import Model
from holdback.errors import Refused, did_you_mean
from holdback.formats.input import header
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
from holdback.formats.registry import optional_library
from holdback.formats.schema import Count
from holdback.values import EXTRAS, LINE, MAP, Kind, box_value

for _library in ("openpyxl", "lxml"):
    optional_library(_library, extra="xlsx", purpose="reading xlsx")

from holdback.formats.xlsx.reader_sheet import UNCALCULATED, Row, Workbook  # noqa: E402 (it needs openpyxl)

type _Lines = list[tuple[int, Row]]

REMEDY = "check that it is a whole .xlsx workbook, and not an .xls file or one with a password"
_CELL_BYTES = 48  # of Python objects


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
        with file.on_disk() as path, file.failures(REMEDY), Path(path).open("rb") as stream:
            book = Workbook(stream, file.path)
            rows = self._table_rows(book)
            head = list(islice(rows, header.MAX_TITLE_LINES + 1))
            names, below = self._header(head, file.path)
            wrong_sheet = len(book.sheets) > 1 and not header.fit(names, self.reading.columns).matches
            remedy = f"the table may be on another `sheet`; {did_you_mean('', book.sheets)}" if wrong_sheet else ""
            binding = header.bind(names, self.reading.columns, file.path, remedy)
            header.note_unmatched(binding, file.path)
            batch: _Lines = []
            size = lines_before = 0
            for line, row in chain(head[below:], rows):
                if size >= block_bytes:
                    yield ReadBlock(self._records(batch, lines_before, binding, names, extras))
                    batch, size, lines_before = [], 0, batch[-1][0]
                batch.append((line, row))
                size += _CELL_BYTES * max(len(row), len(names)) + sum(len(v) for v in row.values() if type(v) is str)
            if batch:
                if not self.options.skip_footer:
                    header.note_total(file.path, _texts(batch[-1][1]))
                yield ReadBlock(self._records(batch, lines_before, binding, names, extras))

    def _table_rows(self, book: Workbook) -> Iterator[tuple[int, Row]]:
        held: deque[tuple[int, Row]] = deque()
        for line, row in book.rows(self.options.sheet):
            if line > self.options.skip_rows and any(type(cell) is not str or cell.strip() for cell in row.values()):
                held.append((line, row))
                if len(held) > self.options.skip_footer:
                    yield held.popleft()

    def _header(self, head: _Lines, path: str) -> tuple[list[str], int]:
        """The names, and how many of these rows lie above the data."""
        if not head:
            raise Refused(f"the sheet of {path} is empty: it has no header", remedy="check `sheet` and `skip_rows`")
        texts = [_texts(row) for _, row in head]
        index = header.header_below_title(texts, [line for line, _ in head], self.reading.columns, path)
        if index:
            header.note_title(path, head[index][0] - 1)
        return header.without_trailing_blanks(texts[index]), index + 1

    def _records(self, batch: _Lines, lines_before: int, binding: Binding, names: list[str], extras: bool) -> Records:
        cells: dict[str, list[str | None]] = {}
        for column in self.reading.columns:
            at, as_shown = binding.declared[column.name], column.kind in (Kind.DECIMAL, Kind.INT, Kind.STRING)
            cells[column.name] = [None if at is None else _boxed(row.get(at, ""), as_shown) for _, row in batch]
        frame = pl.DataFrame(cells, dict.fromkeys(cells, pl.String))
        frame = frame.select(native_cell(pl.col(name)).alias(name) for name in cells)
        added = [pl.Series(LINE, [line - lines_before for line, _ in batch], pl.UInt32)]
        if extras:
            added.append(pl.Series(EXTRAS, [_extras(row, binding, names) for _, row in batch], MAP.dtype))
        used = {at: name for name, at in chain(binding.extras.items() if extras else (), binding.declared.items())}
        faults = [_fault(row, used) for _, row in batch]
        if any(faults):
            texts = [fault and ",".join(_texts(row)) for fault, (_, row) in zip(faults, batch, strict=True)]
            added += [pl.Series(BROKEN, faults, pl.String), pl.Series(BROKEN_TEXT, texts, pl.String)]
        return Records(frame.with_columns(added), batch[-1][0] - lines_before)


def _fault(row: Row, used: dict[int | None, str]) -> str | None:
    name = next((used[at] for at, cell in row.items() if cell is UNCALCULATED and at in used), None)
    return name and f"has a formula with no result in `{name[:80]}`; open the workbook in a spreadsheet and save it"


def _extras(row: Row, binding: Binding, names: list[str]) -> list[dict[str, str | None]] | None:
    """A sheet has no ragged rows, so a note beside the table is a field like any other."""
    named = [(name, row.get(at, "")) for name, at in binding.extras.items() if at in row or names[at].strip()]
    beside = [(header.unnamed(at), cell) for at, cell in row.items() if at >= len(names)]
    return [{"key": name, "value": _boxed(cell, True)} for name, cell in named + beside] or None


def _boxed(cell: Any, as_shown: bool) -> str | None:
    """Excel shows 15 digits. The rest is noise from its binary arithmetic, as in 0.30000000000000004."""
    if type(cell) is float and as_shown and not cell.is_integer():
        return box_value(float(f"{cell:.15g}"))
    if isinstance(cell, time | timedelta):
        return box_value(str(cell))
    return box_value("" if cell is UNCALCULATED else cell)


def boxes_of(row: Row) -> list[str | None]:
    return [_boxed(row.get(position, ""), True) for position in range(max(row) + 1)]


def _texts(row: Row) -> list[str]:
    return [(box or "")[1:] for box in boxes_of(row)]
