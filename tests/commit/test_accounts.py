import pytest

from tests.nodes.harness import aggregate, combine, route, run, sink, source, transform

pytestmark = pytest.mark.usefixtures("folder")


def account(result, name):
    return {
        field: value
        for field, value in result.metrics["accounts"]["nodes"][name].items()
        if value and field not in ("type", "ports")
    }


def test_dropped_rows_are_counted_by_cause(any_size):
    sources = source("b", "k | A | B"), source("a", "k,v:int? | A,1 | A,1 | B,0 | C,2 | B,9 | A,")
    nodes = (
        transform("filter v != 0\ndistinct"),
        combine("a.k == b.k", "emit v = a.v", {"a": "step", "b": "b"}, on_miss="skip"),
    )
    ending = route({"big": "v > 5"}), sink(input="fork.rest", sort_order=[{"field": "v", "null_order": "drop"}])
    result = run(*sources, *nodes, *ending)
    assert {name: node.dropped for name, node in result.accounts.nodes.items() if node.dropped} == {
        "step": {"filtered": 1, "duplicate": 1},
        "joined": {"unmatched": 1},
        "fork": {"unread port": 1},
        "out": {"null sort key": 1},
    }


def test_failures_of_earlier_passes_are_added_back():
    rows = source("a", "k,d,v:int | A,X,1 | B,X,2 | C,Y,4", "k")
    result = run(rows, aggregate(["d"]), transform("let x = 1 / (total - 3)"))
    assert account(result, "totals") == {
        "rows_in": 3,
        "folded": 3,
        "created": 2,
        "rows_out": 2,
        "lines_in_failed_totals": 2,
    }
    assert account(result, "step") == {"rows_in": 2, "failed": 1, "rows_out": 1}


def test_the_summary_counts_lines_and_groups_held_back_and_totals_that_include_them():
    rows = source("a", "k,v:int | A,1 | A,x | A,2 | ,y | B,4", "k")
    result = run(rows, sink("lines"), sink("copy"), aggregate([]), sink())
    held = result.accounts.sources["a"]
    assert (held.lines_read, held.lines_held_back, held.groups_held_back) == (5, 4, 2)
    assert account(result, "lines") == {"rows_in": 3, "written": 1, "condemned": 2}
    assert "`totals` includes 2 lines of held orders" in repr(result)


def test_ok_counts_distinct_source_rows():
    result = run(source("a", "v:int | 1 | 2 | x | 3"), transform("filter v < 3"), sink("copy"), sink())
    assert "Pipeline complete: 4 total, 2 ok, 4 written, 1 dlq" in repr(result)


def test_an_empty_control_total_has_the_places_of_the_others():
    result = run(source("a", "n:int,d:decimal | 1,0.50 | 2,1.5", control_totals=["n", "d"]))
    assert "n: 3 = 0 held back + 3 the rest" in repr(result)
    assert "d: 2.00 = 0.00 held back + 2.00 the rest" in repr(result)


def test_control_totals_are_exact_and_count_unreadable_cells(any_size):
    big = 2**63 - 1
    table = f"k,n:int,d:decimal,f:float | A,{big},0.10,0.1 | A,x,1.5,0.2 | B,{big},2.25,0.5 | C,1,?,0.25"
    totals = run(source("a", table, "k", control_totals=["n", "d"])).metrics["accounts"]["sources"]["a"][
        "control_totals"
    ]
    assert totals == {
        "n": {"read": str(2 * big + 1), "held_back": str(big + 1), "rest": str(big), "unreadable": 1},
        "d": {"read": "3.85", "held_back": "1.60", "rest": "2.25", "unreadable": 1},
    }


def test_the_summary_warns_of_a_failed_line_whose_group_is_unknown():
    warning = "1 line failed with an empty or unreadable key"
    assert warning in repr(run(source("a", "k:int,v:int | 1,1 | l,2 | 2,x", "k")))
    assert "unreadable key" not in repr(run(source("a", "k:int,v:int | 1,1 | 2,x", "k")))
