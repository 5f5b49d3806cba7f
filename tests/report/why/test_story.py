import json
from pathlib import Path

import pytest

import holdback
from holdback.cli import main
from tests.report.fixes.harness import SCHEMA, answer, node, orders, pipeline, sink, source

pytestmark = pytest.mark.usefixtures("folder")
LINES = "A,ENG,1,2\nA,ENG,x,2\nB,ENG,4,1\nC,OPS,9,9\n"


def why(**question):
    return holdback.why("pipeline.yaml", **question).to_dict()


def at(entry, name):
    return next(step for step in entry["steps"] if step["node"] == name)


def branching(**totals):
    """A line may fail after it has been counted, and so may a total."""
    return pipeline(
        source(),
        node("transform", "checked", "orders", cxl="emit each_one = 8 / (qty - 1)"),
        sink("checked"),
        node("aggregate", "totals", "orders", group_by=["dept"], cxl="emit total = sum(qty)", **totals),
        node("transform", "capped", "totals", cxl="emit ok = true", validations=[{"check": "total < 9"}]),
        sink("capped", "sums"),
    )


def test_a_group_names_the_line_that_condemned_it_and_nothing_is_written(capsys):
    orders(LINES)
    assert main(["why", pipeline(), "--key", "A"]) == 0
    printed = capsys.readouterr().out
    assert "2 lines, 0 written, 2 held back" in printed
    assert "held back with its group: orders:2 failed in `orders`" in printed
    assert "counted in totals dept=ENG" in printed
    assert sorted(path.name for path in Path().iterdir()) == ["orders.csv", "pipeline.yaml"]


def test_a_list_that_is_cut_starts_with_the_line_that_failed(any_size):
    orders("A,ENG,1,2\n" * 12 + "A,ENG,x,2\n")
    story = holdback.why(pipeline(), key=["A"])
    titles = [line.split()[0] for line in str(story).splitlines() if line.startswith("orders:")]
    assert titles == [f"orders:{row}" for row in (13, *range(1, 10))]
    assert [line["row"] for line in story.to_dict()["lines"]] == list(range(1, 14))


def test_a_line_is_said_to_be_in_a_written_total_only_if_one_counts_it(any_size):
    orders("A,ENG,1,1\nA,OPS,9,1\n")
    pipeline(
        source(),
        node("aggregate", "totals", "orders", group_by=["dept"], cxl="emit total = sum(qty)"),
        node("transform", "small", "totals", cxl="filter total < 9"),
        node("aggregate", "grand", "small", group_by=[], cxl="emit all = sum(total)"),
        sink("grand"),
    )
    story = holdback.why("pipeline.yaml", key=["A"])
    assert [line["written_in_total"] for line in story.to_dict()["lines"]] == [True, False]
    assert "0 held back; totals that are written count 1 of them" in str(story)
    assert "=> in no output itself, but in a total that is written" in str(story)


def test_a_failure_shows_its_expression_and_values():
    orders(LINES)
    branching()
    (line,) = why(row="orders:1")["lines"]
    failure = at(line, "checked")
    assert (failure["expression"], failure["values"]) == ("emit each_one = 8 / (qty - 1)", {"qty": "1"})
    assert at(line, "totals") == {"node": "totals", "outcome": "retracted", "totals": ["totals dept=ENG"]}


def test_a_total_shows_each_pass_and_the_lines_behind_it(any_size):
    orders(LINES)
    branching()
    story = why(total="totals", where={"dept": "ENG"})
    assert [one["values"]["total"] for one in story["totals"][0]["passes"]] == ["5", "4", "4"]
    rows = {name: [one["row"] for one in story[name]] for name in ("counted", "retracted", "failed_earlier")}
    assert rows == {"counted": [3], "retracted": [1], "failed_earlier": [2]}
    assert story["retracted"][0]["failed_in"] == "checked"


def test_a_failed_total_is_absent_from_later_passes():
    orders(LINES)
    branching()
    (total,) = why(total="totals", where={"dept": "OPS"})["totals"]
    assert [one["values"] is None for one in total["passes"]] == [False, False, True]
    assert (at(total, "capped")["expression"], total["outputs"]) == ("total < 9", [])


def test_a_line_left_out_with_its_group_says_so():
    orders("A,ENG,1,1\nA,ENG,2,1\nB,ENG,2,1\n")
    branching(retract="group")
    retracted = why(total="totals", where={"dept": "ENG"})["retracted"]
    assert [(one["row"], one["outcome"]) for one in retracted] == [(1, "failed"), (2, "condemned")]


DEPTS = source("depts", correlation_key=None, schema=[{"name": "dept", "type": "string"}])
PROGRAM = "filter qty > 0\ndistinct by id\n# the second\nfilter dept.length() > 3"
JOIN = {"where": "o.dept == d.dept", "cxl": "filter o.qty > 1\nemit n = o.qty", "on_miss": "skip"}
DROPS = [
    ([node("transform", "x", "orders", cxl=PROGRAM)], 1, "filtered", "filter dept.length() > 3", {"dept": "ENG"}),
    ([node("transform", "x", "orders", cxl=PROGRAM)], 2, "duplicate", "distinct by id", None),
    ([DEPTS, node("combine", "x", {"o": "orders", "d": "depts"}, **JOIN)], 1, "filtered", "filter o.qty > 1", None),
    (
        [DEPTS, node("combine", "x", {"o": "orders", "d": "depts"}, **JOIN)],
        2,
        "unmatched",
        JOIN["where"],
        {"o.dept": "OPS"},
    ),
    (
        [node("aggregate", "x", "orders", group_by=[], cxl="filter qty > 1\nemit n = count(*)")],
        1,
        "filtered",
        "filter qty > 1",
        {"qty": "1"},
    ),
]


@pytest.mark.parametrize(("nodes", "row", "cause", "expression", "values"), DROPS)
def test_a_dropped_line_shows_what_dropped_it(nodes, row, cause, expression, values):
    orders("A,ENG,1,1\nA,OPS,2,1\n")
    Path("depts.csv").write_text("dept\nENG\n")
    pipeline(source(), *nodes, sink("x"))
    dropped = at(why(row=("orders", row))["lines"][0], "x")
    assert (dropped["cause"], dropped["expression"]) == (cause, expression)
    assert values in (None, dropped["values"])


def test_keys_compare_as_their_type_and_a_compound_key_has_each_part():
    orders("A,ENG,1,2.50\nA,OPS,1,2.5\nA,ENG,1,3\n,ENG,1,3\n")
    pipeline(source(correlation_key=["id", "price"]))
    assert [line["row"] for line in why(key=["A", "2.500"])["lines"]] == [1, 2]
    assert [line["row"] for line in why(key=[None, 3])["lines"]] == [4]


def test_sources_need_naming_unless_they_share_their_groups(capsys):
    orders(LINES)
    Path("heads.csv").write_text("id\nA\n")
    for shared, code in ((None, 1), ("order", 0)):
        sources = source(correlation_group=shared), source("heads", schema=SCHEMA[:1], correlation_group=shared)
        assert main(["why", pipeline(*sources, sink("orders"), sink("heads", "two")), "--key", "A"]) == code
        assert main(["why", "pipeline.yaml", "--key", "A", "--source", "heads"]) == 0
    assert "--source" in capsys.readouterr().err
    assert at(why(key="A")["lines"][-1], "two")["by"] == "orders:2"


@pytest.mark.parametrize(
    "question",
    [
        "--key Z", "--key A --key B", "--row orders:5", "--row orders:0", "--row other:1", "--total totals dept=HR",
        "--total totals id=A", "--total priced", "--total totals dept", "--key A --row orders:1", "",
    ],
)  # fmt: skip
def test_a_thing_that_does_not_exist_exits_1(question, capsys):
    orders(LINES)
    assert main(["why", pipeline(), *question.split()]) == 1
    assert "help:" in capsys.readouterr().err


def test_long_lists_are_cut_on_the_terminal_and_whole_in_json(capsys):
    orders("A,ENG,1,1\n" * 30)
    main(["why", pipeline(), "--total", "totals", "dept=ENG"])
    assert "and 20 more" in capsys.readouterr().out
    main(["why", "pipeline.yaml", "--key", "A", "--json"])
    story = json.loads(capsys.readouterr().out)
    assert len(story["lines"]) == 30
    assert story == why(key="A")


def test_fixes_are_laid_over_the_input():
    orders("A,ENG,x,1\nA,ENG,y,1\n")
    holdback.fix(pipeline())
    answer("2", "<drop>")
    assert why(row="orders:1", fixes="fixes.csv")["lines"][0]["outputs"] == ["out"]
    assert at(why(row="orders:2", fixes="fixes.csv")["lines"][0], "orders")["cause"] == "a fix"


def test_a_run_that_would_stop_is_told_with_a_warning():
    orders(LINES)
    pipeline(strategy="fail_fast")
    assert "A run would publish nothing: row 2 of `orders`" in str(holdback.why("pipeline.yaml", key="B"))


def test_a_cell_cannot_steer_the_terminal():
    orders('A,"\x1b[2J\nx",1,1\n')
    assert "dept=\\x1b[2J\\nx" in str(holdback.why(pipeline(), key="A"))
