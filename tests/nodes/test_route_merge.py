import pytest

from tests.nodes.harness import letters, merge, output, route, run, sink, source, transform, written

pytestmark = pytest.mark.usefixtures("folder")


def test_an_exclusive_route_does_not_evaluate_later_conditions():
    result = run(source("a", "v:int | 0"), route({"out": "v == 0", "other": "1 / v > 0"}))
    assert (written(), result.exit_code) == ("v | 0", 0)


def test_an_error_in_an_inclusive_route_takes_the_row_from_ports_already_matched():
    assert (
        output(source("a", "v:int | 0 | 1"), route({"out": "true", "unread": "1 / v > 0"}, mode="inclusive")) == "v | 1"
    )
    assert letters("source_row stage") == "1,route_eval"


def test_a_default_named_like_a_condition_gets_both():
    assert (
        output(source("a", "v:int | 0 | 1 | 2"), route({"out": "v > 1", "one": "v == 1"}, default="out")) == "v | 0 | 2"
    )


def test_one_port_may_be_merged_with_itself_in_turns(any_size):
    nodes = route({"big": "v > 1"}), merge("fork.big", "fork.rest", "fork.big", mode="interleave")
    assert output(source("a", "v:int | 1 | 2 | 3"), *nodes) == "v | 2 | 1 | 2 | 3 | 3"


@pytest.mark.parametrize(("type_", "halves"), [("decimal", "0.5 | 1.50"), ("any", "0 | ")])
def test_merged_values_take_the_common_type(type_, halves):
    sources = source("a", "k,v:int | A,1"), source("b", f"v:{type_},k | 3.00,A")
    merged = output(*sources, merge("a", "b"), transform("emit v = v / 2"))
    assert merged == " | ".join(["k,v", *(f"A,{half}" for half in halves.split(" | "))])


def test_each_merged_row_keeps_its_own_key():
    sources = source("a", "k,d | A,X | B,Y | A,Z,!", "k"), source("b", "k,d | A,X | B,Y | C,Y,!", "d")
    run(*sources, merge("a", "b"), sink(include_correlation_keys=True))
    assert written() == "k,d,$ck.k,$ck.d | B,Y,B, | A,X,,X"


def test_rows_in_key_order_take_turns_with_rows_in_file_order(any_size):
    sources = source("a", "k | B | A", "k"), source("b", "k | Z | Y | X")
    assert output(*sources, merge("a", "b", mode="interleave")) == "k | A | Z | B | Y | X"
