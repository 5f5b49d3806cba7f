"""Records whose fields differ from one to the next, as in JSON and XML: a long table with a line for each field."""

import json
from collections.abc import Callable, Sequence
from typing import NamedTuple

import polars as pl

from holdback.errors import Fatal
from holdback.formats.input.decoding import check_encoding
from holdback.formats.input.files import InputFile
from holdback.formats.input.reader import MAX_RECORD_BYTES
from holdback.formats.input.text import TextFile
from holdback.values import EXTRAS, LINE, MAP
from holdback.values.series import listed, nulls

MAX_DEPTH = 128
MAX_VALUES = 500_000  # in one record
MAX_NAME_BYTES = 1024  # of a field that holds others, since each of them repeats it

TOO_LARGE = f"a record is over the limit of {MAX_RECORD_BYTES >> 20} MiB or of {MAX_VALUES:,} values"
TOO_DEEP = f"the nesting is deeper than the limit of {MAX_DEPTH} levels"
ROW, KEY, VALUE = pl.col("row"), pl.col("key"), pl.col("value")

type Blame = Callable[[int, str, str], Fatal]  # from a record's LINE, a fault and a remedy


class Fields(NamedTuple):
    records: pl.DataFrame  # LINE, and the columns that mark broken lines
    entries: pl.DataFrame  # `row` (a place in `records`), `key` and `value`, in the input's order
    blame: Blame

    def fault(self, row: int, fault: str, remedy: str) -> Fatal:
        return self.blame(self.records[LINE][row], fault, remedy)


def unicode_file(file: InputFile) -> TextFile:
    """JSON and XML both start with an ASCII character, which tells UTF-8, UTF-16 and UTF-32 apart."""
    return TextFile(file, check_encoding(json.detect_encoding(file.head(4))))


def with_line_feeds(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def piece_bytes(block_bytes: int) -> int:
    """How much to read at a time. As a long table, it takes several times the room of columns."""
    return max(1, block_bytes // 3)


def by_field(entries: pl.DataFrame, names: Sequence[str]) -> tuple[dict[str, pl.DataFrame], pl.DataFrame]:
    """The `row` and `value` of the entries with each of these names, and all the other entries."""
    names = list(dict.fromkeys(map(str, names)))
    number = entries["key"].cast(pl.Enum(names), strict=False).to_physical().alias("number")
    parts = entries.select("row", "value", number).partition_by("number", as_dict=True, include_key=False)
    none = entries.select("row", "value").clear()
    return {name: parts.get((at,), none) for at, name in enumerate(names)}, entries.filter(number.is_null())


def extras_of(entries: pl.DataFrame, boxes: pl.Series, height: int) -> pl.Series:
    if entries.is_empty():
        return nulls(height, MAP.dtype).alias(EXTRAS)
    return listed(entries.select("key", value=boxes).to_struct(), entries["row"], height).alias(EXTRAS)


def repeats(entries: pl.DataFrame) -> pl.DataFrame:
    """The entries whose name stands more than once in their row."""
    return entries.filter(pl.struct("row", "key").is_duplicated())
