"""The same promises, through the command."""

import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.commit.publication.runs import files, litter

PIPELINE = """
pipeline: {name: demo}
error_handling: {strategy: continue, dlq: {path: out/bad/dlq.csv}}
nodes:
  - {type: source, name: src, config: {path: in.csv, schema: [{name: n, type: int}]}}
  - {type: sink, name: one, input: src, config: {path: out/one.csv, if_exists: "${IF_EXISTS:-overwrite}"}}
  - {type: sink, name: two, input: src, config: {path: out/two.ndjson}}
"""
# The command's own entry point, in a process that sends itself a signal before its Nth call of a function in `os`.
SIGNALLED = """
import itertools, os, sys, time
from holdback.cli import main

name, at, signal = sys.argv.pop(1), int(sys.argv.pop(1)), int(sys.argv.pop(1))
original, numbers = getattr(os, name), itertools.count(1)

def call(*arguments):
    if next(numbers) == at:
        os.kill(os.getpid(), signal)
        time.sleep(0.2)
    return original(*arguments)

setattr(os, name, call)
sys.exit(main())
"""
OLD = {"one.csv": "old", "two.ndjson": "old", "bad/dlq.csv": "old"}
NEW = {"one.csv": "n\n1\n", "two.ndjson": '{"n":1}\n', "bad/dlq.csv.previous": "old"}


@pytest.fixture(autouse=True)
def after_an_earlier_run():
    Path("pipeline.yaml").write_text(PIPELINE)
    Path("in.csv").write_text("n\n1\n")
    Path("out/bad").mkdir(parents=True)
    for path, content in OLD.items():
        Path("out", path).write_text(content)


def start(*arguments, signalled=(), **options):
    installed = [Path(sys.executable).with_name("holdback")]
    command = [sys.executable, "-c", SIGNALLED, *map(str, signalled)] if signalled else installed
    return subprocess.Popen(
        [*command, "run", "pipeline.yaml", *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **options,
    )


def finish(process):
    printed = process.communicate(timeout=60)[0]
    assert "Traceback" not in printed
    return process.returncode, printed


def test_after_a_kill_between_renames_even_a_run_that_fails_restores_the_earlier_set():
    assert finish(start(signalled=("replace", 3, signal.SIGKILL)))[0] == -signal.SIGKILL
    assert files("out") not in (OLD, NEW)
    Path("in.csv").write_text('n\n"never closed\n')
    assert finish(start())[0] == 4
    assert (files("out"), litter()) == (OLD, [])
    Path("in.csv").write_text("n\n1\n")
    assert finish(start(umask=0o027))[0] == 0
    assert (files("out"), litter()) == (NEW, [])
    assert Path("out/one.csv").stat().st_mode & 0o777 == 0o640


def test_a_disk_that_takes_no_more_leaves_the_earlier_files():
    Path("in.csv").write_text("n\n" + "1\n" * 1000)
    code, printed = finish(start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))))
    assert code == 4 and "cannot write out/two.ndjson" in printed
    assert (files("out"), litter()) == (OLD, [])


@pytest.mark.parametrize(("call", "code", "expected"), [("write", 130, OLD), ("replace", 0, NEW)])
def test_a_signal_cancels_a_run_only_until_it_begins_to_publish(call, code, expected):
    assert finish(start(signalled=(call, 3, signal.SIGTERM)))[0] == code
    assert (files("out"), litter()) == (expected, [])


def test_concurrent_unique_suffix_runs_get_different_names():
    runs = [start("--param", "IF_EXISTS=unique_suffix") for _ in range(2)]
    assert [finish(run)[0] for run in runs] == [0, 0]
    assert files("out") == NEW | {"one.csv": "old", "one-1.csv": "n\n1\n", "one-2.csv": "n\n1\n"}
