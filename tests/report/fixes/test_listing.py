from pathlib import Path

import openpyxl
import pytest

import holdback
from holdback.cli import main
from tests.report.fixes.harness import answer, cells, node, orders, pipeline, rows, save, sink, source

pytestmark = pytest.mark.usefixtures("folder")


def test_each_failed_line_gets_a_row_for_each_column_that_its_check_read(capsys):
    orders("A,ENG,1,2\nA,ENG,x,2\n\nB,ENG,0,3.50\nC,OPS\n")
    assert main(["fix", pipeline()]) == 0
    assert Path("fixes.csv").read_text().startswith("source,row,column,file,line,key,reason,was,now,check\n")
    assert [(row["row"], row["column"], row["line"], row["key"], row["was"], row["now"]) for row in rows()] == [
        ("2", "qty", "3", "A", "x", ""),
        ("3", "qty", "5", "B", "0", ""),
        ("3", "cost", "5", "B", "3.50", ""),
        ("4", "*", "6", "C", "C,OPS", ""),
    ]
    assert "holdback run pipeline.yaml --fixes fixes.csv" in capsys.readouterr().out
    assert sorted(path.name for path in Path().iterdir()) == ["fixes.csv", "orders.csv", "pipeline.yaml"]


@pytest.mark.parametrize("handling", [{"strategy": "fail_fast"}, {"type_error_threshold": 0.01}])
def test_all_failures_are_listed_where_a_run_would_stop(handling):
    orders("A,ENG,x,2\nB,ENG,y,2\n")
    assert holdback.fix(pipeline(**handling)).failed_lines == 2


def checked(input, check):
    return node("transform", "checked", input, cxl="emit ok = true", validations=[{"check": check}]), sink("checked")


DEPTS = source(
    "depts", correlation_key=None, schema=[{"name": "dept", "type": "string"}, {"name": "cap", "type": "int"}]
)
JOIN = {"where": "o.dept == d.dept", "cxl": "emit n = o.qty\nemit cap = d.cap"}
PRODUCT = {"cxl": "emit n = o.qty * d.cap"}
RULE = {"name": "r", "when": "true", "mutate": {"set": {"dept": "qty.to_string()"}}}
WINDOW = {"group_by": ["id"]}
TRACES = {
    "renamed twice": (
        [
            node("transform", "a", "orders", cxl="let twice = qty * 2\nemit n = twice"),
            node("transform", "b", "a", cxl="emit m = n\nemit qty = 5"),
            *checked("b", "m > 9 and qty > 0"),
        ],
        ["qty"],
    ),
    "route": ([node("route", "r", "orders", conditions={"a": "1 / qty > 0"}, default="b"), sink("r.a")], ["qty"]),
    "driver": ([DEPTS, node("combine", "j", {"o": "orders", "d": "depts"}, **JOIN), *checked("j", "n > 0")], ["qty"]),
    "miss": ([DEPTS, node("combine", "j", {"o": "orders", "d": "depts"}, **JOIN), *checked("j", "cap > 0")], ["dept"]),
    "looked up": (
        [DEPTS, node("combine", "j", {"o": "orders", "d": "depts"}, **JOIN | PRODUCT), *checked("j", "n > 0")],
        ["dept", "qty"],
    ),
    "reshape": (
        [node("reshape", "r", "orders", partition_by=["id"], rules=[RULE]), *checked("r", "dept == 'x'")],
        ["dept", "qty"],
    ),
    "window": (
        [
            node("transform", "w", "orders", cxl="emit all = $window.sum(price)", analytic_window=WINDOW),
            *checked("w", "all == 0"),
        ],
        ["cost"],
    ),
    "aggregate": ([node("aggregate", "g", "orders", group_by=[], cxl="emit s = sum(1 / qty)"), sink("g")], ["qty"]),
    "nothing": (checked("orders", "false"), ["id", "dept", "qty", "cost"]),
}


@pytest.mark.parametrize("name", TRACES)
def test_what_a_check_read_is_traced_to_the_source(name):
    nodes, columns = TRACES[name]
    orders("A,ENG,0,2\n")
    Path("depts.csv").write_text("dept,cap\nOPS,1\n")
    holdback.fix(pipeline(source(), *nodes))
    assert cells() == [("orders", 1, column) for column in columns]


def test_an_existing_file_keeps_its_rows_and_gains_what_its_fixes_uncover(any_size):
    orders("A,ENG,x,y\nB,ENG,z,1\n")
    holdback.fix(pipeline())
    before = [row | {"now": now, "asked": "Kim"} for row, now in zip(rows(), ["1", ""], strict=True)]
    save(before, delimiter=";")
    listing = holdback.fix("pipeline.yaml")
    assert (listing.added, listing.kept) == (1, 2)
    assert rows()[:2] == before
    assert cells()[2:] == [("orders", 1, "cost")]
    text = Path("fixes.csv").read_text()
    assert holdback.fix("pipeline.yaml").added == 0
    assert Path("fixes.csv").read_text() == text


@pytest.mark.parametrize("check", [None, ""])
def test_an_answer_that_fails_too_gets_its_own_reason(check, any_size, capsys):
    orders("A,ENG,x,1\nB,ENG,y,1\nC,ENG,z,1\n")
    holdback.fix(pipeline())
    answer("one", "2", "")
    save(before := [row | {"check": row["check"] if check is None else check} for row in rows()])
    assert main(["fix", "pipeline.yaml", "--fixes", "fixes.csv"]) == 0
    assert "1 answer in `now` did not help" in capsys.readouterr().out
    assert rows() == [before[0] | {"reason": before[0]["reason"].replace('"x"', '"one"')}, *before[1:]]


def test_a_changed_line_is_listed_again_beside_its_outdated_fix(caplog):
    orders("A,ENG,x,1\n")
    holdback.fix(pipeline())
    answer("1")
    orders("A,ENG,y,1\n")
    holdback.fix("pipeline.yaml")
    assert [(row["was"], row["now"]) for row in rows()] == [("x", "1"), ("y", "")]
    assert "fixes.csv line 2" in caplog.text


@pytest.mark.parametrize("output", ["fixes.csv", "orders.csv", "pipeline.yaml"])
def test_a_command_that_fails_leaves_the_file_as_it_was(output):
    orders("A,ENG,x,1\n")
    holdback.fix(pipeline())
    orders('A,ENG,x,1\n"B,ENG,y,1\n')
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert main(["fix", "pipeline.yaml", "--output", output]) in (1, 4)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_cells_for_the_reader_stay_text_in_a_spreadsheet():
    orders("007,ENG,=1+1,1\n@A,ENG,1e99,1\n")
    holdback.fix(pipeline())
    assert [(row["key"], row["was"]) for row in rows()] == [("'007", "'=1+1"), ("'@A", "'1e99")]
    holdback.fix("pipeline.yaml", "fixes.xlsx")
    _, first, _ = openpyxl.load_workbook("fixes.xlsx").active.iter_rows()
    assert [(cell.value, cell.data_type) for cell in (first[5], first[7])] == [("007", "s"), ("=1+1", "s")]
    assert first[8].number_format == "@"


def test_a_clean_input_gives_a_file_that_a_run_accepts():
    orders("A,ENG,1,1\n")
    assert holdback.fix(pipeline()).failed_lines == 0
    assert holdback.run("pipeline.yaml", fixes="fixes.csv").accounts.fixes_applied == 0
