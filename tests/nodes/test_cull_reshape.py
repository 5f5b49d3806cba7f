import pytest

from tests.nodes.harness import (
    cull,
    letter_rows,
    letters,
    output,
    reshape,
    run,
    sink,
    source,
    stopped,
    transform,
    written,
)

pytestmark = pytest.mark.usefixtures("folder")


def copy(**overrides):
    return {"synthesize": {"copy_from": "trigger", "overrides": overrides}}


def setting(**values):
    return {"mutate": {"set": values}}


def test_a_cull_rule_may_read_the_key_and_end_in_a_comment(any_size):
    result = run(source("a", "k,v:int | B,1 | A,2 | B,3 | C,4"), cull(["k"], "k == 'A' # a reason", "sum(v) > 9"))
    assert (written(), result.exit_code) == ("k,v | B,1 | B,3 | C,4", 0)


def test_every_cull_rule_is_evaluated_and_an_error_makes_each_row_a_trigger(any_size):
    run(source("a", "k,v | A,1 | A,x | B,2"), cull(["k"], "true", "max(v).to_int() > 0"), sink(input="sieve.gone"))
    assert written() == "k,v | B,2"
    assert letters("source_row stage trigger") == "1,cull:sieve,true | 2,cull:sieve,true"


def test_a_row_with_an_unkeyable_cull_key_fails_alone():
    assert output(source("a", "v | nan | 1"), transform("emit v = v.to_float()"), cull(["v"], "false")) == "v | 1"
    assert letters("source_row stage") == "1,cull:sieve"


def test_order_by_places_nulls_as_told_and_ties_by_arrival(any_size):
    order = [{"field": "v", "order": "desc", "null_order": "first"}]
    assert (
        output(source("a", "k,v:int? | A,1 | B, | C,2 | D,1"), cull([], "false", order_by=order))
        == "k,v | B, | C,2 | A,1 | D,1"
    )


def test_added_rows_follow_their_group_by_rule_and_then_by_trigger(any_size):
    step = reshape(["k"], copy(v="v + 10"), copy(v="v + 20"), order_by=["v"])
    expected = "k,v | A,1 | A,2 | A,11 | A,12 | A,21 | A,22 | B,5 | B,15 | B,25"
    assert output(source("a", "k,v:int | A,2 | B,5 | A,1"), step) == expected


def test_a_row_copied_from_none_has_its_triggers_number_but_no_extras():
    step = reshape([], {"synthesize": {"copy_from": "none", "overrides": {"v": "v * 2"}}, "when": "v > 1"})
    rows = source("a", "v:int,note:- | 1,x | 2,y")
    assert output(rows, step, transform("emit row = $source.row")) == "v,row,note | 1,1,x | 2,2,y | 4,2,"


def test_a_set_column_takes_the_common_type():
    step = reshape([], setting(v="0.5") | {"when": "v > 1"})
    assert output(source("a", "v:int | 1 | 2"), step, transform("emit v = v / 2")) == "v | 0.5 | 0.25"


def test_null_empty_and_unkeyable_values_are_one_reshape_key():
    keyed = transform("emit k = [null, 'x', '', [1]][v]")
    assert (
        output(source("a", "v:int | 0 | 1 | 2 | 3"), keyed, reshape(["k"], {}), sink(exclude=["k"]))
        == "v | 0 | 2 | 3 | 1"
    )


def test_the_first_fault_is_that_of_the_earliest_rule_and_its_row_leads(any_size):
    run(source("a", "v:int | 1 | 2 | 3"), reshape([], {"when": "1 / (v - 3) > 0"}, {"when": "1 / (v - 1) > 0"}))
    assert (
        letters("source_row stage trigger")
        == "3,reshape:shape:r1,true | 1,reshape:shape:r1,false | 2,reshape:shape:r1,false"
    )
    assert len({row["trigger_id"] for row in letter_rows()}) == 1


def test_under_fail_fast_a_conflict_is_a_dead_letter_and_an_error_stops_the_run():
    rows = source("a", "v:int | 1 | 2")
    error = stopped(rows, reshape([], setting(v="1 / (v - 2)")), errors={})
    assert (error.exit_code, "row 2 " in error.message) == (3, True)
    assert run(rows, reshape([], setting(v="1"), setting(v="1")), errors={}).exit_code == 2
    assert letters("error_category stage").startswith("mutation_conflict,reshape:shape:r1+r2")
