"""Typed columns, from a Parquet file or from memory."""

import gzip
from datetime import UTC, date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import duckdb
import polars as pl
import pytest

from holdback.errors import Fatal, Refused
from tests.formats.input.harness import columns, drain, read, rows, source

BAD = object()
MORNING = datetime(2031, 4, 9, 8, 5)


def parquet(folder, frame, config):
    pl.DataFrame(frame).write_parquet(folder / "in.parquet")
    return read(folder, None, config, "in.parquet")


@pytest.mark.parametrize(
    ("type_", "cells", "expected"),
    [
        ("int", pl.Series([1, None], dtype=pl.Int8), [1, BAD]),
        ("int", pl.Series([1, 2**63], dtype=pl.UInt64), [1, BAD]),
        ("{nullable: int}", [4.0, 2.5, None], [4, BAD, None]),
        ("int", [" 7", "x"], [7, BAD]),
        ("string", [42.0, 0.5], ["42", "0.5"]),
        ("string", pl.Series(["a"], dtype=pl.Categorical), ["a"]),
        ("string", [date(2031, 4, 9)], ["2031-04-09"]),
        ("float", pl.Series([0.1], dtype=pl.Float32), [0.1]),
        ("float", [3], [3.0]),
        ("bool", [1, 0, 2], [True, False, BAD]),
        ("decimal", [Decimal("2.50")], [Decimal("2.50")]),
        ("decimal, scale: 1", [Decimal("2.50"), Decimal("2.55")], [Decimal("2.5"), BAD]),
        ("decimal, scale: 2, precision: 3", [Decimal("2.50"), Decimal("12.50")], [Decimal("2.50"), BAD]),
        ("date", [datetime(2031, 4, 9), MORNING], [date(2031, 4, 9), BAD]),
        ("date, format: '%d/%m/%Y'", [date(2031, 4, 9)], [date(2031, 4, 9)]),
        ("date", pl.Series([0, 10**7]).cast(pl.Date), [date(1970, 1, 1), BAD]),
        ("date_time", [MORNING.replace(tzinfo=UTC).astimezone(ZoneInfo("Asia/Tokyo"))], [MORNING]),
        ("date_time", pl.Series([MORNING], dtype=pl.Datetime("ns")), [MORNING]),
        ("int, default: 5", pl.Series([None, None]), [5, 5]),
        ("int, enum: ['1']", [1, 2], [1, BAD]),
        ("int, multiple: true", [[1, 2], [], None], [[1, 2], [], BAD]),
        ("int, multiple: true", [1], [[1]]),
        ("array", [[{"a": 1, "b": "x"}, None], []], [[{"a": 1, "b": "x"}, None], []]),
        ("{nullable: map}", [{"a": [1], "b": None}, None], [{"a": [1], "b": None}, None]),
        ("any", [1.5, None], [1.5, None]),
        ("map", pl.Series([[{"key": 1, "value": 2.5}], []]).list.to_map(), [{"1": 2.5}, {}]),
    ],
)
def test_a_cell_is_taken_as_it_is_if_it_fits_and_else_as_its_text(tmp_path, type_, cells, expected):
    result = parquet(tmp_path, {"v": cells}, columns(v=type_))
    found = dict(zip(result.lines, result.rows, strict=True))
    assert repr([found.get(line, [BAD])[0] for line in range(1, len(expected) + 1)]) == repr(expected)


def test_names_bind_as_a_header_does_and_extras_keep_their_types(tmp_path):
    result = parquet(tmp_path, {"^x.*$": [1.5], " ID": [1], "*": [date(2031, 4, 9)]}, columns(id="int"))
    assert (result.rows, result.extras) == ([(1,)], [{"^x.*$": 1.5, "*": date(2031, 4, 9)}])
    with pytest.raises(Fatal, match="no column `net`"):
        read(tmp_path, None, columns(net="int"), "in.parquet")


def test_a_file_may_be_compressed_empty_or_damaged(tmp_path):
    assert parquet(tmp_path, pl.DataFrame(schema={"v": pl.Int64}), columns(v="int")).rows == []
    parquet(tmp_path, {"v": [1, 2]}, columns(v="int"))
    content = (tmp_path / "in.parquet").read_bytes()
    assert rows(tmp_path, gzip.compress(content), columns(v="int"), "in.parquet.gz") == [(1,), (2,)]
    for damaged in (content[:-9], b"", b"v\n1\n"):
        with pytest.raises(Fatal, match="whole Parquet file"):
            read(tmp_path, damaged, columns(v="int"), "in.parquet")


def test_bytes_that_are_no_text_are_fatal_only_if_they_are_wanted(tmp_path):
    frame = {"v": [1], "blob": [b"\xff"]}
    assert parquet(tmp_path, frame, f"{columns(v='int')}, on_unmapped: {{mode: drop}}").rows == [(1,)]
    with pytest.raises(Fatal, match="`blob`"):
        parquet(tmp_path, frame, columns(v="int"))


def test_a_table_in_memory_stands_in_for_the_file(tmp_path):
    input_ = source(tmp_path, f"path: absent.csv, {columns(v='int')}")
    for table in (pl.DataFrame({"v": ["1"]}), pl.LazyFrame({"v": [1]}), duckdb.sql("select 1 as v")):
        assert drain(input_, replacement=table).rows == [(1,)]
    with pytest.raises(Refused, match="is a dict"):
        drain(input_, replacement={"v": [1]})


@pytest.mark.parametrize("names", [("Order No", "Net"), ("id", "net")])
def test_a_table_in_memory_has_the_files_headings_or_the_declared_names(tmp_path, names):
    input_ = source(tmp_path, "path: a.csv, " + columns(id="int, source_name: Order No", net="int, source_name: Net"))
    assert drain(input_, replacement=pl.DataFrame(dict.fromkeys(names, [1]))).rows == [(1, 1)]  # noqa: RUF024


@pytest.mark.parametrize("cell", [str, lambda text: [text], lambda text: {"a": [text.encode()]}])
def test_long_rows_among_short_ones_make_shorter_blocks(tmp_path, cell):
    frame = pl.DataFrame({"v": [cell("x" * (10_000 if 1200 <= at < 1300 else 1)) for at in range(9000)]})
    frame.write_parquet(tmp_path / "in.parquet")
    input_ = source(tmp_path, f"path: in.parquet, {columns(v='any')}")
    for (file,) in (input_.discover(), input_.discover(frame)):
        blocks = [block.read().cells for block in input_.blocks(file, 100_000, False)]
        assert sum(map(len, blocks)) == 9000
        assert max(cells.estimated_size() for cells in blocks) < 150_000


def test_any_option_is_refused(tmp_path):
    with pytest.raises(Refused, match="sheet"):
        source(tmp_path, f"path: in.parquet, options: {{sheet: a}}, {columns(v='any')}")
