"""Reads files through an Input as the engine does."""

import csv
import io
import pickle
from functools import cache
from typing import NamedTuple

import polars as pl

from holdback.config import convert, load_yaml
from holdback.errors import Error
from holdback.formats import Input, SourceFormat
from holdback.values import CATEGORY, DETAIL, EXTRAS, FIELD, LINE, MAP, VALUE, to_python


class Rejected(NamedTuple):
    line: int
    field: str | None
    value: str | None
    category: str
    detail: str


class Result(NamedTuple):
    rows: list[tuple]
    lines: list[int]
    extras: list[dict]
    rejected: list[Rejected]


def source(folder, config, **plan):
    return Input(convert(load_yaml(f"{{{config}}}", "pipeline.yaml"), SourceFormat), node="src", folder=folder, **plan)


def columns(**types):
    """A `schema` key. A type may be followed by other keys, as in "decimal, scale: 2"."""
    return f"schema: [{', '.join(f'{{name: {name}, type: {rest}}}' for name, rest in types.items())}]"


def drain(input_, block_bytes=2**20, replacement=None):
    result = Result([], [], [], [])
    files = input_.discover(replacement)
    extras = input_.has_extras(files)
    for file in files:
        lines_before = 0
        for block in input_.blocks(file, block_bytes, extras):
            cells, lines = pickle.loads(pickle.dumps(block)).read()
            if cells.height:
                _add(result, input_, cells.with_columns(pl.col(LINE) + lines_before))
            lines_before += lines
    return result


def _add(result, input_, cells):
    passed, failed, _ = input_.typed(cells)
    assert all(passed.schema[name] == type_.dtype for name, type_ in input_.columns.items())
    assert passed.height + (0 if failed is None else failed.height) == cells.height
    result.rows.extend(zip(*(to_python(passed[name], type_) for name, type_ in input_.columns.items()), strict=True))
    result.lines.extend(passed[LINE])
    extras = to_python(passed[EXTRAS], MAP) if EXTRAS in passed else [None] * passed.height
    result.extras.extend(fields or {} for fields in extras)
    if failed is not None:
        result.rejected.extend(Rejected(*row) for row in failed.select(LINE, FIELD, VALUE, CATEGORY, DETAIL).rows())


def read(folder, content, config, name="in.csv", **plan):
    """What a file gives, which must not depend on the size of its blocks."""
    if content is not None:
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    input_ = source(folder, f"path: {name}, {config}", **plan)
    result = drain(input_)
    assert drain(input_, block_bytes=24) == result
    return result


def rows(folder, content, config, name="in.csv", **plan):
    """Those of a file that has no bad row."""
    result = read(folder, content, config, name, **plan)
    assert result.rejected == []
    return result.rows


def outcome(folder, content, config):
    """Of any bytes at all. None if they are refused, as they then must be whatever the size of the blocks."""

    def attempt(block_bytes):
        try:
            return drain(input_, block_bytes)
        except Error as error:
            # A reader passes on a library's failure in these words. Here it could only come from a fault of ours.
            assert "cannot read" not in error.message
            return None

    (folder / "in.csv").write_bytes(content)
    input_ = _kept_source(folder, f"path: in.csv, {config}")
    result = attempt(2**20)
    assert attempt(len(content) % 40 + 1) == result
    return result


_kept_source = cache(source)


def standard_reading(text):
    """The cells of each record that is not empty, by the line on which it starts."""
    physical = io.StringIO(text, newline="").readlines()
    reader, records, line = csv.reader(physical), {}, 0
    for cells in reader:
        written = "".join(physical[line : reader.line_num])
        if line and written.strip(", \t\r\n"):
            records[line + 1] = tuple(cells)
        line = reader.line_num
    return records
