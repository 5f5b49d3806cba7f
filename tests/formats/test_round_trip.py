"""Random values are written in each format, and read back by our own readers."""

import random
import struct
from datetime import date, datetime, timedelta
from decimal import Decimal
from math import isfinite

import pytest

from holdback.values import ARRAY, BOOL, DATE, DATETIME, DECIMAL, FLOAT, INT, MAP, STRING, Kind, Type
from tests.formats.input import harness as reading
from tests.formats.output import harness as writing

ROWS = 150
PIECES = [*"aZ09 é😀\"',;|\t\n\r\\<>&=@#{}[]\x1f\u2028\ufeff", "\r\n", "]]>", "&amp;", "_x000A_", "null", "007", "1e3"]


def some_float(dice):
    value = dice.choice([struct.unpack("d", dice.randbytes(8))[0], dice.uniform(-1e3, 1e3), float(dice.randrange(9))])
    return value if isfinite(value) else 0.5


def some_decimal(dice, scale):
    largest = 10 ** dice.randint(1, 20 + scale) - 1
    return Decimal(f"{dice.randint(-largest, largest)}e-{scale}")


def some_text(dice):
    return "".join(dice.choices(PIECES, k=dice.randint(1, 6)))


def some_moment(dice):
    fraction = dice.choice([0, dice.randrange(1000) * 1000, dice.randrange(10**6)])
    return datetime.min + timedelta(dice.randrange(date.max.toordinal()), dice.randrange(86_400), fraction)


# For each column: its type, the type that a Source declares, its fixed width, and its values.
COLUMNS = {
    "whole": (INT, "int", 20, lambda dice: dice.randint(-(2**63), 2**63 - 1) >> dice.randrange(64)),
    "real": (FLOAT, "float", 330, some_float),
    "money": (Type(Kind.DECIMAL, 2), "decimal", 24, lambda dice: some_decimal(dice, 2)),
    "exact": (DECIMAL, "decimal", 40, lambda dice: some_decimal(dice, dice.randint(0, 18))),
    "flag": (BOOL, "bool", 5, lambda dice: dice.random() < 0.5),
    "day": (DATE, "date", 8, lambda dice: some_moment(dice).date()),
    "moment": (DATETIME, "date_time", 21, some_moment),
    "text": (STRING, "string", 40, some_text),
}
TYPES = {"n": INT} | {name: column[0] for name, column in COLUMNS.items()}
PATTERNS = {"day": ", format: '%Y%m%d'", "moment": ", format: '%Y%m%d%H%M%S%.f'"}


def schema(fixed=False):
    columns, start = {"n": "int, start: 0, width: 3" if fixed else "int"}, 3
    for name, (_, declared, width, _) in COLUMNS.items():
        layout = f", start: {start}, width: {width}{PATTERNS.get(name, '')}" if fixed else ""
        columns[name] = f"{{nullable: {declared}}}{layout}"
        start += width
    return reading.columns(**columns)


def without(characters):
    """Text for a format that trims it, and cannot hold these characters."""
    return lambda text: text and (text.translate(dict.fromkeys(map(ord, characters))).strip() or None)


def never_null(text):
    return text or ""


def round_trip(folder, name, types, rows, sink, source, extras=None):
    output = writing.output(f"path: {name}, {sink}", types, may_have_extras=extras is not None)
    content = writing.write(output, writing.batch(types, rows, extras), batch_rows=64)[name]
    (folder / name).write_bytes(content)
    result = reading.drain(reading.source(folder, f"path: {name}, {source}"), block_bytes=8192)
    assert result.rejected == []
    return result


FIXED = f"type: fixed_width, {schema(fixed=True)}"
FORMATS = [
    ("o.csv", "", schema(), never_null),
    ("o.tsv.gz", "", schema(), never_null),
    ("o.json", "options: {pretty: true}", schema(), None),
    ("o.ndjson.zst", "preserve_nulls: true", schema(), None),
    ("o.xml", "", f"options: {{record_path: Root/Record}}, {schema()}", without("\r\x1f")),
    ("o.txt", FIXED, FIXED, without("\r\n\x1f")),
    ("o.parquet", "", schema(), None),
    ("o.xlsx", "", schema(), never_null),
]


@pytest.mark.parametrize(("name", "sink", "source", "fit"), FORMATS, ids=[name for name, *_ in FORMATS])
def test_single_values_come_back_as_they_were(tmp_path, name, sink, source, fit):
    dice = random.Random(name)
    rows = [(n, *(dice.choice([make(dice)] * 9 + [None]) for *_, make in COLUMNS.values())) for n in range(ROWS)]
    rows = [(*row, fit(text) if fit else text) for *row, text in rows]
    assert round_trip(tmp_path, name, TYPES, rows, sink, source).rows == rows


@pytest.mark.parametrize("name", ["o.csv", "o.ndjson", "o.parquet", "o.xlsx"])
def test_extras_come_back_as_extras(tmp_path, name):
    dice = random.Random(name)
    extras = [{"x": some_text(dice), 'é "y"': some_text(dice)} for _ in range(ROWS)]
    rows = [(n,) for n in range(ROWS)]
    assert round_trip(tmp_path, name, {"n": INT}, rows, "", reading.columns(n="int"), extras).extras == extras


@pytest.mark.parametrize(
    ("name", "sink", "source"),
    [
        ("o.csv", "join_values: [{field: a, on_conflict: escape}]", "split_values: [{field: a, escape: '\\'}],"),
        ("o.csv", "join_values: [{field: a, on_conflict: encode_json}]", "split_values: [{field: a, json: true}],"),
        ("o.json", "", ""),
        ("o.parquet", "", ""),
    ],
)
def test_several_values_in_a_field_come_back_apart(tmp_path, name, sink, source):
    dice = random.Random(sink)
    rows = [(n, [some_text(dice) for _ in range(dice.randrange(4))]) for n in range(ROWS)]
    source += reading.columns(n="int", a="string, multiple: true")
    assert round_trip(tmp_path, name, {"n": INT, "a": ARRAY}, rows, sink, source).rows == rows


def test_nested_values_come_back_from_json(tmp_path):
    dice = random.Random(0)

    def some_map(depth):
        return {f"k{some_text(dice)}": anything(depth - 1) for _ in range(dice.randrange(4))}

    def anything(depth):
        if depth and dice.random() < 0.6:
            return dice.choice([some_map(depth), list(some_map(depth).values())])
        return dice.choice([None, True, dice.randrange(-9, 9), some_float(dice), some_text(dice)])

    rows = [(some_map(3),) for _ in range(40)]
    assert round_trip(tmp_path, "o.json", {"m": MAP}, rows, "", reading.columns(m="map")).rows == rows
