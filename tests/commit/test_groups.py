import pytest

from tests.nodes.harness import aggregate, combine, letters, output, run, sink, source, transform, written

pytestmark = pytest.mark.usefixtures("folder")

KEYS = sink(include_correlation_keys=True)


@pytest.mark.parametrize(
    ("table", "delivered"),
    [
        ("k,v:int | 007,x | 7,1", "7,1"),
        ("k:int,v:int | 007,x | 7,1 | 8,2", "8,2"),
        ("k:int,v:int | bad,1 | worse,2 | 8,2", "8,2"),
        ("k:decimal,v:int | 2.50,x | 2.5,1 | 10,2 | 9,3", "9,3 | 10,2"),
        ("k:float,v:int | -0.0,x | 0,1 | -1.5,2", "-1.5,2"),
        ("k:date,v:int | 2031-01-02,x | 2 Jan 2031,1 | 2031-01-01,2", "2031-01-01,2"),
        ("k:bool,v:int | yes,x | 1,1 | no,2", "false,2"),
        ("k:any,v:int | b,x | b,1 | a,2 | ,3 | ,y", ",3 | a,2"),
    ],
)
def test_keys_compare_and_sort_as_their_declared_type(table, delivered):
    assert output(source("a", table, "k")) == f"k,v | {delivered}"


def test_a_key_with_one_empty_part_is_an_ordinary_key():
    assert output(source("a", "k,d,v:int | A,,x | A,,1 | ,,y | ,,2 | A,X,3", ["k", "d"])) == "k,d,v | ,,2 | A,X,3"


def test_a_hidden_key_follows_the_declared_columns():
    assert (
        output(source("a", "k,v | A,1", "k"), transform("emit k = 'new'\nemit w = 2"), KEYS)
        == "k,v,$ck.k,w | new,1,A,2"
    )


def test_a_total_ends_with_its_index_and_then_its_keys_in_alphabetical_order():
    rows = source("a", "z,k,d,v:int | 1,A,X,1", ["z", "k", "d"])
    assert output(rows, aggregate(["z", "d"]), KEYS) == "z,d,total,$ck.aggregate.totals,$ck.d,$ck.z | 1,X,1,0,X,1"
    assert output(rows, aggregate(["z", "k", "d"]), KEYS) == "z,k,d,total,$ck.d,$ck.k,$ck.z | 1,A,X,1,X,A,1"


def test_a_totals_index_is_unchanged_by_retraction(any_size):
    rows = source("a", "k,d,v:int | A,X,0 | B,Y,0 | C,Z,1 | D,Y,2", "k")
    run(rows, transform("let x = 1 / v"), sink("lines"), aggregate(["d"], input="a"), KEYS)
    assert written() == "d,total,$ck.aggregate.totals | Y,2,1 | Z,1,2"


@pytest.mark.parametrize(
    ("propagate", "shown"),
    [
        ("driver", "$ck.k | 1,A"),
        ("all", "$ck.k,$ck.d | 1,A,X"),
        ({"named": ["d"]}, "$ck.k,$ck.d | 1,B,X"),
    ],
    ids=str,
)
def test_a_combine_passes_on_the_keys_that_it_is_told_to_and_a_clash_shows_the_drivers(propagate, shown):
    sources = source("a", "k,d | A,X", "k"), source("b", "k,d | B,X", ["k", "d"])
    assert output(*sources, combine("a.d == b.d", "emit v = 1", propagate_ck=propagate), KEYS) == f"v,{shown}"


def test_sources_of_one_correlation_group_hold_each_others_lines():
    headers = source("a", "id:int,v:int | 1,1 | 2,x | 3,3", "id", correlation_group="orders")
    lines = source("b", "order:int,w:int | 1,x | 2,2 | 3,3", "order", correlation_group="orders")
    run(headers, sink(), lines, sink("lines"))
    assert (written(), written("lines")) == ("id,v | 3,3", "order,w | 3,3")


def test_a_line_without_a_key_fails_on_its_own_branch_only():
    run(
        source("a", "v:int | 0 | 1"),
        transform("let x = 1 / v"),
        sink(),
        aggregate([], "emit n = count(*)", input="a"),
        sink("n"),
    )
    assert (written(), written("n")) == ("v | 1", "n | 2")


def test_a_row_that_fails_in_a_producer_and_on_another_branch_is_two_triggers():
    rows = source("a", "k,v:int | A,0 | B,1", "k")
    run(rows, transform("let x = 1 / v"), sink(), aggregate([], "emit n = sum(1 / v)", input="a"), sink("n"))
    assert letters("source_row stage") == "1,transform:step | 1,aggregate:totals"


def test_the_key_of_a_relaxed_total_never_matches():
    rows = source("a", "k,d,v:int | A,X,1 | A,X,x | A,Y,2", ["k", "d"])
    assert output(rows, aggregate(["k"])) == "k,total | A,3"


def test_a_decimal_key_is_shown_without_padding():
    rows = source("a", "k:decimal?,d,v:int | 1001,X,1 | 2.5,X,2 | ,X,3", ["k", "d"])
    assert output(rows, KEYS) == "k,d,v,$ck.k,$ck.d | ,X,3,,X | 2.5,X,2,2.5,X | 1001,X,1,1001,X"
    assert output(rows, aggregate(["k"]), KEYS).endswith("$ck.k | ,3,0, | 2.5,2,1,2.5 | 1001,1,2,1001")


@pytest.mark.parametrize(("far", "near", "rows"), [("any", "primary", "v | 1"), ("primary", "any", "v")])
def test_the_policy_is_that_of_the_nearest_combine(far, near, rows):
    sources = source("a", "k,v:int | A,1", "k"), source("b", "d,v:int | X,1 | X,bad", "d")
    settings = {"where": "a.v == b.v", "cxl": "emit v = a.v", "propagate_ck": "all"}
    first = combine(**settings, name="first", correlation_fanout_policy=far)
    second = combine(**settings, inputs={"a": "first", "b": "b"}, correlation_fanout_policy=near)
    assert output(*sources, first, second) == rows


@pytest.mark.parametrize(("policy", "rows"), [("any", "v | 3"), ("all", "v | 3"), ("primary", "v | 1 | 3")])
def test_a_merged_driver_row_takes_the_key_of_a_source_that_only_other_driver_rows_come_from(policy, rows, any_size):
    sources = source("a", "k,v:int | A,1", "k"), source("b", "k,v:int | X,1 | X,bad | Y,3", "k")
    merge = {"type": "merge", "name": "both", "inputs": ["a", "b"]}
    settings = {"where": "a.v == b.v", "cxl": "emit v = a.v", "propagate_ck": "all"}
    joined = combine(**settings, inputs={"a": "both", "b": "b"}, correlation_fanout_policy=policy)
    assert output(*sources, merge, joined) == rows
