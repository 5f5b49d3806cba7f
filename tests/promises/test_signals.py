"""A signal, or a reader that leaves, ends the command cleanly."""

import json
import os
import signal
import subprocess
import sys
import weakref
from pathlib import Path

import pytest

from holdback.commit import execution
from tests.promises.jobs import HOLDBACK, RUN, files, save_job

PHASES = {
    "importing": "polars/__init__.py:<module>",
    "planning": "wiring.py:_add",
    "reading": "csv/reader.py:parse",
    "spilling": "spill.py:append",
    "a sequential task": "row_by_row.py:work",
    "the loop": "loop.py:_accept",
    "writing xlsx": "xlsx/writer.py:write",
}


@pytest.mark.parametrize(("phase", "name"), list(zip(PHASES, ["SIGINT", "SIGTERM"] * 4, strict=False)))
def test_a_signal_ends_any_phase_and_leaves_only_the_result(phase, name):
    save_job(12, running=True)
    before = files()
    command = [sys.executable, Path(__file__).with_name("signalled.py"), name, PHASES[phase], *RUN, "--result=r.json"]
    command += ["--report=r.html"] * (phase == "the loop")
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (130, f"error: stopped by {name}; nothing was published\n")
    after = files()
    assert json.loads(after.pop("r.json"))["exit_code"] == 130
    assert phase != "the loop" or b"stopped by SIG" in after.pop("r.html")
    assert after == before
    assert not Path("out").exists()


def lost_in_a_finalizer():
    weakref.finalize(set(), signal.raise_signal, signal.SIGTERM)


def turned_into_another_error():
    try:
        signal.raise_signal(signal.SIGTERM)
    except Exception as error:
        raise ValueError from error


@pytest.mark.parametrize("arrive", [lost_in_a_finalizer, turned_into_another_error])
def test_a_signal_counts_wherever_it_lands(arrive, command, monkeypatch):
    save_job(12)
    settle = execution.settle
    monkeypatch.setattr(execution, "settle", lambda *given: arrive() or settle(*given))
    assert command(RUN) == (130, "", "error: stopped by SIGTERM; nothing was published\n")
    assert not Path("out").exists()


@pytest.mark.parametrize(("arguments", "code"), [(RUN, 2), ([*RUN, "--dry-run", "-n", "3"], 4)])
def test_a_closed_pipe_costs_messages_quietly_and_data_with_an_error(arguments, code):
    save_job(12)
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([HOLDBACK, *arguments], stdout=writer, stderr=subprocess.PIPE, text=True, timeout=120)
    os.close(writer)
    assert (done.returncode, "has left" in done.stderr) == (code, code == 4)
    assert "Traceback" not in done.stderr and "Exception" not in done.stderr
    assert Path("out/totals.csv").exists() == (code == 2)
