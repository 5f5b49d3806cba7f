import json
from datetime import datetime
from itertools import repeat
from pathlib import Path

import openpyxl
import polars as pl
import pytest

import holdback
from fuzz.fixes import TARGET
from holdback.cli import main
from tests.report.fixes.harness import answer, orders, pipeline, rows, save, sink, source

pytestmark = pytest.mark.usefixtures("folder")
RUN = ["run", "pipeline.yaml", "--fixes", "fixes.csv"]


def written(name="out"):
    return Path(f"{name}.csv").read_text().splitlines()[1:]


def test_a_run_with_fixes_replaces_the_earlier_run(any_size):
    orders("A,ENG,1,2\nA,ENG,x,2\nB,OPS\nC,OPS,y,1\n")
    assert main(["run", pipeline()]) == 2
    holdback.fix("pipeline.yaml")
    answer("3", 'B,"O,PS",1,1', " <DROP> ")
    assert main([*RUN, "--result", "result.json"]) == 0
    assert written() == ["A,ENG,1,2,2", "A,ENG,3,2,6", 'B,"O,PS",1,1,1']
    assert not Path("p.dlq.csv").exists()
    accounts = json.loads(Path("result.json").read_text())["accounts"]
    assert (accounts["fixes_applied"], accounts["nodes"]["orders"]["dropped"]) == (3, {"a fix": 1})


def test_a_fix_to_a_key_moves_the_line_to_its_new_group():
    orders("A,ENG,1,1\nA,ENG,x,1\nB,ENG,1,1\n")
    holdback.fix(pipeline())
    save([rows()[0] | {"column": "id", "now": "B"}])
    assert main(RUN) == 2
    assert written() == ["A,ENG,1,1,1"]


def test_a_line_that_was_rewritten_can_have_a_cell_fixed_too():
    orders("A,ENG\n")
    holdback.fix(pipeline())
    answer("A,ENG,x,1")
    holdback.fix("pipeline.yaml")
    answer("A,ENG,x,1", "2")
    assert main(RUN) == 0
    assert written() == ["A,ENG,2,1,2"]


@pytest.mark.parametrize("strategy", ["continue", "fail_fast"])
@pytest.mark.parametrize("now", ["A,ENG,1,1\nB,ENG,x,9\nC,ENG,y,1\n", "A,ENG,1,1\n", "B,ENG,x,1\n"])
def test_a_fix_whose_line_has_changed_or_gone_stops_the_run(now, strategy, capsys):
    orders("A,ENG,1,1\nB,ENG,x,1\nC,ENG,y,1\n")
    holdback.fix(pipeline(strategy=strategy))
    answer("1", "")
    orders(now)
    code, printed = main(RUN), capsys.readouterr().err
    assert code == 1
    assert "fixes.csv line 2:" in printed
    assert not Path("out.csv").exists()


def test_two_different_fixes_for_one_cell_stop_the_run(any_size, capsys):
    orders("A,ENG,x,1\nB,ENG,y,1\n")
    holdback.fix(pipeline())
    first, second = (row | {"now": "1"} for row in rows())
    save([first, second, first])
    assert holdback.run("pipeline.yaml", fixes="fixes.csv", write=False).accounts.fixes_applied == 2
    save([first, second, first | {"now": "2"}])
    assert main(RUN) == 1
    assert "fixes.csv line 2, line 4:" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"source": "order"}, "did you mean `orders`"),
        ({"column": "price"}, "no column `price`"),
        ({"row": "1.5"}, "not a row number"),
        ({"column": "*", "now": "<empty>"}, "not one whole line"),
        ({"column": "*", "now": "A,B,1,1\nA,B,1,1"}, "not one whole line"),
    ],
)
def test_a_fix_that_makes_no_sense_is_refused_with_its_line(change, told, capsys):
    orders("A,ENG,x,1\n")
    holdback.fix(pipeline())
    save([rows()[0] | {"now": "1"} | change])
    assert main(RUN) == 1
    printed = capsys.readouterr().err
    assert told in printed
    assert "fixes.csv line 2" in printed


@pytest.mark.parametrize("content", [None, b"", b"a,b\n1,2\n", b"source,row,column,now\norders,1,qty,\xe9\n"])
def test_a_file_that_is_no_fixes_file_is_refused(content, capsys):
    orders("A,ENG,x,1\n")
    pipeline()
    if content is not None:
        Path("fixes.csv").write_bytes(content)
    assert main(RUN) == 1
    assert "fixes.csv" in capsys.readouterr().err


def test_no_output_may_replace_the_fixes_file():
    orders("A,ENG,x,1\n")
    holdback.fix(pipeline(source(), sink("orders", path="fixes.csv")))
    with pytest.raises(holdback.Refused, match="E322"):
        holdback.run("pipeline.yaml", fixes="fixes.csv")


@pytest.mark.parametrize("number", ["1200.0", "1200,00", "1,200", "1.200", "1\u00a0200", "1.2E+03"])
def test_the_file_works_after_a_spreadsheet_has_saved_it(number):
    orders("A,ENG,1,1\n" * 1199 + "B,ENG,x,1\n")
    holdback.fix(pipeline())
    row = rows()[0] | {"now": "2", "row": number, "was": "", "line": "1,201"}
    resaved = {name.title(): value for name, value in reversed(row.items())}
    save([resaved, dict.fromkeys(resaved, "")], encoding="utf-8-sig", delimiter=";")
    assert holdback.run("pipeline.yaml", fixes="fixes.csv", write=False).exit_code == 0


def test_the_numbers_and_dates_of_a_workbook_are_spelled_as_the_source_spells_them():
    schema = [{"name": "day", "type": "date", "format": "%d/%m/%Y"}, {"name": "sum", "type": "decimal"}]
    Path("orders.csv").write_text("day;sum\nx;1\n01/02/2031;y\n")
    own = source(schema=schema, correlation_key=None, options={"decimal_separator": ","})
    holdback.fix(pipeline(own, sink("orders")), "fixes.xlsx")
    book = openpyxl.load_workbook("fixes.xlsx")
    book.active["B2"], book.active["I2"], book.active["I3"] = 1, datetime(2031, 4, 9), 2.5
    book.active["I2"].number_format = "dd/mm/yyyy"
    book.save("fixes.xlsx")
    Path("orders.csv").write_text("day;sum\nx;1\n01/02/2031;y\nz;1\n")
    assert holdback.fix("pipeline.yaml", "fixes.xlsx").added == 1
    holdback.run("pipeline.yaml", fixes="fixes.xlsx")
    assert written() == ["2031-04-09,1", "2031-02-01,2.5"]


def test_a_cell_that_can_hold_a_structure_takes_json():
    schema = [{"name": "tags", "type": "int", "multiple": True}, {"name": "more", "type": "map"}]
    Path("in.ndjson").write_text('{"tags": ["x"], "more": {}}\n{"tags": [1], "more": 2}\n')
    holdback.fix(
        pipeline(source(schema=schema, correlation_key=None, path="in.ndjson"), sink("orders", path="o.ndjson"))
    )
    answer("[1, 2]", '{"a": 1.5}')
    assert main(RUN) == 0
    assert Path("o.ndjson").read_text() == '{"tags":[1,2],"more":{}}\n{"tags":[1],"more":{"a":1.5}}\n'


def test_fixes_apply_to_a_frame_and_to_a_preview():
    frame = pl.DataFrame({"id": ["A", "B"], "dept": "ENG", "qty": [0, 0], "cost": [1.5, 2.0]})
    holdback.fix(pipeline(), inputs={"orders": frame})
    answer("2", "", "3", "")
    result = holdback.run("pipeline.yaml", inputs={"orders": frame}, fixes="fixes.csv", dry_run=True, dry_run_n=1)
    assert (result.exit_code, result.accounts.fixes_applied) == (0, 1)


def test_any_fixes_file_gives_a_run_or_a_refusal(folder):
    assert TARGET.run(folder, 1, repeat(None, 10)) == 10
