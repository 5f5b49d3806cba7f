"""Reading fixed-width records. Positions are bytes of the file, in its own encoding."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

import polars as pl
from msgspec import Struct

from holdback.config import Model
from holdback.errors import Fatal, Refused
from holdback.formats.input.decoding import END_MARK, check_encoding
from holdback.formats.input.files import InputFile
from holdback.formats.input.header import extras_column
from holdback.formats.input.reader import (
    BROKEN,
    BROKEN_TEXT,
    MAX_RECORD_BYTES,
    Block,
    Dialect,
    FormatReader,
    Reading,
    Records,
)
from holdback.formats.input.text import Lines, Piece, Text, TextBlock, TextFile, numbered_lines
from holdback.formats.input.weights import least_row_bytes
from holdback.formats.schema import Column, Count
from holdback.values import LINE, NUMBERS, hidden

_LENGTH = hidden("length")


class Options(Model, frozen=True):
    line_separator: Literal["lf", "cr_lf", "crlf", "none"] = "lf"
    encoding: str = "utf-8"
    skip_rows: Count = 0
    skip_footer: Count = 0


class Reader(FormatReader):
    may_have_extras = False
    dialect = Dialect(one_letter_bools=True, flat=True)

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.options = options = reading.options_as(Options)
        self.encoding, self.separated = check_encoding(options.encoding), options.line_separator != "none"
        if not self.separated and (options.skip_rows or options.skip_footer):
            fault = "`skip_rows` and `skip_footer` count lines, and `line_separator: none` has none"
            raise Refused(fault, at=options.line_separator, remedy="remove them")
        if not self.separated and "".encode(self.encoding):
            fault = f"with `line_separator: none`, the `encoding` {self.encoding} needs its byte order"
            raise Refused(fault, at=options.encoding, remedy=f"write {self.encoding}-le or {self.encoding}-be")
        self.spans = {column.name: column.span() for column in reading.columns}
        self.length = max(end for _, end in self.spans.values())
        for column in reading.columns:
            if self.spans[column.name][1] > MAX_RECORD_BYTES:
                raise column.refused(f"ends past the limit of {MAX_RECORD_BYTES >> 20} MiB", "check its position")
        self.selection = (*map(_stripped, reading.columns), *_broken(self.spans), pl.col(LINE))

    def as_read(self, text: pl.Expr, column: Column) -> pl.Expr:
        text = text.str.strip_chars() if column.trim else text
        return text if column.multiple else text.replace("", None)

    def blocks(self, file: InputFile, block_bytes: int, extras: bool) -> Iterator[Block]:
        # Writing a row of nulls gives a line of spaces.
        blank_is_row = all(column.may_be_absent for column in self.reading.columns)
        selection = (*self.selection, extras_column({})) if extras else self.selection
        parser = _Parser(self.spans, self.length, self.encoding, self.separated, blank_is_row, selection)
        # Without separators, records are cut from the file's own bytes and decoded afterwards.
        encoding = self.encoding if self.separated else "utf-8"
        with TextFile(file, encoding, self.options.skip_footer, is_raw=not self.separated).open() as text:
            start, lines_above = text.below(self.options.skip_rows)
            pieces = self._lines(text, start, block_bytes) if self.separated else self._runs(text, block_bytes)
            for piece in pieces:
                yield TextBlock(piece, parser, lines_above, by_lines=self.separated)
                lines_above = 0

    def _lines(self, text: Text, start: int, block_bytes: int) -> Iterator[Piece]:
        if not text.is_end(start) and text.is_end(end := text.record_end(start, Lines())):
            records, rest = divmod(len(text.read(start, end).rstrip(b"\r\n")), self.length)
            if records > 1 and not rest:
                message = "%s is one line as long as %d records; if that is what it holds, set `line_separator: none`"
                logging.getLogger("holdback").warning(message, text.source.file.path, records)
        return text.pieces(start, block_bytes, Lines(), len(self.spans))

    def _runs(self, text: Text, block_bytes: int) -> Iterator[Piece]:
        size = max(1, block_bytes // max(self.length, least_row_bytes(len(self.spans)))) * self.length
        mark = "\ufeff".encode(self.encoding, "ignore")
        start = len(mark) if mark and text.read(0, len(mark)) == mark else text.start
        while (end := text.reach(start + size)) > start:
            yield text.piece(start, end)
            start = end


class _Parser(Struct, frozen=True):
    spans: dict[str, tuple[int, int]]
    length: int
    encoding: str
    separated: bool
    blank_is_row: bool
    selection: tuple[pl.Expr, ...]

    def parse(self, piece: Piece) -> Records:
        data = piece.read()
        records, count = numbered_lines(piece.whole_text(data)) if self.separated else self._unseparated(piece, data)
        cells = records.hstack(self._fields(records[BROKEN_TEXT]))
        filled = pl.col(BROKEN_TEXT).str.contains(r"\S")
        cells = cells.filter(filled | (pl.col(_LENGTH) >= self.length) if self.blank_is_row else filled)
        return Records(cells.select(self.selection), count)

    def _unseparated(self, piece: Piece, data: bytes) -> Records:
        data = data.removesuffix(END_MARK) if len(data) % self.length else data
        starts = range(0, len(data), self.length)
        texts = pl.Series(BROKEN_TEXT, [self._decoded(data[at : at + self.length]) for at in starts], pl.String)
        for failed, fault, remedy in (
            (texts.is_null(), f"is not {self.encoding} text", "check the widths, and set `encoding` to the file's own"),
            (texts.str.contains(r"[\r\n][^\r\n]"), "has a line end in it", "set `line_separator: lf`"),
        ):
            if failed.any():
                number = piece.start // self.length + failed.arg_true()[0] + 1
                raise Fatal(f"{piece.text.file.path}: record {number} {fault}", remedy=remedy)
        return Records(texts.to_frame().with_row_index(LINE, 1), len(texts))

    def _fields(self, records: pl.Series) -> pl.DataFrame:
        """Each field's text, and each record's length in bytes. A field that cuts a character in two is null."""
        record, frame = pl.first(), records.to_frame()
        mark = len("".encode(self.encoding))
        slices = [(name, start, end - start) for name, (start, end) in self.spans.items()]
        if self.encoding == "utf-8":
            data = record.cast(pl.Binary)
            fields = {name: data.bin.slice(start, width).cast(pl.String) for name, start, width in slices}
            with suppress(pl.exceptions.ComputeError):
                return frame.select(record.str.len_bytes().alias(_LENGTH), **fields)
        elif len(text := records.str.join().item()) == len(text.encode(self.encoding, "replace")):
            fields = {name: record.str.slice(start, width) for name, start, width in slices}
            return frame.select(record.str.len_chars().alias(_LENGTH), **fields)
        raw = [text.encode(self.encoding, "replace")[mark:] for text in records.to_list()]
        texts = {name: [self._decoded(data[start:end]) for data in raw] for name, (start, end) in self.spans.items()}
        lengths = pl.Series(_LENGTH, list(map(len, raw)), pl.UInt32)
        return pl.DataFrame(texts, dict.fromkeys(texts, pl.String)).with_columns(lengths)

    def _decoded(self, data: bytes) -> str | None:
        try:
            return data.decode(self.encoding)
        except UnicodeError:
            return None


def _stripped(column: Column) -> pl.Expr:
    field = value = pl.col(column.name)
    if column.trim:
        if column.pad != " ":
            value = (value.str.strip_chars_start if column.right_justified else value.str.strip_chars_end)(column.pad)
        value = value.str.strip_chars()
        if column.pad == "0" and column.kind in NUMBERS:
            value = pl.when((value == "") & field.str.contains("0", literal=True)).then(pl.lit("0")).otherwise(value)
    cell = pl.when(field != "").then(value) if column.multiple else value.replace("", None)
    return cell.alias(column.name)


def _broken(spans: dict[str, tuple[int, int]]) -> tuple[pl.Expr, pl.Expr]:
    length = pl.col(_LENGTH)
    ends_inside = (
        pl.when(length.is_between(start, end, closed="none")).then(pl.lit(f"ends inside the field `{name}`"))
        for name, (start, end) in spans.items()
    )
    advice = "positions count bytes, not letters"
    cuts = (
        pl.when(pl.col(name).is_null()).then(pl.lit(f"has half a character in the field `{name}`; {advice}"))
        for name in spans
    )
    fault = pl.coalesce(*ends_inside, *cuts)
    return fault.alias(BROKEN), pl.when(fault.is_not_null()).then(BROKEN_TEXT).alias(BROKEN_TEXT)
