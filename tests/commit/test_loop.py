import pytest

import holdback
from tests.nodes.harness import (
    aggregate,
    combine,
    letters,
    output,
    pipeline,
    run,
    sink,
    source,
    transform,
    window,
    written,
)

pytestmark = pytest.mark.usefixtures("folder")

LINES = "k,d,v:int | A,X,1 | A,X,2 | B,X,3 | B,X,4 | C,X,5 | C,X,6 | D,Y,7"
JOINED = {"a": "a", "b": "totals"}


def counters(*nodes):
    """In the order of `Retraction`: recomputed, windows, passes, degraded, emitted, totals traced, their rows."""
    return tuple(run(*nodes).metrics["retraction"].values())


def test_the_counters_of_a_failed_total():
    assert counters(source("a", LINES, "k"), aggregate(["d"]), transform("let x = 1 / (total - 21)")) == (
        1,
        0,
        2,
        0,
        3,
        1,
        6,
    )


def test_the_counters_of_a_line_that_fails_first():
    assert counters(source("a", LINES, "k"), transform("let x = 1 / (v - 2)"), aggregate(["d"])) == (
        2,
        0,
        1,
        0,
        4,
        0,
        0,
    )


def test_the_counters_of_a_clean_run_with_a_window_before_and_after():
    count = "emit n = $window.count()"
    assert counters(source("a", LINES, "k"), aggregate(["d"]), window(count, [])) == (0, 1, 1, 0, 2, 0, 0)


def test_the_fast_path_counts_nothing():
    nodes = transform("let x = 1 / (v - 2)"), sink(), aggregate(["k"], input="a"), sink("orders")
    assert counters(source("a", f"{LINES} | ,X,2", "k"), *nodes) == (0,) * 7


def test_a_global_total_keeps_its_row_when_every_line_is_retracted():
    totals = aggregate([], "emit total = sum(v)\nemit n = count(*)", input="a")
    assert output(source("a", LINES, "k"), transform("let x = v / 0"), sink("lines"), totals, sink()) == "total,n | ,0"


def test_every_aggregate_function_retracts(any_size):
    calls = ["avg(v)", "weighted_avg(v, v)", "collect(v)", "any(v)", "min(v)", "max(v)"]
    totals = aggregate([], "\n".join(f"emit c{n} = {call}" for n, call in enumerate(calls)), input="a")
    run(
        source("a", "k,v:int | A,0 | B,1 | C,3 | D,9", "k"),
        transform("let x = 1 / (v % 9)"),
        sink("lines"),
        totals,
        sink(),
    )
    assert written().endswith(" | 2,2.5,1;3,1,1,3")


def test_a_failed_line_stays_on_a_build_side():
    rates = source("b", "d,rate:int | X,0", "d"), transform("let x = 1 / rate"), sink("rates")
    nodes = source("a", LINES, "k"), combine("a.d == b.d", "emit v = a.v", on_miss="skip"), aggregate([])
    assert output(*rates, *nodes, sink()) == "total | 21"


def test_the_drivers_of_a_total_that_dropped_out_are_misses():
    nodes = aggregate(["d"]), transform("let x = 1 / (total - 21)"), sink("sums")
    joined = combine("a.d == b.d", "emit v = a.v", JOINED, on_miss="skip")
    assert output(source("a", LINES, "k"), *nodes, joined, sink()) == "v | 7"


def test_on_miss_error_and_max_output_rows_apply_to_the_last_pass_only():
    rows = source("a", "k,d,v:int | A,X,1 | B,X,2", "k")
    share = combine("a.d == b.d", "emit x = 1 / (a.v + b.total - 5)", JOINED, name="share")
    joined = combine("a.v == b.total", "emit v = a.v", JOINED, on_miss="error", max_output_rows=1)
    assert output(rows, aggregate(["d"]), share, sink("shares"), joined, sink()) == "v | 1"


def test_retract_group_dead_letters_lines_that_reach_no_sink():
    assert output(source("a", "k,v:int | A,1 | A,x | B,2", "k"), aggregate([], retract="group")) == "total | 2"
    assert letters() == "2,type_coercion_failure,true | 1,correlated,false"


def test_a_line_is_not_rejected_for_a_window_value_that_is_about_to_be_corrected():
    rows = source("a", "k,v:int | A,0 | B,1 | C,2", "k")
    nodes = (
        window("emit n = $window.count()", [], "counted", "a"),
        transform("let x = 1 / (n - 3)", "later"),
        aggregate([]),
    )
    assert output(rows, transform("let x = 1 / v"), sink("lines"), *nodes, sink()) == "total | 3"
    assert letters("source_row") == "1"


def test_a_strict_total_on_a_build_side_is_recomputed_on_the_way_to_a_relaxed_one():
    rows = source("a", "k,v:int | A,1 | A,2 | A,4", "k"), transform("let x = 1 / (v - 4)"), sink("lines")
    joined = aggregate(["k"], input="a"), combine("a.k == b.k", "emit v = b.total", JOINED)
    assert output(*rows, *joined, aggregate([], name="grand"), sink()) == "total | 6"


def test_a_failure_behind_one_window_is_accepted_before_one_behind_two():
    rows = source("a", "k,v:int | A,0 | B,1 | C,2", "k")
    first = window("emit m = $window.count()", [], "first"), transform("let x = 1 / v"), sink("lines")
    second = window("let x = 1 / ($window.count() - 3)", [], "second", "first"), aggregate([])
    assert output(rows, *first, *second, sink()) == "total | 3"


def test_a_total_is_not_rejected_for_a_line_that_fails_further_down():
    rows = source("a", "k,d,v:int | A,X,1 | B,X,2", "k")
    totals = aggregate(["d"]), transform("let x = 1 / (total - 3)"), sink()
    joined = combine("a.d == b.d", "emit v = a.v", JOINED), window("let x = 1 / (v - 2)", [], "late"), sink("lines")
    assert output(rows, *totals, *joined) == "d,total | X,1"


def test_a_line_with_an_empty_key_that_fails_on_one_branch_is_in_no_sink_and_no_strict_total():
    rows = source("a", "k,v:int | ,1 | ,2", "k"), sink("lines"), transform("let x = 1 / (v - 2)"), sink("checked")
    assert output(*rows, aggregate(["k"], input="a"), sink()) == "k,total | ,1"
    assert written("lines") == "k,v | ,1"


def test_a_failed_line_stays_on_the_build_side_of_a_member():
    rates = source("b", "d,rate:int | X,0", "d"), transform("let x = 1 / rate"), sink("rates")
    joined = combine("a.d == b.d", "emit total = a.total", {"a": "totals", "b": "b"}, on_miss="skip")
    assert output(*rates, source("a", LINES, "k"), aggregate(["d"]), joined, sink()) == "total | 21"


def test_a_plain_file_of_settings_puts_none_of_its_readers_in_the_loop():
    declares = [{"name": "rate", "scope": "pipeline", "type": "int", "default": 0}]
    settings = [
        source("b", "rate:int | 2"),
        transform("emit $pipeline.rate = rate", "set", phase="init", declares=declares),
    ]
    lines = [source("a", LINES, "k"), transform("emit v = $pipeline.rate * v"), aggregate(["d"]), sink()]
    assert "parked inputs: []" in holdback.explain(pipeline(*settings, *lines))
