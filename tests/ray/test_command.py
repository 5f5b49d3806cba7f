"""`--engine ray` in a process of its own, from starting a cluster to leaving nothing behind."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from holdback.cli import main
from tests.cases.test_cases import CASES
from tests.ray.comparing import files_in, workload, write_files

pytestmark = pytest.mark.usefixtures("ray_environment")

TOPICS = ("correlation", "retraction", "fanout", "combine", "window", "cull-reshape", "route-merge")
SIMPLE = CASES["correlation/a-bad-line-takes-its-order"]
RUN_IN_EACH = """
import os, sys
from holdback.cli import main
for folder in sys.argv[2:]:
    os.chdir(folder)
    print(main(["run", "pipeline.yaml", "--quiet", "--engine", sys.argv[1]]))
print("ray" in sys.modules)
"""


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def finished(process):
    with process:
        try:
            return process.communicate(timeout=300)
        finally:
            process.kill()


def test_a_case_of_each_topic_gives_the_same_bytes_and_only_a_run_on_ray_imports_it(tmp_path):
    names = [next(name for name in CASES if name.startswith(topic)) for topic in TOPICS]
    printed = {}
    for engine in ("local", "ray"):
        folders = [write_files(tmp_path / engine / name, CASES[name]["files"]) for name in names]
        printed[engine], errors = finished(python("-c", RUN_IN_EACH, engine, *folders))
        assert "error" not in errors

    codes = [str(CASES[name].get("exit", 0)) for name in names]
    assert printed["local"].split() == [*codes, "False"]
    assert printed["ray"].split() == [*codes, "True"]
    assert files_in(tmp_path / "ray") == files_in(tmp_path / "local")


def test_a_missing_extra_gives_the_install_command(folder, capfd, monkeypatch):
    write_files(folder, SIMPLE["files"])
    monkeypatch.setitem(sys.modules, "ray", None)

    assert main(["run", "pipeline.yaml", "--engine", "ray"]) == 1
    assert 'pip install ".[ray]"' in capfd.readouterr().err


@pytest.mark.ray
def test_an_address_where_nothing_listens_is_reported(folder):
    write_files(folder, SIMPLE["files"])
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = {"RAY_ADDRESS": f"127.0.0.1:{unused.getsockname()[1]}"}
        process = python("-m", "holdback", "run", "pipeline.yaml", "--engine", "ray", env=os.environ | address)
        _, errors = finished(process)

    assert process.returncode == 4
    assert f"no Ray cluster answers at {address['RAY_ADDRESS']}" in errors


@pytest.mark.ray
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_run_and_its_cluster(stop, folder):
    import ray  # noqa: F401, I001 (it brings psutil)
    import psutil

    workload(folder, "orders", 1_000_000)
    before = set(folder.iterdir())
    process = python("-m", "holdback", "run", "pipeline.yaml", "--engine", "ray", "--memory-limit", "128M")
    while process.poll() is None and set(folder.iterdir()) == before:  # the run stages its outputs first
        time.sleep(0.05)
    time.sleep(1)
    started = psutil.Process(process.pid).children(recursive=True)
    listening, commands = set(), ""
    for one in started:
        with suppress(psutil.NoSuchProcess):  # Ray ends the workers that it has no use for
            listening |= {link.laddr.ip for link in one.net_connections() if link.status == "LISTEN"}
            commands += " ".join([*one.cmdline(), ""])
    process.send_signal(stop)
    _, errors = finished(process)

    assert (process.returncode, errors) == (130, f"error: stopped by {stop.name}; nothing was published\n")
    assert set(folder.iterdir()) == before
    assert [one for one in psutil.wait_procs(started, timeout=30)[1] if one.status() != "zombie"] == []
    assert {address.removeprefix("::ffff:") for address in listening} == {"127.0.0.1"}
    assert "dashboard.py" not in commands
    assert not Path(commands.partition("--temp_dir=")[2].split()[0]).exists()
