from pathlib import Path

import pytest

import holdback
from tests.nodes.harness import aggregate, cull, pipeline, run, sink, source, window, written

pytestmark = pytest.mark.usefixtures("folder")

FILE = """
pipeline: {name: test}
nodes:
  - {type: source, name: a, config: {path: a.csv, schema: [{name: k, type: string}, {name: v, type: int}]}}
  - {name: step, input: a, description: any text, _notes: [1], %s}
  - {type: sink, name: out, input: step, config: {path: out.csv}}
"""


def result_of(step):
    source("a", "k,v | A,1")
    Path("pipeline.yaml").write_text(FILE % step)
    holdback.run("pipeline.yaml")
    return written()


def test_a_scalar_where_text_is_expected_is_the_text_as_written():
    rule = "{name: 1, when: true, mutate: {set: {v: 0}}}"
    assert result_of(f"type: reshape, config: {{partition_by: [], rules: [{rule}]}}") == "k,v | A,0"


def test_anchors_and_aliases_work():
    config = "{group_by: &keys [k], cxl: emit n = count(*)}, _notes: *keys"
    source("a", "k,v | A,1")
    Path("pipeline.yaml").write_text(FILE.replace("_notes: [1], ", "") % f"type: aggregate, config: {config}")
    holdback.run("pipeline.yaml")
    assert written() == "k,n | A,1"


def test_a_repeated_key_is_refused_by_name():
    with pytest.raises(holdback.Refused, match="cxl"):
        result_of("type: transform, config: {cxl: '', cxl: ''}")


@pytest.mark.parametrize(
    ("text", "value"),
    [("${EMPTY:-x}", ""), ("${UNSET:-x}y}", "xy}"), ("${NESTED}", "${EMPTY}"), ("$${EMPTY}", "${EMPTY}")],
)
def test_the_environment_is_put_in_once(monkeypatch, text, value):
    monkeypatch.setenv("EMPTY", "")
    monkeypatch.setenv("NESTED", "${EMPTY}")
    assert result_of(f"""type: transform, config: {{cxl: 'emit k = "{text}"'}}""") == f"k,v | {value},1"


def test_a_variable_in_lower_case_is_refused_by_name():
    with pytest.raises(holdback.Refused, match="lower"):
        result_of("type: transform, config: {cxl: '${lower:-}'}")


def test_a_bare_ref_reads_the_port_named_like_its_reader_or_else_main():
    run(source("a", "k | A | A | B"), cull(["k"], "count(*) > 1"), sink("gone"), sink())
    assert (written("gone"), written()) == ("k | A | A", "k | B")


def test_explain_has_no_retraction_block_without_a_relaxed_aggregate():
    assert "Retraction" not in holdback.explain(pipeline(source("a", "k,v:int", "k"), aggregate(["k"])))


def test_explain_counts_exactly_the_windows_that_the_loop_re_evaluates():
    count = "emit n = $window.count()"
    nodes = [window(count, ["k"], "beside"), sink("lines"), window(count, [], "before", "a"), aggregate([])]
    text = holdback.explain(pipeline(source("a", "k,v:int", "k"), *nodes, window(count, [], "after"), sink()))
    assert "retraction enabled — 1 relaxed aggregates, 2 buffer-mode windows, fanout policy: any." in text
    assert "buffer mode" in text
    assert "Deferred Region: totals → [out]" in text
