"""A piece of a JSON file as records: its lines, or a run of an array's items."""

from collections.abc import Iterator
from operator import itemgetter

import msgspec
import polars as pl
from msgspec import Raw, Struct

from holdback.formats.input.fields import MAX_DEPTH, MAX_VALUES, TOO_DEEP, TOO_LARGE, VALUE, Fields, with_line_feeds
from holdback.formats.input.reader import MAX_RECORD_BYTES, Records, with_broken
from holdback.formats.input.text import Piece
from holdback.formats.json.shape import JsonShape
from holdback.formats.json.syntax import SMALLER, count_values, depth_of, explained
from holdback.formats.json.uniform import uniform_values
from holdback.formats.json.values import members
from holdback.values import LINE

_object = msgspec.json.Decoder(dict[str, Raw]).decode
_items = msgspec.json.Decoder(list[Raw]).decode


class JsonParser(Struct, frozen=True):
    shape: JsonShape
    in_array: bool

    def parse(self, piece: Piece) -> Records:
        data = _utf8(piece)
        if uniform := uniform_values(data, self.in_array, self.shape.declared_objects):
            cells = self.shape.uniform_cells(*uniform)
        else:
            cells = self.shape.cells(self._fields(data, piece))
        return Records(cells, data.count(b"\n"))

    def fields(self, piece: Piece) -> tuple[Fields, int]:
        """With the number of line ends in the piece."""
        data = _utf8(piece)
        return self._fields(data, piece), data.count(b"\n")

    def _fields(self, data: bytes, piece: Piece) -> Fields:
        texts = _array_items(data, piece) if self.in_array else enumerate(data.split(b"\n"), 1)
        objects, lines, broken = [], [], []
        for line, text in filter(itemgetter(1), texts):
            if len(text) > MAX_VALUES and (len(text) > MAX_RECORD_BYTES or count_values(text) > MAX_VALUES):
                raise piece.blame(line, TOO_LARGE, SMALLER)
            try:
                objects.append(_object(text.replace(b"\n", b" ")))
            except RecursionError:
                raise piece.blame(line, TOO_DEEP, "correct the file there") from None
            except msgspec.DecodeError as error:
                if not text.strip():
                    continue
                broken.append((len(objects), self._fault(error), text.decode()))
                objects.append({})
            lines.append(line)
        records = with_broken(pl.Series(LINE, lines, pl.UInt32).to_frame(), broken)
        fields = Fields(records, members(objects), piece.blame)
        del objects
        _check_depth(fields)
        return self.shape.flattened(fields, 0)

    def _fault(self, error: msgspec.DecodeError) -> str:
        if isinstance(error, msgspec.ValidationError):
            return "has an array item that is not an object" if self.in_array else "is not a JSON object"
        return f"is not one JSON object ({explained(error)[0]})"


def _utf8(piece: Piece) -> bytes:
    data = piece.read()
    try:
        data.isascii() or data.decode()
    except UnicodeDecodeError as error:
        fault = "there are bytes that are not UTF-8 text"
        raise piece.text.fatal(piece.start + error.start, fault, "save the file in the encoding UTF-8") from None
    return with_line_feeds(data)


def _array_items(data: bytes, piece: Piece) -> Iterator[tuple[int, bytes]]:
    with piece.text.file.failures("run again once the file is complete"):  # it was well-formed when it was cut
        items = _items(b"[" + data + b"]")
    line, start, end = 1, 0, 0
    for item in map(bytes, items):
        previous, start = start, data.index(item[0], end)
        line, end = line + data.count(b"\n", previous, start), start + len(item)
        yield line, item


def _check_depth(fields: Fields) -> None:
    long = fields.entries.filter(VALUE.str.len_bytes() >= 2 * MAX_DEPTH)
    doubtful = long.filter(VALUE.str.count_matches(r"[\[{]") >= MAX_DEPTH)
    for row, value in doubtful.select("row", VALUE.cast(pl.Binary)).iter_rows():
        if depth_of(value) >= MAX_DEPTH:
            raise fields.fault(row, TOO_DEEP, "correct the file there")
