import html
from pathlib import Path

import polars as pl
import pytest

import holdback
from holdback.cli import main
from holdback.report.page import rendering
from tests.report.page.runs import copy_example, edit, node, orders, page, sink, texts, words

pytestmark = pytest.mark.usefixtures("folder")


def report_of(example, pipeline="pipeline.yaml", code=2):
    copy_example(example, ".")
    assert main(["run", pipeline, "--report", "report.html"]) == code
    return page()


def moments(report):
    return {words(one.find("h3")).partition(" step")[0]: one for one in report.find_class("moment")}


def test_the_verdict_gives_the_accounts():
    verdict = words(report_of("tour").get_element_by_id("verdict"))
    assert "Published · exit code 2 5 of 16 lines were held back" in verdict
    assert "17,372.00 8,432.00 8,940.00" in verdict
    assert "invoiced out/invoiced.csv 11" in verdict


def test_every_category_of_failure_is_put_in_plain_words():
    manual = (Path(__file__).parents[3] / "docs/groups.md").read_text()
    rows = manual.partition("| Category | Cause |")[2].partition("\n\n")[0].splitlines()[2:]
    categories = {name.strip(" `") for row in rows for name in row.split("|")[1].split(",")}
    assert categories - {"correlated"} == rendering.CAUSES.keys()


def test_the_graph_has_counts_keys_and_kinds_of_aggregate():
    graph = report_of("strict-and-relaxed").get_element_by_id("pipeline")
    assert sorted(texts(graph, ".//g[contains(@class, 'edge')]")) == ["2", "2", "3", "5", "5", "5"]
    assert {
        "orders: Source · key order_id",
        "by_order: strict Aggregate",
        "by_dept: relaxed Aggregate",
        "strict: Sink",
        "relaxed: Sink, deferred",
    } <= set(texts(graph, ".//title"))


def test_each_group_has_its_lines_with_the_bad_cell_marked(any_size):
    groups = report_of("tour").find_class("group")
    assert [texts(group, "h3") + texts(group, ".//mark") for group in groups] == [
        ["order_id SO-2042 3 rows", "twelve"],
        ["order_id SO-2044 2 rows", "3900.00"],
        ["A total of by_region 1 row", "-834.00"],
    ]
    assert texts(groups[0], ".//tbody//th") == ["orders.csv:5", "orders.csv:4", "orders.csv:6"]


def test_a_failing_expression_marks_the_cells_it_read_not_the_one_it_makes():
    Path("orders.csv").write_text("id,qty,note\nA,0,x\n")
    share = node("transform", "share", "orders", cxl="emit note = (6 / qty).to_string()")
    holdback.run(orders(share, sink("shares", "share"), columns=("id", "qty", "note")), report="report.html")
    assert page().xpath("//td[mark]/@data-name") == ["qty"]


def test_a_check_of_the_whole_group_marks_the_cell_of_every_line():
    assert texts(report_of("month-end").find_class("group")[0], ".//mark") == ["7440.00", "-6200.00", "-1420.00"]


def test_a_ragged_line_is_shown_whole():
    Path("orders.csv").write_text("id,qty\nA,1,surplus\n")
    holdback.run(orders(), report="report.html")
    assert texts(page(), "//article//mark") == ["A,1,surplus"]


def test_the_replay_has_each_total_before_and_after(any_size):
    steps = moments(report_of("loop", "cascade.yaml"))
    phases = ("recompute", "dispatch", "re-detect")
    assert list(steps) == [
        "Forward",
        "Detect",
        *(f"Pass {n}: {phase}" for n in (1, 2, 3) for phase in (*phases, "stop" if n == 3 else "expand")),
        "Flush",
    ]
    assert texts(steps["Pass 2: recompute"], ".//tr[@class='changed']") == ["Sales 2230.00 → 730.00 6 → 5 changed"]
    assert texts(steps["Pass 3: recompute"], ".//tr[@class='changed']") == ["Sales 730.00 → 330.00 5 → 4 changed"]
    assert texts(steps["Pass 2: recompute"], ".//*[@class='chip ran']") == ["by_dept"]
    assert texts(steps["Forward"], ".//*[@class='chip parked']") == ["claims: 9 rows", "by_dept: 2 rows"]
    assert texts(steps["Pass 2: re-detect"], ".//dd//b") == ["claims.csv, line 8", "claims.csv, line 9"]


def test_a_failed_total_is_seen_to_fail_and_drop_out():
    steps = moments(report_of("loop", "total-fails.yaml"))
    assert texts(steps["Pass 1: re-detect"], ".//tbody/tr") == ["Design 300.00 3", "Sales 2230.00 6 failed"]
    assert texts(steps["Pass 2: recompute"], ".//tbody/tr") == ["Design 300.00 3", "Sales 2230.00 6 dropped out"]


def test_a_change_is_found_among_many_totals(any_size):
    Path("orders.csv").write_text("id,dept,qty\n" + "".join(f"{n:02},D{n},{n - 10}\n" for n in range(12)))
    share = node("transform", "share", "orders", cxl="emit share = 6 / qty")
    sums = node("aggregate", "sums", "orders", group_by=["dept"], cxl="emit all = collect(qty)")
    nodes = [share, sink("shares", "share"), sums, sink("totals", "sums")]
    holdback.run(orders(*nodes, columns=("id", "dept", "qty")), report="report.html")
    step = moments(page())["Pass 1: recompute"]
    assert texts(step, ".//tr[@class='gone']") == ["D10 [0] 1 dropped out"]
    assert "1 changed in this pass" in words(step)


def test_a_long_loop_keeps_its_first_passes_and_its_last(monkeypatch):
    monkeypatch.setattr("holdback.report.page.recording.FIRST_PASSES", 1)
    steps = moments(report_of("loop", "cascade.yaml"))
    assert "Pass 2: recompute" not in steps
    assert "Left out of this page: 1 more pass before this one" in words(steps["Pass 3: recompute"])


def test_a_run_without_a_loop_has_no_replay():
    assert not report_of("bad-line", "with-key.yaml").xpath("//*[@id='loop']")


def test_a_million_dead_letters_make_a_small_page_that_says_what_it_left_out():
    frame = pl.select(id=(pl.int_range(1_000_000) // 4).cast(pl.String), qty=pl.lit("<&>"))
    frame.write_csv("orders.csv")
    holdback.run(orders(), write=False, report="report.html")
    assert Path("report.html").stat().st_size < 5_000_000
    assert "Left out of this page: 998,000 more dead letters." in words(page())


def test_a_page_is_cut_until_it_fits(monkeypatch):
    monkeypatch.setattr(rendering, "MOST_BYTES", 200_000)
    Path("orders.csv").write_text("id,qty\n" + "".join(f"{n},{'<' * 200}\n" for n in range(300)))
    holdback.run(orders(), report="report.html")
    assert Path("report.html").stat().st_size < 200_000
    assert f"{300 - len(page().find_class('group'))} more dead letters" in words(page())


def test_a_huge_group_shows_its_first_lines_and_its_size(monkeypatch):
    monkeypatch.setattr("holdback.report.page.groups._SLICE", 25)
    Path("orders.csv").write_text("id,qty\n" + "A,1\n" * 59 + "A,x\n")
    holdback.run(orders(), report="report.html")
    (group,) = page().find_class("group")
    assert texts(group, "h3") + texts(group, ".//mark") == ["id A 60 rows", "x"]
    assert "20 more rows" in words(group)


@pytest.mark.parametrize("handling", ["continue, dlq: {", "fail_fast, dlq: {", "continue, dlq: {max_rate: 0.1, "])
def test_no_row_data_is_shown_without_include_source_row(handling):
    copy_example("tour", ".")
    edit("pipeline.yaml", "continue, dlq: {", handling + "min_records: 1, include_source_row: false, ")
    main(["run", "pipeline.yaml", "--report", "report.html"])
    shown = Path("report.html").read_text()
    assert "include_source_row" in shown
    for data in ("twelve", "SO-20", "Floor mat", "3900.00", "East", "North", "834.00", "8,432.00"):
        assert data not in shown


@pytest.mark.parametrize("strategy", ["continue", "fail_fast"])
def test_values_from_the_environment_are_redacted(strategy, monkeypatch):
    monkeypatch.setenv("TOKEN", "s3cr&t-value")
    copy_example("tour", ".")
    edit("pipeline.yaml", "strategy: continue", f"strategy: {strategy}")
    for text in ("Weekly orders", "out/held.csv", "out/regions.csv"):
        edit("pipeline.yaml", text, f'"${{TOKEN}}-{text}"')
    edit("pipeline.yaml", "negative", "${TOKEN}")
    edit("orders.csv", "twelve", "s3cr&t-value")
    main(["run", "pipeline.yaml", "--report", "report.html"])
    shown = Path("report.html").read_text()
    assert "s3cr" not in shown
    assert "${TOKEN}" in shown


def test_a_result_writes_its_report_and_shows_itself_in_a_notebook():
    copy_example("tour", ".")
    result = holdback.run("pipeline.yaml", write=False)
    result.report("report.html")
    assert "Not published" in words(page())
    assert len(page().find_class("moment")) == 11
    assert html.escape(Path("report.html").read_text()) in result._repr_html_()
