"""A block of CSV as a table of text.

Polars' parser is fast, but it pads a short row, makes a row of an empty line and is misled by a stray quote. So it is
trusted only with text that has been shown to have none of these. Any other block is first split into records, which
are put into regular form.
"""

import polars as pl
from msgspec import Struct

from holdback.errors import Fatal
from holdback.formats.csv.reader_syntax import CELL, QUOTED, UNCLOSED_REMEDY, UNQUOTED, Syntax
from holdback.formats.input.header import unnamed
from holdback.formats.input.reader import BROKEN, BROKEN_TEXT, Records
from holdback.formats.input.text import Piece, numbered_lines
from holdback.values.hidden import LINE

_SPACES = " \t"
_WIDE = 32
# Polars looks at how its input starts, to find gzip, zlib, zstd or a byte order mark.
_MAGIC = (b"\x1f", b"x", b"(", b"\xef")
_RECORD, _COUNT, _GARBLED = "record", "count", "garbled"


class Table(Struct, frozen=True):
    """Parses into `col_0`, `col_1`, … and LINE, and marks broken lines. An empty cell may be null."""

    syntax: Syntax
    width: int
    named: int  # the cells past these come from a delimiter at the end of each line, so they must be empty
    model: str  # what sets the width: "the header" or "the first row"

    def parse(self, piece: Piece) -> Records:
        data = piece.read()
        if not data.endswith(b"\n"):
            data += b"\n"
        has_quotes = self.syntax.quote.encode() in data
        text = piece.whole_text(data) if has_quotes or b"\r" in data else None
        quoted = None
        regular = text is None or b"\r" not in data or not text.str.contains(r"\r[^\n]").item()
        if regular and has_quotes and text is not None:
            quoted = self._quoted_parts(text)
            regular = quoted is not None
        has_breaks = quoted is not None and quoted.str.contains("\n", literal=True).any()
        if regular and (cells := self._parse_regular(data, quoted)) is not None:
            return self._numbered(cells, has_breaks)
        text = piece.whole_text(data) if text is None else text
        records = self._split_records(text) if has_quotes and (has_breaks or not regular) else numbered_lines(text)
        return Records(self._parse_records(records.cells, piece, regular), records.lines)

    def _quoted_parts(self, text: pl.Series) -> pl.Series | None:
        """What stands between quotes. None unless each quote is doubled, or stands at an end of its cell."""
        parts = text.str.split(self.syntax.quote).explode()
        outside, delimiter = pl.first(), self.syntax.delimiter
        before, after = outside.head(len(parts) // 2), outside.slice(1)
        opens = before.str.ends_with(delimiter) | before.str.ends_with("\n") | (before == "")
        closes = after.str.starts_with(delimiter) | after.str.starts_with("\n") | after.str.starts_with("\r")
        sound = (
            len(parts) % 2 and parts.gather_every(2).to_frame().select((opens & (closes | (after == ""))).all()).item()
        )
        return parts.gather_every(2, 1) if sound else None

    def _parse_regular(self, data: bytes, quoted: pl.Series | None) -> pl.DataFrame | None:
        """None unless every row has the right number of cells, and something in them."""
        if self.width > _WIDE and quoted is None and data.count(b"\n") * self.width > len(data):
            return None  # padding so many empty lines could take all the memory
        try:
            cells = self._read_csv(data, ragged=False)
        except pl.exceptions.ComputeError, pl.exceptions.SchemaError:
            return None
        if cells.to_series(-1).has_nulls():  # as it would after padding
            delimiters = data.count(self.syntax.delimiter.encode())
            if quoted is not None:
                delimiters -= int(quoted.str.count_matches(self.syntax.delimiter, literal=True).sum())
            if delimiters != cells.height * (self.width - 1):
                return None
        if any(cells.to_series(position).count() for position in range(self.named, self.width)):
            return None
        return None if _may_have_empty_row(cells) else cells

    def _read_csv(self, data: bytes, *, ragged: bool) -> pl.DataFrame:
        shielded = data.startswith(_MAGIC)
        return pl.read_csv(
            b"\n" + data if shielded else data,
            skip_lines=int(shielded),
            has_header=False,
            separator=self.syntax.delimiter,
            quote_char=self.syntax.quote,
            schema=dict.fromkeys(map(unnamed, range(self.width)), pl.String),
            truncate_ragged_lines=ragged,
            extra_columns="ignore" if ragged else "raise",
            missing_columns="insert" if ragged else "raise",
        )

    def _numbered(self, cells: pl.DataFrame, has_breaks: bool) -> Records:
        if not has_breaks:
            return Records(cells.with_row_index(LINE, 1), cells.height)
        breaks = cells.select(pl.all().str.contains("\n", literal=True).any())
        holders = pl.col(column.name for column in breaks if column.item())
        lines = cells.select(pl.sum_horizontal(holders.str.count_matches("\n", literal=True)) + 1).to_series()
        return _starting_lines(cells, lines)

    def _split_records(self, text: pl.Series) -> Records:
        records = text.str.extract_all(self.syntax.pattern(rf"{CELL}(?:D{CELL})*(?:\r\n?|\n)")).explode()
        bare = records.str.strip_suffix("\n").str.strip_suffix("\r")
        return _starting_lines(bare.to_frame(BROKEN_TEXT), records.str.count_matches(r"\r\n?|\n"))

    def _parse_records(self, records: pl.DataFrame, piece: Piece, regular: bool) -> pl.DataFrame:
        pattern, delimiter, written = self.syntax.pattern, self.syntax.delimiter, pl.col(BROKEN_TEXT)
        records = records.filter(written.str.contains(pattern(f"[^D{_SPACES}]")))
        records = records.with_columns(written.alias(_RECORD), pl.lit(False).alias(_GARBLED))
        if not regular:
            records = self._requoted(records, piece)
        data = records[_RECORD].str.join("\n").cast(pl.Binary).item()
        cells = self._read_csv(data + b"\n" if data else data, ragged=True)
        unquoted = pl.col(_RECORD).str.replace_all(pattern("Q[^Q]*Q"), "")
        records = records.with_columns((unquoted.str.count_matches(delimiter, literal=True) + 1).alias(_COUNT))
        cells = cells.hstack(records.drop(_RECORD)).with_columns(self._fault().alias(BROKEN)).drop(_COUNT, _GARBLED)
        return cells.with_columns(pl.when(pl.col(BROKEN).is_not_null()).then(written).alias(BROKEN_TEXT))

    def _requoted(self, records: pl.DataFrame, piece: Piece) -> pl.DataFrame:
        """Puts quotes around the cells that hold a stray one, and marks those with text after a closing quote."""
        pattern, (delimiter, quote) = self.syntax.pattern, self.syntax

        def made_of(cell: str) -> pl.Expr:
            return pl.col(_RECORD).str.contains(pattern(f"^(?:{cell})(?:D(?:{cell}))*$"))

        odd = records.with_row_index().filter(~made_of(f"{QUOTED}|[^QD]*"))
        if odd.is_empty():
            return records
        # A quote that was left open seems to be closed by the next one, on some later line.
        runaway = odd.filter(
            pl.col(_RECORD).str.contains(pattern(rf"^(?:{CELL}D)*Q(?:[^Q]|QQ)*[\r\n](?:[^Q]|QQ)*Q(?: *[^QD ]| +Q)"))
        )
        if not runaway.is_empty():
            line = piece.text.line_at(piece.start) + runaway[LINE][0] - 1
            fault = "a quote is opened, and the next one stands in the middle of a cell on a later line"
            raise Fatal(f"{piece.text.file.path}, line {line}: {fault}", remedy=UNCLOSED_REMEDY)
        cell = pl.element().str.strip_suffix(delimiter)
        requoted = (
            pl.when(cell.str.contains(pattern(f"^{QUOTED} *$")))
            .then(cell.str.strip_chars_end(" "))
            .otherwise(quote + cell.str.replace_all(quote, quote * 2, literal=True) + quote)
        )
        cells = (pl.col(_RECORD) + delimiter).str.extract_all(pattern(f"{CELL}D"))
        mended = odd.select(
            cells.list.eval(requoted).list.join(delimiter), (~made_of(f"{QUOTED} *|{UNQUOTED}")).alias(_GARBLED)
        )
        return records.with_columns(records[column.name].scatter(odd["index"], column) for column in mended)

    def _fault(self) -> pl.Expr:
        count = pl.col(_COUNT)
        trailing = (count == self.width + 1) & pl.col(BROKEN_TEXT).str.ends_with(self.syntax.delimiter)
        miscounted = pl.format(
            f"has {{}} {{}}, but {self.model} has {self.width}{{}}",
            pl.when(count != self.width).then(count),
            pl.when(count == 1).then(pl.lit("cell")).otherwise(pl.lit("cells")),
            pl.when(trailing).then(pl.lit("; it ends with a delimiter")).otherwise(pl.lit("")),
        )
        spare = (pl.col(unnamed(position)).str.strip_chars(_SPACES) != "" for position in range(self.named, self.width))
        return pl.coalesce(
            pl.when(_GARBLED).then(pl.lit("has text after a closing quote; a quote inside quotes is written twice")),
            miscounted,
            pl.when(pl.any_horizontal(False, *spare)).then(pl.lit("has a value past the header's last name")),
        )


def _may_have_empty_row(cells: pl.DataFrame) -> bool:
    """Nearly always the first column settles it."""
    for name in cells.columns:
        # Spaces and tabs sort before every visible character.
        empty = (cells[name] < "!").fill_null(True)
        if not empty.any():
            return False
        cells = cells.filter(empty)
    return True


def _starting_lines(records: pl.DataFrame, lines: pl.Series) -> Records:
    """`lines` is how many each record spans."""
    return Records(records.with_columns((lines.cum_sum() - lines + 1).alias(LINE)), int(lines.sum()))
