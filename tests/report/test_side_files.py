import json
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from holdback.cli import main
from tests.report.fixes.harness import orders, pipeline, sink, source

FLAGS = [["--result"], ["--dry-run", "-n", "1", "--dry-run-output"]]


@pytest.fixture(autouse=True)
def files(folder):
    orders("A,ENG,1,2\n")
    pipeline()


def contents():
    return {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("flags", FLAGS)
@pytest.mark.parametrize("target", ["orders.csv", "pipeline.yaml", "out.csv", "."])
def test_a_side_file_never_takes_the_place_of_an_input_or_output(flags, target):
    before = contents()
    assert main(["run", "pipeline.yaml", *flags, target]) == 1
    assert contents() == before


@pytest.mark.parametrize("fault", [{}, {"nonsense": True}])
def test_an_input_found_by_a_glob_is_safe_from_the_result(fault):
    pipeline(source(path=None, glob="ord*.csv", **fault))
    before = contents()
    assert main(["run", "pipeline.yaml", "--result", "orders.csv"]) == 1
    assert contents() == before


def test_a_refused_run_replaces_a_stale_result():
    Path("r.json").write_text("stale")
    assert main(["run", "missing.yaml", "--result", "r.json"]) == 1
    assert json.loads(Path("r.json").read_text())["exit_code"] == 1


def test_a_sink_may_not_replace_the_pipeline():
    pipeline(source(), sink("orders", path="pipeline.yaml", type="csv"))
    before = contents()
    assert main(["run", "pipeline.yaml"]) == 1
    assert contents() == before


def test_a_pipe_and_a_link_to_it_are_written_through():
    os.mkfifo("pipe")
    Path("link").symlink_to("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        assert main(["run", "pipeline.yaml", "--result", "link"]) == 0
        assert json.loads(reader.read())["exit_code"] == 0
    assert Path("link").is_symlink() and stat.S_ISFIFO(Path("pipe").stat().st_mode)


def test_a_result_sent_to_the_commands_own_log_is_added_to_it():
    Path("log").write_text("earlier\n")
    with Path("log").open("a") as log:
        subprocess.run([sys.executable, "-m", "holdback", "run", "pipeline.yaml", "--result", "log"], stdout=log)
    assert Path("log").read_text().startswith("earlier\n{")
