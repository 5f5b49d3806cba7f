import logging
import random
from pathlib import Path

import pytest

from tests.nodes.harness import aggregate, letters, merge, output, run, sink, source, transform

pytestmark = pytest.mark.usefixtures("folder")

ROWS = "k,v:int? | A,1 | B, | A,0"


def declared(scope, type_="int", **more):
    return [{"name": "x", "scope": scope, "type": type_, **more}]


def two_files():
    source("a1", "v | 1 | 2"), source("a2", "v | 5")
    return source("files", "v:int", glob="a?.csv")


def test_rows_of_emit_each_are_adjacent_and_a_failing_row_yields_none():
    cxl = "emit each x in [2, 1] { emit y = 6 / (x - v) }"
    assert output(source("a", "v:int | 0 | 1 | 3"), transform(cxl)) == "v,y | 0,3 | 0,6 | 3,-6 | 3,-3"
    assert letters("source_row v") == "2,1"


def test_nested_loops_count_together_towards_max_expansion():
    cxl = "emit each x in [1, 2] { emit each y in [1, 2] { emit z = y } }"
    run(source("a", "v | 1"), transform(cxl, max_expansion=3))
    assert letters("error_category stage") == "expansion_limit_exceeded,transform:step"


def test_validations_see_output_rows_and_the_first_one_not_passed_fails_the_input_row_once():
    checks = [{"check": "v > 10", "message": "{k} has {v}"}, {"check": "false", "message": "second"}]
    run(
        source("a", "k,v:int | A,1 | B,2"),
        transform("filter k == 'A'\nemit each x in [1, 2] { emit v = v * 5 }", validations=checks),
    )
    assert letters("error_category error_detail v") == "validation_failure,A has 5,1"


def test_a_message_spells_out_a_null():
    run(source("a", "k | A"), transform("emit gap = null", validations=[{"check": "false", "message": "out by {gap}"}]))
    assert letters("error_detail") == "out by null"


@pytest.mark.parametrize(
    ("check", "failed"),
    [
        ({"check": "not_empty", "field": "v"}, "2"),
        ({"check": "v >= 0"}, "2"),
        ({"check": "1 / v != 5", "severity": "warn"}, "3"),
        ({"check": "limits.above", "field": "v", "args": {"least": 0}}, "2 | 3"),
    ],
    ids=str,
)
def test_a_check_fails_a_row_unless_it_is_true(check, failed):
    Path("rules").mkdir()
    Path("rules/limits.cxl").write_text("fn above(value, least) = value > least")
    run(source("a", ROWS), transform("use limits", validations=[check]))
    assert letters("source_row") == failed


def test_a_check_of_the_group_is_one_trigger_or_none_beside_another_failure():
    rows = source("a", "k,v:int | A,1 | A,2 | B,3 | B,x | B,4 | ,5 | ,6", "k")
    run(rows, transform("", validations=[{"check": "v > 9", "scope": "group"}]))
    assert letters() == (
        "1,validation_failure,true | 2,correlated,false | 4,type_coercion_failure,true | 3,correlated,false"
        " | 5,correlated,false | 6,validation_failure,true | 7,validation_failure,true"
    )


def test_every_is_applied_before_a_log_condition_and_a_broken_condition_only_drops_its_event(caplog, any_size):
    event = {"name": "a.b", "level": "warn", "when": "per_record", "message": "seen", "every": 2, "fields": ["k"]}
    rows = source("a", "k,v:int | first,1 | second,1 | third,0 | fourth,0 | fifth,9 | sixth,9")
    result = run(rows, transform("", log=[event | {"condition": "1 / v == 1"}]))
    assert result.exit_code == 0
    assert len([record for record in caplog.records if "seen" in record.message]) == 1


def test_a_transform_begins_and_ends_once_however_many_passes_there_are(caplog):
    caplog.set_level(logging.INFO)
    moments = ["before_transform", "on_error", "after_transform"]
    events = [{"name": when, "level": "info", "when": when, "message": f"at {when}"} for when in moments]
    run(source("a", ROWS, "k"), aggregate(["v"], "emit n = count(*)"), transform("let x = 1 / v", log=events))
    assert [when for record in caplog.records for when in moments if f"at {when}" in record.message] == moments


def test_a_pipeline_variable_keeps_the_writes_of_rows_that_are_dropped_or_fail(any_size):
    cxl = "emit $pipeline.x = $pipeline.x + v\nfilter v != 2\nlet y = 1 / (v - 4)\nemit sum = $pipeline.x"
    nodes = transform(cxl, declares=declared("pipeline", default=0)), transform("emit last = $pipeline.x", "later")
    assert output(source("a", "v:int | 1 | 2 | 4 | 8"), *nodes) == "v,sum,last | 1,1,15 | 8,15,15"


@pytest.mark.parametrize(
    ("type_", "start", "rule", "in_python"),
    [
        ("int", 0, "X + v", lambda x, v: x + v),
        ("int", 0, "v", lambda x, v: v),
        ("int", 0, "if v == 3 then 0 else X + 1", lambda x, v: 0 if v == 3 else x + 1),
        ("int", 0, "X.max(v * v)", lambda x, v: max(x, v * v)),
        ("int", 0, "if X > 600 then v else X + v", lambda x, v: v if x > 600 else x + v),
        ("int", 1, "(X * 31 + v) % 1009", lambda x, v: (x * 31 + v) % 1009),
        ("float", 0.5, "X + v / 10.0", lambda x, v: x + v / 10),
        ("string", "a", 'if v > 7 then "v" + v.to_string() else X', lambda x, v: f"v{v}" if v > 7 else x),
    ],
)
def test_a_variable_that_feeds_itself_has_the_values_of_running_row_by_row(type_, start, rule, in_python):
    values, found = random.Random(1).choices(range(10), k=200), [start]
    for value in values:
        found.append(in_python(found[-1], value) if value else found[-1])
    cxl = f"emit found = X\nfilter v != 0\nemit X = {rule}".replace("X", "$pipeline.x")
    lines = source("a", " | ".join(["v:int", *map(str, values)]))
    result = run(lines, transform(cxl, declares=declared("pipeline", type_, default=start)))
    assert result.outputs["out"].collect().rows() == [(v, x) for v, x in zip(values, found, strict=False) if v]


def test_distinct_may_follow_a_variable_that_feeds_itself(any_size):
    cxl = "emit $pipeline.x = $pipeline.x + 1\ndistinct by v\nemit n = $pipeline.x"
    step = transform(cxl, declares=declared("pipeline", default=0))
    assert output(source("a", "v:float | 0 | 2 | -0.0 | 2 | 3"), step) == "v,n | 0,1 | 2,2 | 3,5"


def test_a_source_variable_has_a_value_for_each_file(any_size):
    writer = transform("emit $source.x = ($source.x ?? 0) + v", declares=declared("source"))
    assert output(two_files(), writer, transform("emit x = $source.x", "later")) == "v,x | 1,3 | 2,3 | 5,5"


def test_a_record_variable_is_seen_only_by_later_nodes():
    writer = transform("emit $record.x = v\nemit here = $record.x", declares=declared("record", "float", default=9))
    assert (
        output(two_files(), writer, transform("emit x = $record.x / 2", "later"))
        == "v,here,x | 1,9,0.5 | 2,9,1 | 5,9,2.5"
    )


def test_a_source_variable_is_read_by_its_input_after_a_merge():
    writer = transform("emit $source.x = v", declares=declared("source"))
    nodes = source("b", "v:int | 7"), merge("step", "b"), transform("emit x = $source.step.x", "later")
    assert output(two_files(), writer, *nodes) == "v,x | 1,5 | 2,5 | 5,5 | 7,5"


def test_an_init_node_runs_before_every_reader_of_its_variables():
    reader = [source("b", "w:int | 1"), transform("emit x = $pipeline.x", "reader"), sink()]
    writer = transform("emit $pipeline.x = total", declares=declared("pipeline"), phase="init")
    assert output(*reader, two_files(), aggregate([]), writer) == "w,x | 1,8"


def test_an_init_variable_leaves_out_a_line_that_fails_elsewhere():
    reader = [source("b", "w:int | 1"), transform("emit x = $pipeline.x", "reader"), sink()]
    lines = [source("a", "k,v:int | A,1 | B,2", "k"), transform("let y = 1 / (v - 2)", "check"), sink("lines")]
    writer = transform("emit $pipeline.x = total", declares=declared("pipeline"), phase="init")
    assert output(*reader, *lines, aggregate([], input="a"), writer) == "w,x | 1,1"


def test_a_value_of_the_wrong_type_fails_the_row_that_writes_it():
    run(source("a", "v:any | x"), transform("emit $pipeline.x = v", declares=declared("pipeline")))
    assert letters() == "1,type_coercion_failure,true"


def test_a_row_knows_its_source_file_row_and_count():
    cxl = "emit s = $source.name\nemit f = $source.file.file_name()\nemit r = $source.row\nemit n = $source.count"
    assert (
        output(two_files(), transform(cxl))
        == "v,s,f,r,n | 1,files,a1.csv,1,3 | 2,files,a1.csv,2,3 | 5,files,a2.csv,3,3"
    )
