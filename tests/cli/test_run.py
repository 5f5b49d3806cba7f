import json
import signal
import uuid
from datetime import UTC, datetime
from pathlib import Path

import pytest

from holdback.commit.execution import Execution
from tests.report.fixes.harness import node, orders, pipeline, sink, source

RUN = "run pipeline.yaml"


@pytest.fixture(autouse=True)
def files(folder):
    orders("A,ENG,1,2\nB,ENG,x,2\nC,OPS,3,1\n")
    pipeline()


def new_files():
    return {path.name for path in Path().iterdir()} - {"orders.csv", "pipeline.yaml"}


def result():
    return json.loads(Path("r.json").read_text())


def emitting(cxl, **config):
    pipeline(source(), node("transform", "t", "orders", cxl=cxl), sink("t", **config))


def test_a_finished_run_logs_its_counters_unless_it_is_quiet(command):
    assert "Pipeline complete: 3 total, 2 ok, 4 written, 1 dlq" in command(RUN).out
    assert command(f"{RUN} --quiet") == command(f"{RUN} --log-level error --allow-absolute-paths") == (2, "", "")
    Path("orders.csv").unlink()
    assert "E216" in command(f"{RUN} --quiet").err


def test_rows_dropped_for_a_null_sort_key_are_counted(command):
    emitting("emit n = if qty > 1 then qty else null", sort_order=[{"field": "n", "null_order": "drop"}])
    assert "1 record(s) excluded by null_order: drop" in command(RUN).out


def test_a_dry_run_opens_no_data_and_writes_nothing(command):
    Path("orders.csv").unlink()
    code, out, _ = command(f"{RUN} --dry-run --metrics-spool-dir spool")
    assert (code, new_files()) == (0, set())
    assert out.startswith("=== Resolved Outputs ===\n  out: out.csv (if_exists: overwrite)\n")
    assert out.endswith("Dry run: plan valid, 1 inputs, 2 outputs, 2 transforms\n")


def test_a_preview_writes_each_sinks_rows_to_stdout_and_nothing_else(command):
    rows = "id,dept,qty,price,amount\nA,ENG,1,2,2\ndept,total\nENG,2\n"
    assert command(f"{RUN} --dry-run -n 1 --metrics-spool-dir spool")[:2] == (0, rows)
    code, out, err = command(f"{RUN} --dry-run --dry-run-n 2")
    assert (code, out, new_files()) == (2, rows, set())
    assert "2 total" in err
    assert "A,ENG" not in command(f"{RUN} --dry-run -n 1 --dry-run-output seen.txt").out
    assert Path("seen.txt").read_text() == rows


def test_the_plan_is_explained_in_three_forms_without_reading_rows(command):
    Path("orders.csv").unlink()
    text, as_json, dot = (command(f"{RUN} --explain {form}").out for form in ("", "json", "dot"))
    assert all(name in form for name in ("orders", "priced", "totals", "sums") for form in (text, as_json, dot))
    assert "=== Retraction ===" in text
    assert isinstance(json.loads(as_json), dict)
    assert (dot[:7], dot.strip()[-1], new_files()) == ("digraph", "}", set())


def test_force_overwrites_only_what_would_be_an_error(command):
    pipeline(source(), sink("orders", if_exists="error"), sink("orders", "more", if_exists="unique_suffix"))
    assert [command(line).code for line in (RUN, RUN, f"{RUN} --force")] == [2, 1, 2]
    assert len([name for name in new_files() if name.startswith("more")]) == 2


def test_a_parameter_comes_ahead_of_the_environment(command, monkeypatch):
    monkeypatch.setenv("WHO", "environment")
    emitting("emit a = '${WHO}'\nemit b = '${CLINKER_ENV}'\nemit c = $pipeline.batch_id", path="{batch_id}.csv")
    command(f"{RUN} --param WHO=x=y --env test --batch-id b7")
    assert ",x=y,test,b7\n" in Path("b7.csv").read_text()


def test_a_parameter_that_the_pipeline_lacks_draws_a_warning(command):
    emitting("emit a = '${DAY:-today}'")
    assert command(f"{RUN} --param DAY=1").err == ""
    assert "no ${day} for that parameter: did you mean `DAY`?" in command(f"{RUN} --param day=1").err


@pytest.mark.parametrize("written", ["Order-Nr", "Order_Nr"])
def test_a_column_that_cxl_cannot_spell_is_to_be_renamed(written, command):
    assert "`source_name`" in command(["cxl", "eval", "-e", f"emit a = {written}", "--field", "Order-Nr=1"]).err


def test_modules_are_found_from_the_workspace(command):
    Path("work/lib").mkdir(parents=True)
    Path("work/lib/tax.cxl").write_text("fn twice(x) = x * 2")
    emitting("use tax\nemit n = tax.twice(qty)")
    assert [command(line).code for line in (RUN, f"{RUN} --base-dir work --rules-path lib")] == [1, 2]
    assert Path("out.csv").exists()


@pytest.mark.parametrize("size", ["536870912", "512m", "512MB", "512MiB", "1.5G", " "])
def test_a_memory_limit_has_many_spellings(size, command):
    assert command([*RUN.split(), "--dry-run", "--memory-limit", size]).code == 0


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        ("-n 1", "--dry-run"),
        ("--dry-run -n 0", "above 0"),
        ("--dry-run --dry-run-output x", "--dry-run-n"),
        ("--dry-run --explain", "not allowed"),
        ("--explain yaml", "yaml"),
        ("--threads 0", "above 0"),
        ("--threads many", "many"),
        ("--memory-limit lots", "lots"),
        ("--memory-limit 1K", "E312"),
        ("--param X", "NAME=VALUE"),
        ("--log-level loud", "loud"),
        ("--engine spark", "spark"),
        ("--error-threshold 3", "error_handling.type_error_threshold"),
        ("--forc", "did you mean `--force`"),
        ("other.yaml", "too many"),
    ],
)
def test_bad_arguments_exit_1_and_are_recorded(flags, told, command):
    code, out, err = command(f"{RUN} {flags} --result r.json")
    assert (code, out, new_files()) == (1, "", {"r.json"})
    assert told in err
    assert told in result()["error"]


def test_a_pipeline_mistaken_for_the_result_file_is_spared(command):
    before = Path("pipeline.yaml").read_text()
    assert command("run --result pipeline.yaml").code == 1
    assert Path("pipeline.yaml").read_text() == before


ENDINGS = {
    0: lambda _: orders(""),
    1: lambda _: Path("pipeline.yaml").write_text("nodes: ["),
    2: lambda _: None,
    3: lambda _: pipeline(type_error_threshold=0.1),
    4: lambda _: pipeline(strategy="fail_fast"),
    130: lambda patch: patch.setattr(Execution, "perform", lambda *_: signal.raise_signal(signal.SIGTERM)),
}


@pytest.mark.parametrize("code", ENDINGS)
def test_the_result_is_written_on_every_exit_and_the_spool_only_at_the_end(code, command, monkeypatch):
    ENDINGS[code](monkeypatch)
    assert command(f"{RUN} --result r.json --metrics-spool-dir spool").code == code == result()["exit_code"]
    assert (result()["error"] is None) == Path("spool").exists() == (code in (0, 2))


@pytest.mark.parametrize("flag", ["--explain", "--dry-run"])
def test_the_result_is_written_when_nothing_runs(flag, command):
    assert command(f"{RUN} {flag} --result r.json").code == result()["exit_code"] == 0


def test_the_metrics_have_their_fields_in_order(command):
    command(f"{RUN} --threads 1 --result r.json --metrics-spool-dir spool")
    metrics = result()
    assert json.loads(Path("spool", f"{metrics['execution_id']}.json").read_text()) == metrics
    assert uuid.UUID(metrics["execution_id"]).version == 7
    assert datetime.fromisoformat(metrics["finished_at"]).tzinfo == UTC
    varying = object()
    expected = {
        "execution_id": varying, "schema_version": 3, "pipeline_name": "p", "config_path": "pipeline.yaml",
        "hostname": varying, "started_at": varying, "finished_at": varying, "duration_ms": varying, "exit_code": 2,
        "records_total": 3, "records_ok": 2, "records_written": 4, "records_dlq": 1, "records_null_dropped": 0,
        "execution_mode": "Streaming", "peak_rss_bytes": varying, "thread_count": 1, "input_files": ["orders.csv"],
        "output_files": ["out.csv", "sums.csv"], "dlq_path": None, "error": None, "retraction": varying,
        "per_source_record_counts": {"orders": 3}, "per_source_dlq_counts": {"orders": 1}, "accounts": varying,
    }  # fmt: skip
    assert [(name, varying if expected[name] is varying else value) for name, value in metrics.items()] == list(
        expected.items()
    )


def test_the_spool_folder_of_the_flag_wins_over_the_environments_and_that_over_the_files(command, monkeypatch):
    whole = json.loads(Path("pipeline.yaml").read_text())
    Path("pipeline.yaml").write_text(json.dumps(whole | {"pipeline": {"name": "p", "metrics": {"spool_dir": "c"}}}))
    command(RUN)
    monkeypatch.setenv("CLINKER_METRICS_SPOOL_DIR", "b")
    command(RUN)
    command(f"{RUN} --metrics-spool-dir a")
    assert [len(list(Path(name).iterdir())) for name in "abc"] == [1, 1, 1]


def test_a_spool_that_cannot_be_written_is_only_a_warning(command):
    code, _, err = command(f"{RUN} --metrics-spool-dir orders.csv")
    assert code == 2
    assert "warning" in err


def test_metrics_are_collected_a_line_each(command):
    command(f"{RUN} --metrics-spool-dir spool")
    Path("spool/old.json").write_text('{"schema_version": 2}')
    collect = "metrics collect --spool-dir spool --output-file all.ndjson"
    assert command(f"{collect} --dry-run --delete-after-collect").out.startswith("Would collect 1 file(s)\nspool/")
    assert not Path("all.ndjson").exists()
    assert command(collect).out == command(f"{collect} --delete-after-collect").out == "Collected 1 file(s)\n"
    assert [json.loads(line)["records_total"] for line in Path("all.ndjson").read_text().splitlines()] == [3, 3]
    assert [path.name for path in Path("spool").iterdir()] == ["old.json"]


def test_the_collected_file_may_lie_in_the_spool(command):
    command(f"{RUN} --metrics-spool-dir spool")
    collect = "metrics collect --spool-dir spool --output-file spool/all.json --delete-after-collect"
    assert [command(collect).out for _ in "12"] == ["Collected 1 file(s)\n", "Collected 0 file(s)\n"]
    assert json.loads(Path("spool/all.json").read_text())["records_total"] == 3
