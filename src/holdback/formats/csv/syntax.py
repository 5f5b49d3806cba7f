"""The grammar of CSV, for one delimiter and quote character.

A quote opens a quoted cell only at the start of a cell. Anywhere else it is text, as in `3" bolt`.
"""

import re
from functools import cache
from itertools import islice
from typing import NamedTuple

from holdback.errors import Fatal
from holdback.formats.input.reader import MAX_RECORD_BYTES
from holdback.formats.input.text import Lines, Piece

MAX_CELLS = 2**14  # a spreadsheet may pad its lines to all of its columns
UNCLOSED_REMEDY = "close the quote; if quotes mean nothing in this file, set `quote_char` to a character that it lacks"

# D and Q stand for the delimiter and the quote. These patterns are for Polars, whose engine never backtracks.
QUOTED = "Q(?:[^Q]|QQ)*Q"
UNQUOTED = r"(?:[^QD\r\n][^D\r\n]*)?"
CELL = f"(?:{QUOTED})?{UNQUOTED}"

# These are for `re`, so they are possessive.
_QUOTED = "Q(?:[^Q]++|QQ)*+Q"
_QUOTES_OF_A_RECORD = rf"(?:[^Q\r\n]*+(?:(?<=[^D\r\n])Q++|{_QUOTED}))*+"


class Syntax(NamedTuple):
    delimiter: str
    quote: str

    def pattern(self, template: str) -> str:
        return template.translate({ord("D"): f"\\x{ord(self.delimiter):02x}", ord("Q"): f"\\x{ord(self.quote):02x}"})

    def cells(self, record: str) -> list[str]:
        """Of a single record, such as the header. Past MAX_CELLS, they are not told apart."""
        record = record.rstrip("\r\n")
        if self.quote not in record:
            return record.split(self.delimiter, MAX_CELLS)
        found = islice(re.finditer(self.pattern(f"({_QUOTED})?+([^D]*+)D"), record + self.delimiter), MAX_CELLS + 1)
        return [(cell[1] or "")[1:-1].replace(self.quote * 2, self.quote) + cell[2] for cell in found]


class RecordEnds(Lines):
    """Finds a block's end without reading the block.

    An odd run of quotes that follows ordinary text either closes a quoted cell or is text itself. What comes next is
    outside quotes in both cases, so scanning can start there.
    """

    def __init__(self, syntax: Syntax) -> None:
        def compiled(template: str) -> re.Pattern[bytes]:
            return re.compile(syntax.pattern(template).encode())

        self.quote = syntax.quote.encode()
        self.foothold = compiled(r"Q(?<=[^DQ\r\n]Q)(?:QQ)*+(?!Q)")
        self.closed_quotes = compiled(_QUOTES_OF_A_RECORD)
        self.record = compiled(rf"{_QUOTES_OF_A_RECORD}[^Q\r\n]*+[\r\n]")
        self.records = compiled(rf"(?:{_QUOTES_OF_A_RECORD}[^Q]*[\r\n])*+")

    def last_end(self, data: bytes, from_record_start: bool) -> int:
        if self.quote not in data:
            return super().last_end(data, from_record_start) if from_record_start else 0
        start = 0
        if not from_record_start:
            if not (foothold := self.foothold.search(data)):
                return 0
            start = foothold.end()
        end = _end(self.records, data, start)
        return end if end > start else 0

    def first_end(self, data: bytes) -> int:
        return _end(self.record, data)

    def unfinished(self, piece: Piece, at_end_of_file: bool) -> Fatal:
        data = piece.read()
        opening = data.find(self.quote, _end(self.closed_quotes, data))
        if opening < 0:
            return super().unfinished(piece, at_end_of_file)
        when = "never closed" if at_end_of_file else f"not closed within the limit of {MAX_RECORD_BYTES >> 20} MiB"
        return piece.text.fatal(piece.start + opening, f"a quote is opened and {when}", UNCLOSED_REMEDY)


record_ends = cache(RecordEnds)


def _end(pattern: re.Pattern[bytes], data: bytes, start: int = 0) -> int:
    found = pattern.match(data, start)
    return found.end() if found else start
