import pytest

import holdback
from tests.nodes.harness import (
    aggregate,
    combine,
    cull,
    merge,
    node,
    pipeline,
    refusal,
    reshape,
    route,
    sink,
    source,
    stopped,
    transform,
    window,
)

pytestmark = pytest.mark.usefixtures("folder")

TUMBLING = {"tumbling": {"size": "1h"}}
COUNT = "emit n = $window.count()"
EVENT = {"name": "seen", "level": "info", "when": "per_record", "message": "m", "every": 1}


def logging(*events, **changes):
    return transform("", log=[{key: value for key, value in (EVENT | changes).items() if value is not None}, *events])


def joining(where="a.k == b.k", cxl="emit x = a.v", **config):
    return combine(where, cxl, **config)


def declaring(scope, name="writer", input=None, **config):
    return transform(
        f"emit ${scope}.x = v", name, input, declares=[{"name": "x", "scope": scope, "type": "int"}], **config
    )


# Each is put after the Sources `b` (keyed, with a watermark) and `a`.
REFUSALS = {
    "a node that reads itself": ("E002", transform("", input="step")),
    "a ref to a Sink": ("E004", sink("early"), sink(input="early")),
    "a port that the node lacks": ("E004", route({"x": "true"}), sink(input="fork.y")),
    "a port of a node that has none": ("E004", sink(input="a.main")),
    "a bare ref to a Route": ("E004", route({"x": "true"})),
    "a name in another case": ("E004", sink(input="A")),
    "a dot in a name": ("E010", transform("", name="x.y")),
    "a syntax error in a condition": ("E202", route({"out": "v >"})),
    "an unknown name in a condition": ("E203", route({"out": "w > 1"})),
    "a condition that is no bool": ("E200", route({"out": "v + 1"})),
    "a Transform without cxl": ("", node("transform", "step")),
    "a window over no Source": ("E003", window(COUNT, ["k"], source="nowhere")),
    "a window over a node that is no Source": ("E003", transform("", "first"), window(COUNT, ["k"], source="first")),
    "a missing window key": ("E150b", window(COUNT, ["w"])),
    "a missing window sort field": ("E150b", window(COUNT, ["k"], sort_by=["w"])),
    "a window across groups": ("E150", window(COUNT, ["v"], input="b")),
    "a window beside the relaxed Aggregate": ("E150", aggregate([], input="b"), window(COUNT, ["v"], input="b")),
    "a position in another Source": ("E200", window("emit n = $window.rank()", ["k"], source="b")),
    "a validation of an unknown field": ("E203", transform("", validations=[{"check": "not_empty", "field": "w"}])),
    "not_empty without a field": ("", transform("", validations=[{"check": "not_empty"}])),
    "an event name that is no identifier": ("", logging(name="a b")),
    "two events of one name": ("", logging(EVENT)),
    "an unknown level": ("", logging(level="loud")),
    "per_record without every": ("", logging(every=None)),
    "every of 0": ("", logging(every=0)),
    "every outside per_record": ("", logging(when="on_error")),
    "fields before the transform": ("", logging(when="before_transform", every=None, fields=["k"])),
    "a log condition outside per_record": ("", logging(when="on_error", every=None, condition="true")),
    "a log condition that is no bool": ("E200", logging(condition="v")),
    "a batch size of 0": ("", transform("", batch_size=0)),
    "a Merge of nothing": ("", merge()),
    "one Combine input": ("E300", joining(inputs="a")),
    "a qualifier with a dollar": ("E301", joining(inputs={"a": "a", "$b": "b"})),
    "a qualifier with a dot": ("E301", joining(inputs={"a": "a", "b.c": "b"})),
    "a where that is no bool": ("E303", joining("a.v + b.v")),
    "an unknown column in where": ("E304", joining("a.w == b.k")),
    "an unknown qualifier in where": ("E304", joining("a.k == b.k and c.k == b.k")),
    "three parts in where": ("E304", joining("a.k.w == b.k")),
    "an unknown column in the body": ("E308", joining(cxl="emit x = b.w")),
    "three parts in the body": ("E308", joining(cxl="emit x = a.k.w")),
    "only an or": ("E305", joining("a.k == b.k or a.v == b.v")),
    "only an inequality": ("E305", joining("a.k != b.k")),
    "an input that nothing links": ("E305", joining(inputs={"a": "a", "b": "b", "c": "b"})),
    "a drive that is no qualifier": ("E306", joining(drive="c")),
    "a body that emits nothing": ("E309", joining(cxl="let x = 1")),
    "no body": ("E309", joining(cxl=None)),
    "collect with a body": ("E311", joining(match="collect")),
    "collect of three": (
        "E311",
        joining("a.k == b.k and a.k == c.k", None, inputs={"a": "a", "b": "b", "c": "b"}, match="collect"),
    ),
    "a bare name that two inputs have": ("E200", joining(cxl="emit x = v")),
    "distinct in a Combine": ("", joining(cxl="distinct\nemit x = a.v")),
    "emit each in a Combine": ("", joining(cxl="emit each e in [1] { emit x = e }")),
    "a missing group key": ("E200", aggregate(["w"])),
    "a column outside an aggregate call": ("E200", aggregate(["k"], "emit x = v")),
    "an aggregate in a filter": ("E200", aggregate(["k"], "filter sum(v) > 1\nemit n = count(*)")),
    "an aggregate in a let": ("E210", aggregate(["k"], "let s = sum(v)\nemit x = s")),
    "distinct in an Aggregate": ("E210", aggregate(["k"], "distinct\nemit n = count(*)")),
    "emit each in an Aggregate": ("E210", aggregate(["k"], "emit each e in [1] { emit n = count(*) }")),
    "a write in an Aggregate": ("E210", aggregate(["k"], "emit $pipeline.x = count(*)")),
    "per_document with a time window": ("", aggregate([], input="b", per_document=True, time_window=TUMBLING)),
    "a zero size": ("", aggregate([], input="b", time_window={"tumbling": {"size": "0s"}})),
    "a zero slide": ("", aggregate([], input="b", time_window={"hopping": {"size": "1s", "slide": "0m"}})),
    "a zero gap": ("", aggregate([], input="b", time_window={"session": {"gap": "0d"}})),
    "a fraction of an hour": ("", aggregate([], input="b", time_window={"tumbling": {"size": "1.5h"}})),
    "a time window over totals": (
        "E156",
        aggregate(["k"], "emit v = sum(v)", "first", "b"),
        aggregate([], time_window=TUMBLING),
    ),
    "a merged Source without a watermark": ("E156", merge("a", "b"), aggregate([], time_window=TUMBLING)),
    "retract group on a strict Aggregate": ("", aggregate(["k"], input="b", retract="group")),
    "retract group on a plain Aggregate": ("", aggregate([], retract="group")),
    "a blank removed_to": ("E200", cull(["k"], "count(*) > 1", removed_to=" ")),
    "removed_to main": ("E200", cull(["k"], "count(*) > 1", removed_to="main")),
    "a Cull without rules": ("E200", cull(["k"])),
    "a Cull rule that is no bool": ("E200", cull(["k"], "count(*)")),
    "a Cull rule on a row's column": ("E200", cull(["k"], "v > 1")),
    "a missing partition key": ("E200", cull(["w"], "count(*) > 1")),
    "a missing order field": ("E200", reshape(["k"], {}, order_by=["w"])),
    "dropping nulls in order_by": ("", reshape(["k"], {}, order_by=[{"field": "v", "null_order": "drop"}])),
    "an aggregate in when": ("E200", reshape(["k"], {"when": "count(*) > 1"})),
    "setting a missing column": ("E200", reshape(["k"], {"mutate": {"set": {"w": "1"}}})),
    "setting an unlike type": ("E200", reshape(["k"], {"mutate": {"set": {"v": "'x'"}}})),
    "overriding a missing column": (
        "E200",
        reshape([], {"synthesize": {"copy_from": "trigger", "overrides": {"w": "1"}}}),
    ),
    "copying from none in part": ("E200", reshape([], {"synthesize": {"copy_from": "none", "overrides": {"v": "1"}}})),
    "no copy_from": ("", reshape([], {"synthesize": {"overrides": {"v": "1"}}})),
    "reading rows of an init node": ("E164", declaring("pipeline", phase="init"), transform("")),
    "a variable of another branch": ("E171", declaring("pipeline"), transform("emit x = $pipeline.x", input="b")),
    "a source variable after a Merge": (
        "E172",
        declaring("source"),
        merge("writer", "b"),
        transform("emit x = $source.x"),
    ),
    "an init node that reads a later variable": (
        "E175",
        transform("let y = $pipeline.x", phase="init"),
        declaring("pipeline", input="b"),
    ),
    "a variable declared twice": ("", declaring("pipeline"), declaring("pipeline", "again")),
    "a write that is not declared": ("E203", transform("emit $pipeline.x = 1")),
}


def sources():
    table = "k,v:int,t:date | A,1,2031-01-01"
    return source("b", table, "k", watermark={"column": "t"}), source("a", table)


@pytest.mark.parametrize("fault", REFUSALS)
def test_a_faulty_node_is_refused_with_its_code(fault):
    code, *nodes = REFUSALS[fault]
    found = refusal(*sources(), *nodes)
    assert found == code or not code


@pytest.mark.parametrize(
    ("code", "settings"),
    [
        ("E119", {"date_locale": False}),
        ("E124", {"log_rules": False}),
        ("E125", {"include_provenance": False}),
        ("E324", {"memory": {"resume_threshold": 0.8}}),
        ("E324", {"memory": {"resume_threshold": 0}}),
        ("", {"memory": {"backpressure": "panic"}}),
        ("", {"batch_size": 0}),
        ("", {"vars": {"x": {"type": "int", "default": "1"}}}),
        ("", {"vars": {"x": {"type": "int", "default": None}}}),
        ("E318", {"errors": {"dlq": {"max_rate": 0}}}),
        ("E318", {"errors": {"dlq": {"max_rate": 1.1}}}),
        ("E318", {"errors": {"dlq": {"per_source": {"a": {"max_rate": 0}}}}}),
        ("E317", {"errors": {"dlq": {"per_source": {"c": {"path": "c.dlq.csv"}}}}}),
        ("E318", {"errors": {"dlq": {"path": "x.csv", "per_source": {"a": {"path": "./x.csv"}}}}}),
        ("E322", {"errors": {"dlq": {"path": "out.csv"}}}),
        ("E322", {"errors": {"dlq": {"path": "./a.csv"}}}),
        ("", {"errors": {"type_error_threshold": 1.5}}),
        ("", {"errors": {"max_iterations": 0}}),
    ],
    ids=str,
)
def test_a_faulty_setting_is_refused_with_its_code(code, settings):
    found = refusal(*sources(), **settings)
    assert found == code or not code


def test_best_effort_points_to_continue():
    assert "continue" in str(stopped(*sources(), errors={"strategy": "best_effort"}))


def test_a_refusal_names_the_node():
    assert "sieve" in str(stopped(*sources(), cull(["k"], "count(*) >")))


def test_a_correlation_group_needs_keys_of_one_type():
    keyed = [
        source(name, f"k:{type_} | 1", "k", correlation_group="g") for name, type_ in [("a", "int"), ("b", "string")]
    ]
    assert refusal(*keyed) == "E153"


@pytest.mark.parametrize("kind", ["source", "sink"])
def test_a_pipeline_needs_a_source_and_a_sink(kind):
    plan = pipeline(*sources())
    with pytest.raises(holdback.Refused):
        holdback.run(plan | {"nodes": [one for one in plan["nodes"] if one["type"] != kind]})
