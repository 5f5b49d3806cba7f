"""Values from the environment and `storage_options` are in nothing that tells of a run."""

import logging
import traceback
from pathlib import Path

import pytest

import holdback
from tests.promises.jobs import RUN

PIPELINE = """
pipeline: {name: "p${TOKEN}"}
error_handling: {strategy: continue, dlq: {path: "out/${TOKEN}/held.csv"}}
nodes:
  - {type: source, name: a, config: {path: in.csv, schema: [{name: v, type: int}]}}
  - {type: transform, name: "idle_${TOKEN}", input: a, config: {cxl: emit w = 1}}
  - type: transform
    name: t
    input: a
    config:
      cxl: |
        trace warn "using ${TOKEN}"
        emit w = v
      validations: [{check: v > 1, message: "not for ${TOKEN}"}]
  - type: sink
    name: out
    input: t
    config:
      path: "memory://secrets/${TOKEN}.csv"
      storage_options: {password: opensesame}
"""
CHANGES = {
    "a finished run": ("", ""),
    "a stopped run": ("strategy: continue", "strategy: fail_fast"),
    "a missing input": ("in.csv", '"${TOKEN}.csv"'),
    "an unknown column": ("emit w = v", "emit w = ${TOKEN}"),
    "a value in a failure": ("emit w = v", 'emit w = "${TOKEN}".to_int()'),
    "a repeated key": ("name: t", "${TOKEN}: 1\n    ${TOKEN}: 2"),
    "an unknown alias": ("name: t", "name: *${TOKEN}"),
    "an unknown type": ("type: int", 'type: "${TOKEN}"'),
    "options that are cut off": ("opensesame}", "opensesame"),
    "options of the wrong type": ("{password: opensesame}", "opensesame"),
    "an unknown store": ("memory://", "nowhere://"),
}
SECRETS = ("hunter", "opensesame")


@pytest.fixture(params=["hunter2", "hunter2" + "x" * 300], ids=["short", "long"])
def token(request, monkeypatch):
    monkeypatch.setenv("TOKEN", request.param)
    Path("in.csv").write_text("v\n1\n2\n")


def leaks(*texts):
    return [line[:300] for text in texts for line in text.splitlines() if any(secret in line for secret in SECRETS)]


@pytest.mark.parametrize("case", CHANGES)
def test_the_command_tells_no_secret(case, token, command):
    Path("pipeline.yaml").write_text(PIPELINE.replace("out/${TOKEN}", "out").replace(*CHANGES[case]))
    _, *printed = command([*RUN, "--log-level=trace", "--result=r.json", "--report=r.html"])
    assert leaks(*printed, Path("r.json").read_text(), Path("r.html").read_text()) == []


@pytest.mark.parametrize("flags", ["--dry-run", "--explain", "--explain=json", "--explain=dot"])
def test_looking_before_running_tells_no_secret(flags, token, command):
    Path("pipeline.yaml").write_text(PIPELINE)
    code, *printed = command([*RUN, flags])
    assert (code, leaks(*printed)) == (0, [])


def test_the_library_logs_no_secret(monkeypatch, caplog):
    monkeypatch.setenv("TOKEN", "hunter2")
    Path("in.csv").write_text("v\n1\n2\n")
    Path("pipeline.yaml").write_text(PIPELINE)
    caplog.set_level(logging.DEBUG, "holdback")
    holdback.run("pipeline.yaml")
    assert all(words in caplog.text for words in ("idle_${TOKEN}", "using ${TOKEN}", "out/${TOKEN}/held.csv"))
    Path("pipeline.yaml").write_text(PIPELINE.replace(*CHANGES["a missing input"]))
    with pytest.raises(holdback.Error) as raised:
        holdback.run("pipeline.yaml")
    assert leaks(caplog.text, repr(raised.value), *traceback.format_exception(raised.value)) == []
