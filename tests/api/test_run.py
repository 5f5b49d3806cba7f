import doctest
import json
import logging
import os
import signal
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pytest

import holdback
from holdback.api.options import RunOptions
from holdback.cli import parser
from tests.report.fixes.harness import node, orders, pipeline, sink, source

DATA = {"id": ["A", "B", "B"], "dept": ["ENG", "OPS", "OPS"], "qty": [1, 0, 2], "cost": [2.5, 1.0, 1.0]}
INPUTS = {
    "polars": lambda frame: frame,
    "lazy": pl.DataFrame.lazy,
    "pandas": lambda _: pd.DataFrame(DATA, index=[7, 3, 5]),
    "pyarrow": pl.DataFrame.to_arrow,
    "reader": lambda frame: frame.to_arrow().to_reader(),
    "duckdb": lambda frame: duckdb.from_arrow(frame.to_arrow()),
    "path": lambda frame: frame.write_parquet("other.parquet") or Path("other.parquet"),
}


@pytest.fixture(autouse=True)
def files(folder):
    orders("A,ENG,1,2\n")
    pipeline()


@pytest.mark.parametrize("kind", INPUTS)
def test_any_table_can_stand_in_for_a_sources_files(kind):
    result = holdback.run("pipeline.yaml", inputs={"orders": INPUTS[kind](pl.DataFrame(DATA))}, write=False)
    assert result.outputs["out"].select("id", "amount").collect().rows() == [("A", 2.5)]
    assert result.dead_letters.collect()["_cxl_dlq_source_row"].to_list() == [2, 3]
    assert (result.exit_code, result.accounts.sources["orders"].lines_held_back) == (2, 2)
    assert [path.name for path in Path().glob("*.csv")] == ["orders.csv"]


def test_a_run_that_writes_gives_frames_too_and_no_dead_letters_when_all_is_well():
    result = holdback.run(Path("pipeline.yaml"))
    assert result.outputs["sums"].collect().rows() == pl.read_csv("sums.csv").rows() == [("ENG", 2)]
    letters = result.dead_letters.collect()
    assert (result.exit_code, letters.height, "_cxl_dlq_error_detail" in letters) == (0, 0, True)
    assert "Pipeline complete" in repr(result)


def test_the_pipeline_may_be_a_dict_and_take_parameters():
    whole = json.loads(Path(pipeline(source(), sink("orders", path="${NAME}.csv"))).read_text())
    holdback.run(whole, param={"NAME": 'a"b'})
    assert Path('a"b.csv').exists()


def test_each_flag_of_run_is_a_keyword():
    flags = vars(parser(["run"]).parse_args(["run", "pipeline.yaml"])).keys()
    assert flags - RunOptions.__optional_keys__ == {"command", "pipeline", "explain", "error_threshold"}
    with pytest.raises(TypeError, match="did you mean `threads`"):
        holdback.run("pipeline.yaml", thread=1)


def test_quiet_and_log_level_choose_what_one_run_logs(caplog):
    pipeline(source(), node("transform", "t", "orders", cxl='trace warn "seen"'), sink("t"))
    caplog.set_level(logging.INFO, "holdback")

    def levels(**options):
        caplog.clear()
        holdback.run("pipeline.yaml", **options)
        return {record.levelname for record in caplog.records}

    assert levels(log_level="error") == set()
    assert levels(log_level="warn") == levels(quiet=True) == {"WARNING"}
    assert levels() == {"WARNING", "INFO"}
    assert "Pipeline complete" in caplog.text
    with pytest.raises(holdback.Refused, match="log-level"):
        levels(log_level="loud")


def test_explain_mirrors_its_flag():
    assert "=== Retraction ===" in holdback.explain("pipeline.yaml")
    assert holdback.explain("pipeline.yaml", "dot").startswith("digraph")
    with pytest.raises(holdback.Refused):
        holdback.explain("pipeline.yaml", "svg")


def test_a_refusal_has_its_code_and_place():
    with pytest.raises(holdback.Refused) as raised:
        holdback.run(pipeline(source(), sink("ordrs")))
    error = raised.value
    assert (error.code, error.place.file, "ordrs" in error.place.text) == ("E004", "pipeline.yaml", True)


@pytest.mark.parametrize("inputs", [{"order": "orders.csv"}, {"orders": [1, 2]}, {"orders": "missing.csv"}])
def test_an_input_that_cannot_be_used_is_refused(inputs):
    with pytest.raises(holdback.Refused):
        holdback.run("pipeline.yaml", inputs=inputs)


@pytest.mark.parametrize("call", [holdback.run, holdback.fix])
@pytest.mark.parametrize(
    ("name", "value"), [("inputs", pl.DataFrame(DATA)), ("param", ["A=1"]), ("threads", "2"), ("base_dir", 1)]
)
def test_a_keyword_of_the_wrong_type_is_named(call, name, value):
    with pytest.raises(TypeError, match=f"`{name}` takes"):
        call("pipeline.yaml", **{name: value})


@pytest.mark.parametrize("wrong", [{"pipeline": None}, {"report": True}, {"write": "no"}, {"fixes": pl.DataFrame()}])
def test_a_value_that_could_be_misread_is_refused(wrong):
    with pytest.raises(TypeError, match=f"`{next(iter(wrong))}` takes"):
        holdback.run(**{"pipeline": "pipeline.yaml"} | wrong)


def test_none_counts_as_not_given():
    holdback.run("pipeline.yaml", **dict.fromkeys(RunOptions.__optional_keys__))
    assert Path("out.csv").exists()


def test_a_row_may_be_given_by_its_number_alone():
    assert holdback.why("pipeline.yaml", row=1).to_dict()["lines_written"] == 1


def test_a_notebook_can_complete_the_names():
    assert {"run", "why", "fix", "explain"} < set(dir(holdback))


def test_a_stopped_run_raises():
    with pytest.raises(holdback.Stopped):
        holdback.run(pipeline(strategy="fail_fast"), inputs={"orders": pl.DataFrame(DATA)})


def process_state():
    loggers = [(log.level, list(log.handlers)) for log in map(logging.getLogger, ("", "holdback"))]
    signals = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    return (
        dict(os.environ),
        Path.cwd(),
        loggers,
        signals,
        sys.getrecursionlimit(),
        warnings.filters[:],
        pl.Config.state(),
    )


def test_runs_in_several_threads_print_nothing_and_change_no_state(capfd, monkeypatch):
    warning = {"check": "qty < 0", "severity": "warn"}
    pipeline(
        source(),
        node("transform", "t", "orders", cxl="emit n = ${N}", validations=[warning]),
        sink("t", path="${N}.csv"),
        dlq={"path": "${N}.dlq.csv"},
    )
    monkeypatch.setattr(logging.getLogger(), "handlers", [])  # as in a program that has not set up logging
    before = process_state()

    def number(n):
        return holdback.run("pipeline.yaml", param={"N": n}, env="test").outputs["out"].collect()["n"].item()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(number, range(8))) == list(range(8))
    assert all(Path(f"{n}.csv").read_text().endswith(f",{n}\n") for n in range(8))
    assert process_state() == before
    assert capfd.readouterr() == ("", "")


def test_the_examples_in_the_manual_hold():
    page = (Path(__file__).parents[2] / "docs/python.md").read_text().replace("```", "")
    examples = doctest.DocTestParser().get_doctest(page, {}, "python.md", None, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert (failed, tried > 10) == (0, True)
