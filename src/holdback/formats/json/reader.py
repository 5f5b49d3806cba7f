"""Reading JSON: an array of objects, or an object on each line."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Literal

import msgspec
import polars as pl

from holdback.config import Model
from holdback.errors import Fatal, Refused
from holdback.formats.input.fanning import fanned
from holdback.formats.input.fields import TOO_LARGE, Fields, piece_bytes, unicode_file
from holdback.formats.input.files import InputFile, fault_at
from holdback.formats.input.reader import MAX_RECORD_BYTES, Block, FormatReader, ReadBlock, Reading
from holdback.formats.input.text import Lines, Piece, Text, TextBlock, TextFile
from holdback.formats.json.cursor import Cursor
from holdback.formats.json.records import JsonParser
from holdback.formats.json.shape import JsonShape
from holdback.formats.json.syntax import SMALLER, WHITE, Malformed, value_length
from holdback.values import LINE

_HEAD_BYTES = 2**20


class Options(Model, frozen=True):
    format: Literal["array", "ndjson", "object"] | None = None
    record_path: str | None = None


class Reader(FormatReader):
    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.options = reading.options_as(Options)
        self.path = _keys(self.options)

    def blocks(self, file: InputFile, block_bytes: int, extras: bool) -> Iterator[Block]:
        shape = JsonShape(self.reading.columns, self.reading.split_to_rows, extras)
        if shape.splits:
            reread = partial(_fanned_lines, TextFile(file), shape)
            blocks = fanned(self.fields(file, block_bytes), shape, block_bytes)
            return (ReadBlock(block.records, reread) for block in blocks)
        pieces = self._pieces(file, block_bytes, shape)
        return (TextBlock(piece, parser, skipped, by_lines=not parser.in_array) for parser, piece, skipped in pieces)

    def fields(self, file: InputFile, block_bytes: int) -> Iterator[Fields]:
        """The records before any split, with the lines of the file. A value is its JSON text."""
        shape, before = JsonShape(self.reading.columns, self.reading.split_to_rows, extras=True), 0
        for parser, piece, skipped in self._pieces(file, block_bytes, shape):
            (records, entries, _), lines = parser.fields(piece)
            yield Fields(records.with_columns(pl.col(LINE) + before + skipped), entries, partial(fault_at, file.path))
            before += skipped + lines

    def _pieces(self, file: InputFile, block_bytes: int, shape: JsonShape) -> Iterator[tuple[JsonParser, Piece, int]]:
        """Each piece, with the number of line ends between it and the one before."""
        with unicode_file(file).open() as text:
            cursor, size, form = Cursor(text), piece_bytes(block_bytes), self.options.format
            if not (first := cursor.peek()):
                return
            in_array = bool(self.path) or form == "array" or (form is None and first == b"[")
            if in_array:
                pieces = cursor.items(self.path, size)
            else:
                _refuse_spread_object(text, cursor.at)
                self._note_wrapper(text, cursor.at)
                pieces = text.pieces(cursor.at, size, _JsonLines())
            parser = JsonParser(shape, in_array)
            for piece in pieces:
                yield parser, piece, cursor.skipped_lines()

    def _note_wrapper(self, text: Text, start: int) -> None:
        """An export on one line, such as {"data": […]}, would pass for a single record."""
        end = text.record_end(start, _JsonLines())
        if self.reading.split_to_rows or not text.is_end(end):
            return
        with suppress(msgspec.DecodeError, RecursionError, UnicodeError):  # these are reported when the line is read
            members = msgspec.json.decode(text.read(start, end), type=dict[str, msgspec.Raw])
            fields = [f"{column.field}." for column in self.reading.columns]
            arrays = [key for key, value in members.items() if re.search(rb"\[\s*\{", memoryview(value))]
            if arrays and not any(field.startswith(f"{key}.") for key in members for field in fields):
                message = (
                    "%s is one object with none of the declared columns; if its records are in `%s`, set `record_path`"
                )
                logging.getLogger("holdback").warning(message, text.source.file.path, arrays[0][:80])


class _JsonLines(Lines):
    def unfinished(self, piece: Piece, at_end_of_file: bool) -> Fatal:
        return piece.text.fatal(piece.start, TOO_LARGE, SMALLER)


def _fanned_lines(file: TextFile, shape: JsonShape, text: str) -> pl.DataFrame | None:
    """None if they give no rows, or too many for one block."""
    data = text.encode()
    fields, _ = JsonParser(shape, in_array=False).fields(Piece(file, 0, len(data), data))
    blocks = list(islice(fanned([fields], shape, MAX_RECORD_BYTES), 2))
    return blocks[0].records.cells if len(blocks) == 1 else None


def _keys(options: Options) -> list[str]:
    path = options.record_path
    if path is None:
        if options.format == "object":
            remedy = "give the dotted keys that lead to the array of records, as in `record_path: data.rows`"
            raise Refused("`format: object` needs a `record_path`", at=options.format, remedy=remedy)
        return []
    if path.startswith(("$.", "/")) or "" in path.split("."):
        remedy = "write only the keys from the root, joined by dots, as in `data.rows`"
        raise Refused(f"`{path}` is not a JSON `record_path`", code="E363", at=path, remedy=remedy)
    return path.split(".")


def _refuse_spread_object(text: Text, start: int) -> None:
    """Read line by line, such a file would give only broken lines, or take an inner object for a record."""
    head, is_last = text.read(start, start + _HEAD_BYTES), text.is_end(start + _HEAD_BYTES)
    if not head.startswith(b"{"):
        return
    try:
        length = value_length(head, is_last)
    except Malformed:
        return
    lines = [line for line in head[:length].splitlines() if line.strip(WHITE)]
    # Two lines that never close may be a broken record and a good one.
    if len(lines) > 1 and (lines[0].strip(WHITE) == b"{" or length == len(head) or (length is None and len(lines) > 2)):
        remedy = (
            "set `record_path` in the Source's `options` to the keys that lead to its array of records; "
            "if the object is itself a record, put it on one line or inside [ and ]"
        )
        raise text.source.fatal(start, "there is one JSON object over several lines", remedy)
