from pathlib import Path

import pytest

from tests.nodes.harness import (
    aggregate,
    call,
    composition,
    letters,
    merge,
    output,
    refusal,
    reshape,
    run,
    sink,
    source,
    transform,
    window,
    written,
)

pytestmark = pytest.mark.usefixtures("folder")

ROWS = "k,v:int | A,1 | B,0"
PARAMETER = transform("emit p = $config.p")
DECLARES = [{"name": "x", "scope": "pipeline", "type": "int"}]


@pytest.mark.parametrize(
    ("parameter", "given", "value"),
    [
        ({"type": "int"}, {}, ""),
        ({"type": "int", "default": 3, "required": True}, {}, "3"),
        ({"type": "float", "range": [1, 3]}, {"p": 3}, "3"),
        ({"type": "path", "enum": ["x/y"]}, {"p": "x/y"}, "x/y"),
        ({"type": "bool", "default": True}, {"p": False}, "false"),
    ],
    ids=str,
)
def test_a_parameter_is_the_calls_value_or_the_default_or_null(parameter, given, value):
    composition(PARAMETER, config_schema={"p": parameter})
    assert output(source("a", "k | A"), call("a", config=given)) == f"k,p | A,{value}"


@pytest.mark.parametrize(
    ("code", "body", "header", "keys"),
    [
        ("E101", [transform("")], {"surprise": 1}, {}),
        ("E102", [transform("")], {"inputs": {"rows": {"schema": [{"name": "w", "type": "int"}]}}}, {}),
        ("E103", [transform("")], {}, {"use": "missing"}),
        ("E103", [transform("")], {}, {"inputs": {"rows": "a", "more": "a"}}),
        ("E103", [transform("")], {}, {"config": {"p": 1}}),
        ("E103", [transform("")], {}, {"resources": {"slot": "x"}}),
        ("E103", [transform("")], {"resources_schema": {"slot": {"kind": "file"}}}, {"resources": {"slot": "x"}}),
        ("E103", [PARAMETER], {"config_schema": {"p": {"type": "int"}}}, {"config": {"p": 1.5}}),
        ("E103", [PARAMETER], {"config_schema": {"p": {"type": "int", "enum": [1]}}}, {"config": {"p": 2}}),
        ("E104", [transform("")], {"inputs": {"rows": {}, "more": {"required": True}}}, {}),
        ("E104", [transform("", input="more")], {"inputs": {"rows": {}, "more": {}}}, {}),
        ("E107", [call("rows")], {}, {}),
        ("E107", [transform("", "one", "two"), transform("", "two")], {}, {}),
        ("E108", [transform("", input="a")], {}, {}),
        ("E111", [], {}, {}),
        ("E173", [transform("emit y = $pipeline.x")], {}, {}),
        ("E174", [transform("emit y = $pipeline.x")], {"scoped_vars": {"pipeline": {"x": {"type": "bool"}}}}, {}),
        ("E203", [transform("emit y = $vars.limit")], {}, {}),
        ("E203", [transform("emit y = v")], {"inputs": {"rows": {"schema": [{"name": "k", "type": "any"}]}}}, {}),
        ("E003", [window("emit n = $window.count()", ["k"], source="a")], {}, {}),
        ("E377", [transform("")], {}, {"alias": "x"}),
        ("E377", [transform("")], {}, {"outputs": {"out": "x"}}),
        ("E101", [sink("inner")], {}, {}),
    ],
)
def test_a_faulty_call_is_refused_with_its_code(code, body, header, keys):
    composition(*body, **header)
    writer = transform("emit $pipeline.x = v", "writer", declares=DECLARES)
    assert refusal(source("a", ROWS), writer, call("writer", **keys), vars={"limit": {"type": "int"}}) == code


def test_a_dead_letter_names_the_bodys_own_node_and_keys_pass_through():
    composition(transform("emit r = 1 / v", "inner"))
    assert output(source("a", f"{ROWS} | B,1", "k"), call("a")) == "k,v,r | A,1,1"
    assert letters("source_row stage") == "2,transform:inner | 3,correlation_commit"


def test_a_file_is_found_by_name_anywhere_under_the_root():
    composition(transform("emit v = v + 1"), file="library/part")
    assert output(source("a", ROWS), call("a")) == "k,v | A,2 | B,1"


def test_a_body_reads_the_variables_that_it_lists():
    composition(transform("emit v = $pipeline.x"), scoped_vars={"pipeline": {"x": {"type": "int"}}})
    writer = transform("emit $pipeline.x = v + 7", "writer", declares=DECLARES)
    assert output(source("a", ROWS), writer, call("writer")) == "k,v | A,7 | B,7"


def test_each_call_has_its_own_state():
    counter = [DECLARES[0] | {"default": 0}]
    composition(transform("emit $pipeline.x = $pipeline.x + 1\nemit v = v + $pipeline.x", declares=counter))
    assert output(source("a", ROWS), call("a"), call("call", "again")) == "k,v | A,3 | B,4"


def test_a_body_source_reads_the_resource_that_the_call_binds():
    rates = source("rates", "k,rate:int | A,5")
    rates["config"] = {"type": "csv", "resource": "slot", "schema": rates["config"]["schema"]}
    Path("clinker.toml").write_text('[catalog.resources.table]\nkind = "file"\npath = "rates.csv"\naccess = "read"\n')
    lookup = window("emit v = $window.max(rate)", ["k"], input="rows", source="rates")
    composition(rates, lookup, resources_schema={"slot": {"kind": "file"}})
    assert output(source("a", "k,v:int | A,1"), call("a", resources={"slot": "table"})) == "k,v | A,5"


def test_calls_nest_fifty_deep_and_no_deeper():
    composition(transform("emit v = v + 1"), file="level1")
    for level in range(2, 52):
        composition(call("rows", use=f"level{level - 1}"), file=f"level{level}")
    assert refusal(source("a", ROWS), call("a", use="level51")) == "E107"
    assert output(source("a", ROWS), call("a", use="level50")) == "k,v | A,2 | B,1"


def test_two_calls_of_a_relaxed_aggregate_retract_each_on_its_own():
    composition(aggregate([], "emit v = sum(v)"))
    nodes = [call("a", "one"), call("a", "two"), merge("one", "two"), sink()]
    run(source("a", "k,v:int | A,1 | B,2", "k"), transform("let x = 1 / (v - 2)"), sink("lines"), *nodes)
    assert written() == "v | 1 | 1"


def test_a_port_s_hidden_columns_survive_a_merge_and_a_reshape_in_the_body():
    added = {"synthesize": {"copy_from": "none", "overrides": {"k": "'new'"}}}
    port = {"rows": {"schema": [{"name": "k", "type": "string"}]}}
    composition(merge("rows"), reshape([], added), inputs=port)
    assert output(source("a", "v:int,k | 1,A"), call("a"), transform("emit w = v")) == "v,k,w | 1,A,1 | ,new,"
