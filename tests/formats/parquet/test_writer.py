import io
import random
from datetime import date
from decimal import Decimal

import duckdb
import polars as pl
import pytest

from holdback.errors import Fatal, Refused
from holdback.formats.parquet import writer
from holdback.values import ANY, ARRAY, DATE, DECIMAL, INT, MAP, NULL, STRING, Kind, Type
from tests.formats.output.harness import NAMING, batch, output, write


def read(config, columns, rows, extras=None):
    sink = output(f"path: o.parquet, {config}", columns, may_have_extras=extras is not None)
    return pl.read_parquet(write(sink, batch(columns, rows, extras))["o.parquet"])


@pytest.mark.parametrize("rows", [[], [(Decimal("1.5"),) * 3]])
def test_a_decimal_scale_comes_from_the_schema_or_the_plan_and_never_from_the_data(rows):
    columns = {"declared": DECIMAL, "known": Type(Kind.DECIMAL, 1), "open": DECIMAL}
    frame = read("schema: [{name: declared, type: decimal, scale: 4}]", columns, rows)
    assert [dtype.scale for dtype in frame.dtypes] == [4, 1, 18]
    assert frame.rows() == rows


def test_values_whose_type_the_plan_does_not_know_are_text():
    columns = {"any": ANY, "list": ARRAY, "map": MAP, "none": NULL, "day": DATE}
    rows = [([1], [1, None, [2]], {"k": 2.5}, None, date(2031, 4, 9)), (1, [], {}, None, None), (None,) * 5]
    assert read("", columns, rows, [None, {"x": 7}, None]).rows() == [
        ("[1]", ["1", None, "[2]"], {"k": "2.5"}, None, date(2031, 4, 9), None),
        ("1", [], {}, None, None, "7"),
        (None,) * 6,
    ]


def test_row_groups_are_bounded_in_bytes_and_do_not_depend_on_the_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "ROW_GROUP_BYTES", 100_000)
    columns, dice = {"n": INT, "s": STRING}, random.Random(1)
    frame = batch(columns, [(n, dice.randbytes(84).hex()) for n in range(1_200)])
    files = write(output("path: o.parquet", columns), frame, 77)
    assert files == write(output("path: o.parquet", columns), frame, 1_200)
    (tmp_path / "o.parquet").write_bytes(files["o.parquet"])
    groups = duckdb.sql(f"select num_values from parquet_metadata('{tmp_path}/o.parquet') where column_id = 0")
    assert groups.fetchall() == [(500,), (500,), (200,)]


def test_a_failure_to_write_comes_back_as_it_was_raised():
    class Full(io.BytesIO):
        def write(self, _):
            raise Fatal("the disk is full")

    sink = output("path: o.parquet", {"n": INT})
    files = sink.writer(NAMING, lambda _: Full())
    with pytest.raises(Fatal, match="the disk is full"):
        for _ in range(20):
            files.write(sink.encode(pl.DataFrame({"n": pl.int_range(100_000, eager=True)})))
        files.close()


def test_any_option_is_refused():
    with pytest.raises(Refused, match="sheet"):
        output("path: o.parquet, options: {sheet: a}", {"n": INT})
