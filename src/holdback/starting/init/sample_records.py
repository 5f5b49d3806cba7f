"""Samples of files whose fields have names of their own: JSON, XML and Parquet."""

from contextlib import suppress
from typing import Any

import msgspec
import polars as pl

from holdback.errors import Fatal
from holdback.formats import BROKEN, InputFile
from holdback.formats.input.fields import unicode_file
from holdback.formats.input.reader import Reading
from holdback.formats.json.cursor import Cursor
from holdback.formats.registry import Format
from holdback.formats.xml.outline import likely_record_path
from holdback.starting.init.sample import SAMPLE_BYTES, SAMPLE_ROWS, Field, Option, Sample
from holdback.values import EXTRAS

_JSON_TAGS = {"[": "a", "{": "m", "t": "b", "f": "b"}
_FEW_BYTES = 2**20


def sample_json(file: InputFile, implied: Format) -> Sample:
    path = None if implied.options else _json_record_path(file)
    options = {"record_path": Option(path, "the keys that lead to the records")} if path else {}
    entries, rows = _entries(file, implied, options)
    fields = _fields(entries, rows)
    # A key that holds an object in some records and something else in others can only be taken whole.
    outer = {field.name[:at] for field in fields for at, character in enumerate(field.name) if character == "."}
    mixed = tuple(f"{field.name}." for field in fields if field.name in outer)
    for field in fields:
        field.boxes = [None, "m", "s"] if field.name in outer else [text and _json_box(text) for text in field.boxes]
    return Sample("json", options, [field for field in fields if not field.name.startswith(mixed)], rows)


def sample_xml(file: InputFile, implied: Format) -> Sample:
    path = likely_record_path(file)
    options = {"record_path": Option(path, "each such element is a row")}
    entries, rows = _entries(file, implied, options)
    parents = entries.filter(pl.col("holder") | pl.col("value").is_not_null())["key"]
    valued = entries.drop_nulls("value")["key"]
    is_field = ~pl.col("holder") & (pl.col("key").is_in(valued.implode()) | ~pl.col("key").is_in(parents.implode()))
    boxed = entries.filter(is_field).with_columns(value="s" + pl.col("value"))
    return Sample("xml", options, _fields(boxed, rows), rows)


def sample_parquet(file: InputFile, implied: Format) -> Sample:
    """With no column declared, all of them come as extras."""
    block = next(_reader(implied, {}).blocks(file, _FEW_BYTES, True), None)
    extras = block.read().cells[EXTRAS].head(SAMPLE_ROWS) if block else pl.Series(EXTRAS, [])
    if extras.is_empty():
        return Sample("parquet", {}, [], 0)
    entries = extras.to_frame().with_row_index("row").explode(EXTRAS).unnest(EXTRAS)
    return Sample("parquet", {}, _fields(entries, len(extras)), len(extras))


def _reader(implied: Format, options: dict[str, Option]) -> Any:
    given = {**implied.options, **{key: option.value for key, option in options.items()}}
    return implied.module("reader").Reader(Reading("input", [], given))


def _entries(file: InputFile, implied: Format, options: dict[str, Option]) -> tuple[pl.DataFrame, int]:
    """With the number of sound records."""
    taken, offset, rows, size = [], 0, 0, 0
    for records, entries, _ in _reader(implied, options).fields(file, _FEW_BYTES):
        taken.append(entries.with_columns(pl.col("row") + offset))
        offset, size = offset + records.height, size + int(entries.estimated_size())
        rows += records[BROKEN].null_count() if BROKEN in records else records.height
        if rows >= SAMPLE_ROWS or size >= SAMPLE_BYTES:
            break
    blank = pl.DataFrame(schema={"row": pl.UInt32, "key": pl.String, "value": pl.String, "holder": pl.Boolean})
    return pl.concat(taken or [blank]), rows


def _fields(entries: pl.DataFrame, rows: int) -> list[Field]:
    by_name = entries.group_by("key", maintain_order=True).agg("value", rows=pl.col("row").n_unique())
    return [
        Field(name, values + [None] * (present < rows), multiple=len(values) > present)
        for name, values, present in by_name.iter_rows()
    ]


def _json_box(text: str) -> str | None:
    if text.startswith('"'):
        return "s" + msgspec.json.decode(text, type=str)
    return None if text == "null" else _JSON_TAGS.get(text[0], "i" if text.lstrip("-").isdigit() else "f") + text


def _json_record_path(file: InputFile) -> str | None:
    """That of the largest array of objects, if the file is a single object."""
    with unicode_file(file).open() as text, suppress(Fatal):  # it may have a broken first line
        cursor = Cursor(text)
        if cursor.peek() == b"{":
            arrays = [(size, path) for size, path in cursor.arrays() if all(key and "." not in key for key in path)]
            if arrays and not cursor.peek():
                return ".".join(max(arrays)[1])
    return None
