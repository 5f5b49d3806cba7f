"""Reading CSV."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import lru_cache

import polars as pl
from msgspec import Struct

from holdback.formats.csv.cells import Table
from holdback.formats.csv.layout import LayoutFinder
from holdback.formats.csv.options import Options
from holdback.formats.csv.syntax import record_ends
from holdback.formats.input import header
from holdback.formats.input.decoding import check_encoding
from holdback.formats.input.files import InputFile
from holdback.formats.input.header import unnamed
from holdback.formats.input.reader import BROKEN, BROKEN_TEXT, Block, Dialect, FormatReader, Reading, Records
from holdback.formats.input.text import Piece, Text, TextBlock, TextFile
from holdback.values import box, box_value
from holdback.values.hidden import LINE
from holdback.values.types import STRING

_TAIL_BYTES = 2**12


class Reader(FormatReader):
    has_header = True

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.options = options = reading.options_as(Options)
        options.check()
        self.finder = LayoutFinder(options, reading.columns)
        self.encoding = check_encoding(options.encoding)
        self.dialect = Dialect(
            options.decimal_separator,
            options.thousands_separator,
            tuple(options.null_values),
            flat=True,
            has_separator_options=True,
        )

    def has_extras(self, file: InputFile) -> bool:
        with self._open(file) as text:
            layout = self.finder.find(text)
        return layout is not None and bool(layout.binding.extras)

    def blocks(self, file: InputFile, block_bytes: int, extras: bool) -> Iterator[Block]:
        with self._open(file) as text:
            if (layout := self.finder.find(text)) is None:
                return
            header.note_unmatched(layout.binding, file.path)
            if layout.title_lines:
                header.note_title(file.path, layout.title_lines)
            declared, undeclared = (tuple(names.items()) for names in layout.binding)
            parser = _Parser(layout.table, _selection(declared, undeclared if extras else None, layout.margins))
            lines_above = layout.lines_above
            for piece in text.pieces(layout.start, block_bytes, record_ends(layout.table.syntax), layout.table.width):
                if not self.options.skip_footer and text.is_end(piece.end):
                    tail = text.read(max(piece.start, piece.end - _TAIL_BYTES), piece.end)
                    for line in tail.rstrip(b"\r\n" + self.finder.filler).splitlines()[-1:]:
                        header.note_total(file.path, layout.table.syntax.cells(line.decode(errors="replace")))
                yield TextBlock(piece, parser, lines_above)
                lines_above = 0

    def _open(self, file: InputFile) -> AbstractContextManager[Text]:
        return TextFile(file, self.encoding, self.options.skip_footer, self.finder.filler).open()


class _Parser(Struct, frozen=True):
    table: Table
    selection: tuple[pl.Expr, ...]

    def parse(self, piece: Piece) -> Records:
        cells, lines = self.table.parse(piece)
        return Records(cells.select(*self.selection, *((BROKEN, BROKEN_TEXT) if BROKEN in cells else ())), lines)


@lru_cache(maxsize=16)  # a Source's files mostly share their header
def _selection(
    declared: tuple[tuple[str, int | None], ...], extras: tuple[tuple[str, int], ...] | None, margins: tuple[str, ...]
) -> tuple[pl.Expr, ...]:
    def cell(position: int | None) -> pl.Expr:
        return pl.lit(None, pl.String) if position is None else pl.col(unnamed(position)).fill_null("")

    selection = [*(cell(position).alias(name) for name, position in declared), pl.col(LINE)]
    if extras is not None:
        column = header.extras_column({name: box(cell(position), STRING) for name, position in extras})
        if margins and extras:
            part = pl.element().struct.field
            column = column.list.filter(~part("key").is_in(margins) | (part("value") != box_value("")))
        selection.append(column)
    return tuple(selection)
