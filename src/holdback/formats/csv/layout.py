"""How a CSV file is laid out: its delimiter, its header, and where its rows start."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import structs

from holdback.errors import Fatal, Refused
from holdback.formats.csv.cells import Table
from holdback.formats.csv.options import Options
from holdback.formats.csv.syntax import MAX_CELLS, Syntax, record_ends
from holdback.formats.input import header
from holdback.formats.input.header import Binding, unnamed
from holdback.formats.input.text import Lines, Text, count_lines
from holdback.formats.schema import Column

_USUAL_DELIMITERS = ",;\t|"
_HEAD_BYTES = 2**16


class _Row(NamedTuple):
    syntax: Syntax
    cells: list[str]
    end: int


class Layout(NamedTuple):
    table: Table
    binding: Binding
    start: int  # the offset of the first data row
    lines_above: int
    margins: tuple[str, ...]  # extras that count only where they are filled
    title_lines: int = 0  # with `skip_rows`, if a title was found below those


class LayoutFinder:
    def __init__(self, options: Options, columns: Sequence[Column]) -> None:
        self.options, self.columns = options, columns
        self.delimiters = str(options.delimiter or _USUAL_DELIMITERS).replace(options.quote_char, "")
        if not options.has_header:  # with no names to go by, the first that fits is taken
            self.delimiters = "".join(sorted(self.delimiters, key=lambda mark: mark == options.decimal_separator))
        self.filler = f" \t{self.delimiters}".encode()

    def find(self, text: Text) -> Layout | None:
        start, lines = self._first_row(text)
        if not text.is_end(start):
            return (self._by_header if self.options.has_header else self._by_position)(text, start, lines)
        if self.options.has_header:
            skips = self.options.skip_rows or self.options.skip_footer
            remedy = "lower `skip_rows` or `skip_footer`" if skips else "a file with no rows still needs its header"
            raise Refused(f"{text.source.file.path} is empty: it has no header", remedy=remedy)
        return None

    def _first_row(self, text: Text) -> tuple[int, int]:
        """Its offset, and the number of lines above it."""
        start, lines = text.below(self.options.skip_rows)
        while head := text.read(start, start + _HEAD_BYTES):
            empty = head[: len(head) - len(head.lstrip(b"\r\n" + self.filler))]
            if text.is_end(start + len(empty)):
                return start + len(empty), lines
            # A CR at the very end may be the first half of a CRLF.
            if not (end := Lines().last_end(empty.removesuffix(b"\r") if empty == head else empty, True)):
                break
            start, lines = text.piece(start, start + end).end, lines + count_lines(empty[:end])
        return start, lines

    def _row(self, text: Text, start: int, delimiter: str) -> _Row:
        syntax = Syntax(delimiter, str(self.options.quote_char))
        piece = text.piece(start, text.record_end(start, record_ends(syntax)))
        record = piece.decode(piece.read())
        if "\0" in record and "\0" not in syntax:  # UTF-16 without a byte order mark
            raise text.source.undecodable(start)
        if len(cells := syntax.cells(record)) > MAX_CELLS:
            raise header.too_wide(text.source.file.path)
        return _Row(syntax, cells, piece.end)

    def _by_header(self, text: Text, start: int, lines: int) -> Layout:
        columns, path, title_lines = self.columns, text.source.file.path, 0
        row = self._likeliest_header(text, start)
        if not header.fit(row.cells, columns).usable and (title := self._title(text, start, lines)):
            start, lines = start + len(title), lines + count_lines(title)
            row, title_lines = self._likeliest_header(text, start), lines
        names = header.without_trailing_blanks(row.cells)
        binding = header.bind(names, columns, path, self._delimiter_remedy(row))
        table = Table(row.syntax, len(row.cells), len(names), "the header")
        lines += count_lines(text.read(start, row.end))
        nameless = tuple(unnamed(position) for position, name in enumerate(names) if not name.strip())
        return Layout(table, binding, row.end, lines, nameless, title_lines)

    def _likeliest_header(self, text: Text, start: int) -> _Row:
        """The row as split by the delimiter that gives the most declared names."""
        first = self._row(text, start, self.delimiters[0])
        rivals = [other for other in self.delimiters[1:] if any(other in cell for cell in first.cells)]
        if not rivals:
            return first
        rows = [first, *(self._row(text, start, delimiter) for delimiter in rivals)]
        return max(rows, key=lambda row: header.fit(row.cells, self.columns))

    def _title(self, text: Text, start: int, lines_above: int) -> bytes:
        lines = _first_lines(text, start)
        numbers = range(lines_above + 1, lines_above + len(lines) + 1)
        for delimiter in self.delimiters:
            syntax = Syntax(delimiter, self.options.quote_char)
            rows = [syntax.cells(line.decode(errors="replace")) for line in lines]
            if index := header.header_below_title(rows, numbers, self.columns, text.source.file.path):
                return b"".join(lines[:index])
        return b""

    def _by_position(self, text: Text, start: int, lines: int) -> Layout:
        columns, row = self.columns, self._row(text, start, self.delimiters[0])
        if not any(re.fullmatch("col_[0-9]+", column.field) for column in columns):
            columns = [structs.replace(column, source_name=unnamed(at)) for at, column in enumerate(columns)]
        if len(row.cells) < len(columns):
            rows = (self._row(text, start, delimiter) for delimiter in self.delimiters)
            row = next((other for other in rows if len(other.cells) >= len(columns)), row)
        elif not any(column.multiple for column in columns):
            self._refuse_rival_delimiter(text, start, row.syntax)
        width, path = len(row.cells), text.source.file.path
        names = [unnamed(position) for position in range(width)]
        for column in columns:
            if column.field not in names and not column.may_be_absent:
                fault = f"{path}, line {lines + 1}: the first row ends after cell {width}, so it has no `{column.name}`"
                raise Fatal(fault, remedy=self._delimiter_remedy(row) or "if it is a title, set `skip_rows`")
        table = Table(row.syntax, width, width, "the first row")
        trailing = () if row.cells[-1] else (names[-1],)  # perhaps only a delimiter at the end of each line
        return Layout(table, header.bind(names, columns, path), start, lines, trailing)

    def _refuse_rival_delimiter(self, text: Text, start: int, chosen: Syntax) -> None:
        """`Smith, J;7` is two cells in either way."""
        lines, width = _first_lines(text, start), len(self.columns)
        for rival in self.delimiters[1:].replace(self.options.decimal_separator, "") if width > 1 else "":
            rows = (chosen._replace(delimiter=rival).cells(line.decode(errors="replace")) for line in lines)
            if all(len(header.without_trailing_blanks(cells)) <= width <= len(cells) for cells in rows if any(cells)):
                fault = (
                    f"{text.source.file.path} has no header, and both {chosen.delimiter!r} and {rival!r} fit its rows"
                )
                raise Fatal(fault, remedy="set `delimiter` in the Source's `options`")

    def _delimiter_remedy(self, row: _Row) -> str:
        if any(cell[:1] == " " and cell.lstrip().startswith(row.syntax.quote) for cell in row.cells):
            return "a quote after a space is read as text; remove the spaces between delimiters and opening quotes"
        found = [other for other in _USUAL_DELIMITERS if other != row.syntax.delimiter and other in row.cells[0]]
        spelled = found[0].replace("\t", "\\t") if found and len(row.cells) == 1 else ""
        return spelled and f'the file seems to need `delimiter: "{spelled}"` in the Source\'s `options`'


def _first_lines(text: Text, start: int) -> list[bytes]:
    return text.read(start, start + _HEAD_BYTES).splitlines(keepends=True)[: header.MAX_TITLE_LINES + 1]
