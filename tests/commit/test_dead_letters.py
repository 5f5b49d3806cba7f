import uuid
from datetime import datetime
from pathlib import Path

import pytest

from tests.nodes.harness import (
    CONTINUE,
    aggregate,
    combine,
    letter_rows,
    letters,
    merge,
    node,
    output,
    route,
    run,
    sink,
    source,
    transform,
    written,
)

pytestmark = pytest.mark.usefixtures("folder")

ROWS = "k,v:int | B,1 | A,2 | B,0 | A,x | C,3 | B,0"
DIVIDE = transform("emit r = 6 / v")
MARKS = "id trigger_id timestamp source_file source_name source_row triggering_field triggering_value"


def with_dlq(**dlq):
    return CONTINUE | {"dlq": dlq}


@pytest.mark.parametrize(
    ("dlq", "rest"),
    [
        ({}, "error_category error_detail stage route trigger k v $ck.k r"),
        ({"include_reason": False}, "stage route trigger k v $ck.k r"),
        ({"include_source_row": False}, "error_category error_detail stage route trigger"),
    ],
)
def test_the_columns_are_the_marks_and_then_those_of_every_row_that_can_fail(dlq, rest):
    run(source("a", ROWS, "k"), DIVIDE, errors=with_dlq(**dlq))
    assert " ".join(letter_rows()[0]) == f"{MARKS} {rest}"


def test_a_groups_rows_are_adjacent_with_triggers_first_and_name_the_earliest_failure(any_size):
    run(source("a", ROWS, "k"), DIVIDE)
    rows = {int(row["source_row"]): row for row in letter_rows()}
    assert list(rows) == [3, 6, 1, 4, 2]
    assert [row["trigger_id"] for row in rows.values()] == [rows[number]["id"] for number in (3, 6, 3, 4, 4)]
    assert len({row["id"] for row in rows.values()}) == 5
    assert {uuid.UUID(row["id"]).version for row in rows.values()} == {7}
    assert datetime.fromisoformat(rows[1]["timestamp"]).tzinfo


@pytest.mark.parametrize("expression", ["6 / v", "6 % v", "6.5 / v", '"6".to_decimal() / v'])
def test_a_division_by_zero_blames_the_divisor(expression):
    run(source("a", "v:int | 0"), transform(f"emit r = {expression}"))
    assert letters("triggering_value") == "0"


def test_a_trigger_is_as_it_entered_its_node_and_a_correlated_row_as_it_reached_the_sink():
    run(source("a", "k,v:int | A,02 | A,+0 | A, x | A,1,2", "k"), DIVIDE)
    assert (
        letters("triggering_field v r stage")
        == "r,0,,transform:step | v, x,,source | ,1,,source | ,2,3,correlation_commit"
    )
    assert [row["triggering_value"] for row in letter_rows()[1:]] == [" x", "A,1,2", ""]


def test_a_dead_letter_names_its_file_and_its_route_branch():
    source("a1", "v | 1"), source("a2", "v | 0")
    run(source("files", "v:int", glob="a?.csv"), route({"small": "v < 5"}), DIVIDE | {"input": "fork.small"})
    assert letters("source_name source_row route") == "files,2,small"
    assert letters("source_file").endswith("a2.csv")


def test_a_failed_total_is_merged_and_has_the_values_it_failed_with():
    run(source("a", "k,d,v:int | B,X,1 | A,Y,2 | C,Y,3", "k"), aggregate(["d"]), transform("let x = 1 / (total - 5)"))
    assert letters("source_file source_name source_row d total $ck.aggregate.totals") == "<merged>,<merged>,2,Y,5,0"


def test_each_failure_of_one_row_has_its_own_id():
    run(source("a", "k,v:int | A,0", "k"), merge("a", "a"), DIVIDE, sink(), transform("let x = 1 / v", "other", "a"))
    assert len({row["id"] for row in letter_rows()}) == 3
    assert letters("id") == letters("trigger_id")


def test_a_build_row_follows_its_trigger_and_names_it(any_size):
    sources = source("a", "k,v:int | A,0 | A,1 | A,0", "k"), source("b", "k | A")
    run(*sources, combine("a.k == b.k", "emit r = 1 / a.v"))
    rows = letter_rows()
    assert letters("source_name source_row") == "a,1 | b,1 | a,3 | b,1 | a,2"
    assert [row["trigger_id"] for row in rows] == [rows[at]["id"] for at in (0, 0, 2, 2, 0)]
    assert len({row["id"] for row in rows}) == 5


def test_no_value_is_cut_short():
    run(source("a", f"v:int | {'x' * 50_000}"))
    assert letters("v") == letters("triggering_value") == "x" * 50_000


@pytest.mark.parametrize("extension", ["parquet", "ndjson", "xlsx", "txt"])
def test_the_format_follows_the_extension(extension):
    run(source("a", ROWS, "k"), errors=with_dlq(path=f"dlq.{extension}"))
    schema = [{"name": "_cxl_dlq_source_row", "type": "int"}]
    reader = node("source", "b", path=f"dlq.{extension}", schema=schema, on_unmapped={"mode": "drop"})
    reader["config"] |= {"type": "csv"} if extension == "txt" else {}
    assert output(reader) == "_cxl_dlq_source_row | 4 | 2"


def test_a_source_may_have_its_own_file():
    sources = source("a", "v:int | x"), source("b", "v:int | 1 | y")
    result = run(*sources, merge("a", "b"), errors=with_dlq(per_source={"b": {"path": "b.dlq.csv"}}))
    assert (letters("source_name v"), letters("source_name v", "b.dlq.csv")) == ("a,x", "b,y")
    assert result.metrics["per_source_dlq_counts"] == {"a": 1, "b": 1}


def test_a_value_that_a_sink_cannot_write_condemns_its_group_at_every_sink():
    narrow = sink(
        "narrow",
        type="fixed_width",
        schema=[{"name": "k", "type": "string", "width": 1}, {"name": "v", "type": "int", "width": 1}],
    )
    assert output(source("a", "k,v:int | A,1 | A,10 | B,2", "k"), narrow, sink()) == "k,v | B,2"
    assert letters("source_row stage") == "2,output:narrow | 1,correlation_commit"


@pytest.mark.parametrize(
    ("most", "expected"),
    [
        (5, "2,type_coercion_failure,true | 1,correlated,false | 3,correlated,false"),
        (4, "2,type_coercion_failure,true | 1,group_size_exceeded,true | 3,correlated,false"),
    ],
)
def test_a_group_has_an_entry_for_each_row_at_each_sink_and_each_failure(most, expected, any_size):
    rows = source("a", "k,v:int | A,1 | A,x | A,2 | B,3 | ,4 | ,5 | ,6", "k")
    run(rows, sink("copy"), sink(), errors=CONTINUE | {"max_group_buffer": most})
    assert written() == "k,v | ,4 | ,5 | ,6 | B,3"
    assert sorted(letters().split(" | ")) == sorted(expected.split(" | "))
    by_row = {row["source_row"]: row for row in letter_rows()}
    assert by_row["3"]["trigger_id"] == by_row["2" if most == 5 else "1"]["id"]
    assert letters("trigger") == ("true | false | false" if most == 5 else "true | true | false")


def test_an_oversized_group_retracts_nothing():
    run(
        source("a", "k,v:int | A,1 | A,2 | B,4", "k"),
        sink("lines"),
        aggregate([]),
        sink(),
        errors=CONTINUE | {"max_group_buffer": 1},
    )
    assert (written("lines"), written()) == ("k,v | B,4", "total | 7")


@pytest.mark.parametrize(
    ("path", "shown"),
    [("d.csv", ',"[{""a"":1}]","[""x;y""]",1,2\n'), ("d.ndjson", '"lines":[{"a":1}],"tags":["x;y"],"v":1,"v.1":2}\n')],
)
def test_no_undeclared_field_keeps_a_dead_letter_from_being_written(path, shown):
    Path("in.json").write_text('{"id":"x","lines":[{"a":1}],"tags":["x;y"],"v":1,"v.1":2}\n{"id":"y"}')
    lines = {"type": "source", "name": "a", "config": {"path": "in.json", "schema": [{"name": "id", "type": "int"}]}}
    run(lines, errors=with_dlq(path=path))
    assert shown in Path(path).read_text()
