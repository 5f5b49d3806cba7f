import pytest

from tests.nodes.harness import CONTINUE, aggregate, combine, merge, output, run, sink, source, stopped, transform

pytestmark = pytest.mark.usefixtures("folder")

HALF_BAD = "k,v:int | A,x | B,1 | C,y | D,2"


@pytest.mark.parametrize(
    ("errors", "code"),
    [
        ({"dlq": {"max_rate": 0.5, "min_records": 4}}, "E315"),
        ({"dlq": {"max_rate": 0.51, "min_records": 1}}, None),
        ({"dlq": {"max_rate": 0.1, "min_records": 5}}, None),
        ({"dlq": {"max_rate": 0.1}}, None),
        ({"dlq": {"per_source": {"a": {"max_rate": 0.5, "min_records": 4}}}}, "E316"),
        ({"dlq": {"per_source": {"a": {"max_rate": 0.6, "min_records": 1}}}}, None),
        ({"type_error_threshold": 0.49}, "E368"),
        ({"type_error_threshold": 0}, "E368"),
        ({"type_error_threshold": 0.5}, None),
    ],
    ids=str,
)
def test_a_rate_is_judged_on_the_whole_run(errors, code):
    if code is None:
        assert run(source("a", HALF_BAD), errors=CONTINUE | errors).exit_code == 2
    else:
        error = stopped(source("a", HALF_BAD), errors=CONTINUE | errors)
        assert (error.code, error.exit_code) == (code, 3)
        assert "2 in a (v), as at a.csv line 2" in error.message


@pytest.mark.parametrize("line", ["x", "1,ragged"])
def test_a_bad_line_is_told_with_its_code_and_source_once(line):
    told = str(stopped(source("orders", f"v:int | {line}"), errors={"strategy": "fail_fast"}))
    assert (told.count("E126"), told.count("`orders`")) == (1, 1)


def test_only_the_dead_letter_of_a_rejected_line_starts_with_its_code_and_source():
    result = run(source("a", "v:int | x | 1,ragged | 0"), transform("let x = 1 / v"), errors=CONTINUE)
    details = result.dead_letters.collect()["_cxl_dlq_error_detail"]
    assert details.str.starts_with("E126: in the Source `a`, the ").to_list() == [True, True, False]
    assert not any("E126" in reason.detail for reason in result.accounts.reasons)


def test_correlated_rows_count_towards_the_rate():
    errors = CONTINUE | {"dlq": {"max_rate": 1, "min_records": 1}}
    assert stopped(source("a", "k,v:int | A,x | A,1", "k"), errors=errors).code == "E315"


def test_only_declared_types_count_towards_the_type_error_threshold():
    rows = source("a", "k,v:int | A,0 | B,1,ragged")
    assert run(rows, transform("let x = 1 / v"), errors=CONTINUE | {"type_error_threshold": 0}).exit_code == 2


@pytest.mark.parametrize(
    ("values", "reported", "exit_code"),
    [
        ("9 2 1 x", "row 2 of `a` (a.csv, line 3) fails in `second`", 3),
        ("9 x 1 2", "row 2 of `a` (a.csv, line 3) fails: the int column", 4),
        ("9 9 9 9 9 9 9 0 x", "row 8 of `a` (a.csv, line 9) fails in `first`", 3),
    ],
)
def test_fail_fast_reports_the_least_row_and_then_the_earliest_node(values, reported, exit_code, any_size):
    rows = source("a", " | ".join(["k:int,v:int", *(f"{-n},{value}" for n, value in enumerate(values.split()))]), "k")
    steps = transform("let x = 1 / v / (v - 1)", "first"), transform("let x = 1 / v / (v - 2)", "second", "a")
    error = stopped(rows, *steps, merge("first", "second"), errors={})
    assert (reported in error.message, error.exit_code) == (True, exit_code), error


def test_fail_fast_reports_the_first_source_before_a_lesser_row_of_the_second(any_size):
    sources = source("a", "v:int | 1 | 1 | 1 | 0"), source("b", "v:int | x")
    assert "row 4 of `a`" in stopped(*sources, merge("b", "a"), transform("let x = 1 / v"), errors={}).message


def test_fail_fast_stops_for_a_failed_total():
    nodes = source("a", "k,v:int | A,1", "k"), aggregate([]), transform("let x = 1 / (total - 1)")
    assert stopped(*nodes, errors={}).exit_code == 3


def test_fail_fast_does_not_stop_for_a_total_that_a_late_line_is_about_to_leave():
    rows = source("a", "k,v:int,t:date | A,1,2031-01-09 | B,2,2031-01-01", "k", watermark={"column": "t"})
    daily = aggregate([], name="daily", time_window={"tumbling": {"size": "1d"}})
    nodes = aggregate([], input="a"), transform("let x = 1 / (total - 3)"), sink()
    assert output(rows, daily, sink("days"), *nodes, errors={}) == "total | 1"


@pytest.mark.parametrize(("most", "ends"), [(3, True), (2, False)])
def test_the_loop_may_take_max_iterations_passes(most, ends):
    rows = source("a", "k,v:int | A,1 | B,2 | C,3", "k")
    joined = [
        rows,
        aggregate([], "emit top = max(v)\nemit one = 1"),
        combine(
            "a.v * 0 + 1 == b.one",
            "emit x = 1 / (if a.v == b.top and a.v > 1 then 0 else 1)",
            {"a": "a", "b": "totals"},
        ),
    ]
    if ends:
        assert run(*joined, errors=CONTINUE | {"max_iterations": most}).retraction.iterations == 3
    else:
        error = stopped(*joined, errors=CONTINUE | {"max_iterations": most})
        assert (error.exit_code, "`joined`" in error.message) == (3, True)
