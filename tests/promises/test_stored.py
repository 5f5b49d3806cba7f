"""Files that a release wrote still open. Each release adds a folder to stored/, and none is ever edited."""

import csv
import json
import shutil
from pathlib import Path

import pytest

import holdback
from tests.nodes.harness import node, pipeline
from tests.promises.jobs import RUN


@pytest.fixture(autouse=True, params=sorted(Path(__file__).with_name("stored").iterdir()), ids=lambda path: path.name)
def release(request, folder):
    shutil.copytree(request.param, folder, dirs_exist_ok=True)


def rows(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


def test_the_pipeline_gives_its_totals_and_holds_back_the_same_lines(command):
    assert command(RUN).code == 2
    assert rows("out/trial_balance.csv") == rows("trial_balance.csv")
    for today, stored in zip(rows("out/held.csv"), rows("held.csv"), strict=True):
        assert today.keys() >= stored.keys()
        lasting = [name for name in stored if not name.endswith(("_id", "_timestamp", "_detail"))]
        assert [today[name] for name in lasting] == [stored[name] for name in lasting]


def test_the_dead_letter_file_is_a_source():
    types = {
        "_cxl_dlq_source_row": "int",
        "_cxl_dlq_trigger": "bool",
        "_cxl_dlq_timestamp": "date_time",
        "amount": "decimal",
    }
    schema = [{"name": name, "type": type_} for name, type_ in types.items()]
    result = holdback.run(pipeline(node("source", "held", path="held.csv", schema=schema)), write=False)
    read = result.outputs["out"].collect()
    assert (result.exit_code, read["amount"].sum()) == (0, -180)
    assert sorted(read["_cxl_dlq_source_row"]) == [6, 7, 8, 11, 12]


def test_the_fixes_file_applies(command):
    code, told, _ = command([*RUN, "--fixes", "fixes.csv"])
    assert (code, "2 fixes applied" in told) == (0, True)


def test_the_metrics_file_is_collected(command):
    stored = json.loads(Path("metrics.json").read_text())
    Path("spool").mkdir()
    Path("metrics.json").rename(f"spool/{stored['execution_id']}.json")
    assert command("metrics collect --spool-dir spool --output-file all.ndjson") == (0, "Collected 1 file(s)\n", "")
    assert json.loads(Path("all.ndjson").read_text()) == stored
