"""A block of CSV as a table of text.

Polars' parser is fast, but it pads a short row, makes a row of an empty line and is misled by a stray quote. So it is
trusted only with text that has been shown to have none of these. Any other block is first split into records, which
are put into regular form.
"""

import polars as pl
from msgspec import Struct

from holdback.formats.csv.quotes import GARBLED, RECORD, quotes_are_regular, requoted
from holdback.formats.csv.syntax import CELL, MAX_CELLS, Syntax
from holdback.formats.input.header import unnamed
from holdback.formats.input.reader import BROKEN, BROKEN_TEXT, Records
from holdback.formats.input.text import Piece, numbered_lines
from holdback.values.hidden import LINE

_SPACES = " \t"
# Polars looks at how its input starts, to find gzip, zlib, zstd or a byte order mark.
_MAGIC = (b"\x1f", b"x", b"(", b"\xef")
_COUNT = "count"
_LIKELIEST = 3  # quotes are looked for in this many columns, those with the most text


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
        cells = self._read_if_whole(data)
        if cells is not None and self._accounts_for(cells, data):
            return Records(cells.with_row_index(LINE, 1), cells.height)
        text, has_quotes = piece.whole_text(data), self.syntax.quote.encode() in data
        regular = not (b"\r" in data and text.str.contains(r"\r[^\n]").item())
        regular = regular and (not has_quotes or quotes_are_regular(data, text, self.syntax))
        if regular and cells is not None and (records := self._as_regular(cells, data, has_quotes)) is not None:
            return records
        written, lines = self._split_records(text, regular) if has_quotes else numbered_lines(text)
        written = written.filter(pl.col(BROKEN_TEXT).str.contains(self.syntax.pattern(f"[^D{_SPACES}]")))
        written = written.with_columns(pl.col(BROKEN_TEXT).alias(RECORD), pl.lit(False).alias(GARBLED))
        return Records(self._parse_records(written if regular else requoted(written, piece, self.syntax)), lines)

    def _read_if_whole(self, data: bytes) -> pl.DataFrame | None:
        """None unless every row has something in it, and no cell too many."""
        try:
            cells = self._read_csv(data, ragged=False)
        except pl.exceptions.ComputeError, pl.exceptions.SchemaError:
            return None
        spare = any(cells.to_series(position).count() for position in range(self.named, self.width))
        return None if spare or _may_have_empty_row(cells) else cells

    def _accounts_for(self, cells: pl.DataFrame, data: bytes) -> bool:
        """A quick proof for the usual block, which has quotes only around the cells that hold a delimiter.

        With no row padded, every byte of it is in a cell, ends one, or is one of those quotes.
        """
        if cells.to_series(-1).has_nulls():
            return False
        returns = data.count(b"\r") if b"\r" in data else 0
        if returns and not returns == cells.height == data.count(b"\r\n"):
            return False
        sizes = cells.select(pl.all().str.len_bytes().sum()).row(0)
        quotes = len(data) - returns - sum(sizes) - cells.height * self.width
        for _, position in sorted(zip(sizes, range(self.width), strict=True), reverse=True)[:_LIKELIEST]:
            if quotes > 0:
                quoted = cells.to_series(position).filter(
                    cells.to_series(position).str.contains(self.syntax.delimiter, literal=True)
                )
                if quoted.str.contains(r"[\r\n]").any():
                    return False
                quotes -= 2 * len(quoted)
        return quotes == 0

    def _as_regular(self, cells: pl.DataFrame, data: bytes, has_quotes: bool) -> Records | None:
        """None if a row is short."""
        if cells.to_series(-1).has_nulls():  # as it would after padding
            quoted = self._delimiters_within(cells).sum() if has_quotes else 0
            if data.count(self.syntax.delimiter.encode()) - quoted != cells.height * (self.width - 1):
                return None
        line_ends = data.count(b"\n") if has_quotes else cells.height
        if line_ends == cells.height:
            return Records(cells.with_row_index(LINE, 1), cells.height)
        return _starting_lines(cells, _lines_spanned(cells, line_ends))

    def _delimiters_within(self, cells: pl.DataFrame) -> pl.Series:
        counts = pl.all().str.count_matches(self.syntax.delimiter, literal=True)
        return cells.select(pl.sum_horizontal(counts)).to_series()

    def _read_csv(self, data: bytes, *, ragged: bool) -> pl.DataFrame:
        # Polars sizes its work by the first record. One of ours is put ahead of a doubtful one, at the cost of a copy.
        line, ended, _ = data[:MAX_CELLS].partition(b"\n")
        shielded = ragged or not ended or line.count(self.syntax.quote.encode()) % 2 == 1 or line.startswith(_MAGIC)
        ours = self.syntax.delimiter.join([self.syntax.quote * 2] * self.width) + "\n"
        return pl.read_csv(
            ours.encode() + data if shielded else data,
            has_header=False,
            infer_schema_length=0,
            separator=self.syntax.delimiter,
            quote_char=self.syntax.quote,
            schema=dict.fromkeys(map(unnamed, range(self.width)), pl.String),
            truncate_ragged_lines=ragged,
        ).slice(int(shielded))

    def _split_records(self, text: pl.Series, regular: bool) -> Records:
        lines = numbered_lines(text)
        written, record = lines.cells[BROKEN_TEXT], self.syntax.pattern(f"{CELL}(?:D{CELL})*")
        if regular:
            left_open = written.str.count_matches(self.syntax.quote, literal=True) % 2 == 1
        else:
            left_open = ~written.str.contains(f"^{record}$")
        if not left_open.any():
            return lines
        records = text.str.extract_all(rf"{record}(?:\r\n?|\n)").explode()
        bare = records.str.strip_suffix("\n").str.strip_suffix("\r")
        return _starting_lines(bare.to_frame(BROKEN_TEXT), records.str.count_matches(r"\r\n?|\n"))

    def _parse_records(self, records: pl.DataFrame) -> pl.DataFrame:
        data = records[RECORD].str.join("\n").cast(pl.Binary).item()
        cells = self._read_csv(data + b"\n" if data else data, ragged=True)
        cells = cells.hstack([*records.drop(RECORD), self._counts(records[RECORD], cells).alias(_COUNT)])
        cells = cells.with_columns(self._fault().alias(BROKEN)).drop(_COUNT, GARBLED)
        return cells.with_columns(pl.when(pl.col(BROKEN).is_not_null()).then(BROKEN_TEXT).alias(BROKEN_TEXT))

    def _counts(self, records: pl.Series, cells: pl.DataFrame) -> pl.Series:
        """The number of cells in each record."""
        delimiter, quote = self.syntax
        counts = records.str.count_matches(delimiter, literal=True) + 1
        has_quotes = records.str.contains(quote, literal=True)
        if has_quotes.any():
            within = self._delimiters_within(cells.filter(has_quotes))
            counts.scatter(has_quotes.arg_true(), counts.filter(has_quotes) - within)
        if (too_long := has_quotes & (counts > self.width)).any():  # their last cells were not parsed
            bare = records.filter(too_long).str.replace_all(self.syntax.pattern("Q[^Q]*Q"), "")
            counts.scatter(too_long.arg_true(), bare.str.count_matches(delimiter, literal=True) + 1)
        return counts

    def _fault(self) -> pl.Expr:
        count = pl.col(_COUNT)
        trailing = (count == self.width + 1) & pl.col(BROKEN_TEXT).str.ends_with(self.syntax.delimiter)
        miscounted = pl.format(
            f"has {{}} {{}}, but {self.model} has {self.width}{{}}",
            pl.when(count != self.width).then(count),
            pl.when(count == 1).then(pl.lit("cell")).otherwise(pl.lit("cells")),
            pl.when(trailing)
            .then(pl.lit("; it ends with a delimiter"))
            .when(count == 1)
            .then(pl.lit(" (`skip_footer` drops notes below the rows)"))
            .otherwise(pl.lit("")),
        )
        spare = (pl.col(unnamed(position)).str.strip_chars(_SPACES) != "" for position in range(self.named, self.width))
        return pl.coalesce(
            pl.when(GARBLED).then(pl.lit("has text after a closing quote; a quote inside quotes is written twice")),
            miscounted,
            pl.when(pl.any_horizontal(False, *spare)).then(pl.lit("has a value past the header's last name")),
        )


def _lines_spanned(cells: pl.DataFrame, total: int) -> pl.Series:
    """By each row. Line breaks are likeliest in the longest texts, and the search ends once all are found."""
    lines = pl.repeat(1, cells.height, dtype=pl.UInt32, eager=True)
    for column in sorted(cells, key=pl.Series.estimated_size, reverse=True):
        lines += column.str.count_matches("\n", literal=True).fill_null(0)
        if lines.sum() == total:
            break
    return lines


def _may_have_empty_row(cells: pl.DataFrame) -> bool:
    """Nearly always the first column settles it."""
    empty = None
    for position in range(cells.width):
        # Spaces and tabs sort before every visible character.
        blank = (cells.to_series(position) < "!").fill_null(True)
        empty = blank if empty is None else empty & blank
        if not empty.any():
            return False
    return True


def _starting_lines(records: pl.DataFrame, lines: pl.Series) -> Records:
    """`lines` is how many each record spans."""
    return Records(records.with_columns((lines.cum_sum() - lines + 1).alias(LINE)), int(lines.sum()))
