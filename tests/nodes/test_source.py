"""Small files share a batch, and each still counts its own lines."""

from pathlib import Path

import polars as pl
import pytest

import holdback
from tests.nodes.harness import letter_rows, node, output, pipeline, stopped, transform

pytestmark = pytest.mark.usefixtures("folder", "any_size")

SCHEMA = [{"name": "k", "type": "string", "start": 0, "width": 1}, {"name": "v", "type": "int", "start": 1, "width": 1}]
PLACED = transform("emit file = $source.file.file_stem()\nemit row = $source.row")


def files(*texts, **config):
    for number, text in enumerate(texts):
        Path(f"{number}.in").write_bytes(text if isinstance(text, bytes) else text.encode())
    schema = SCHEMA if config.get("type") == "fixed_width" else [{"name": c["name"], "type": c["type"]} for c in SCHEMA]
    return node("source", "lines", **{"glob": "*.in", "type": "csv", "schema": schema} | config)


@pytest.mark.parametrize(
    ("texts", "config", "line"),
    [
        (["k,v\na,1", "k,v\n", "k,v\r\r b,x\rb,2\r", "v,k\n3,c\n"], {}, 3),
        (['k,v\n"a",1\n\n', "k,v", 'title\nk,v\n\n"x\ny",x\nb,2\n', "k,v\nc,3"], {}, 4),
        (['{"k":"a","v":1}', "", '\n{"k":"b"\n{"k":"b","v":2}', '{"v":"3","k":"c"}\n'], {"type": "json"}, 2),
        (['[{"k":"a","v":1}]', "[]", '[\n7,\n{"k":"b","v":2}]', '[{"k":"c","v":3}]'], {"type": "json"}, 2),
        (["a1", "", "\nbx\nb2\n", "c3\n"], {"type": "fixed_width"}, 2),
        (["a1", "", "bxb2", "c3"], {"type": "fixed_width", "options": {"line_separator": "none"}}, 1),
    ],
)
def test_each_row_keeps_its_file_and_line(texts, config, line):
    lines = files(*texts, **config)
    assert output(lines, PLACED) == "k,v,file,row | a,1,0,1 | b,2,2,3 | c,3,3,4"
    assert [row["source_row"] for row in letter_rows()] == ["2"]
    Path("out.csv").unlink()
    assert f"2.in, line {line})" in stopped(lines, errors={"strategy": "fail_fast"}).message


def test_the_first_faulty_file_is_the_one_named():
    error = stopped(files("k,v\na,1\n", b"k,v\na,1\n\xff,2\n", 'k,v\n"a'))
    assert "1.in, line 3: there are bytes that are not utf-8" in error.message


def test_a_whole_line_is_fixed_in_the_columns_of_its_own_file():
    lines = files("k,v\na\n", "v,k\nb\n")
    holdback.fix(pipeline(lines), "fixes.csv")
    pl.read_csv("fixes.csv", infer_schema=False).with_columns(now=pl.Series(["a,1", "2,b"])).write_csv("fixes.csv")
    assert holdback.run(pipeline(lines), fixes="fixes.csv").outputs["out"].collect().rows() == [("a", 1), ("b", 2)]
