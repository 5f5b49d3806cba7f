"""What a run leaves behind, in a form in which two runs can be compared."""

import re
import shutil
from pathlib import Path

from bench.generate import generate
from tests.cases.test_cases import CASES

RUNS = [name for name, case in CASES.items() if case.get("args", ["run"])[0] == "run"]

# A dead letter's id keeps the part that numbers it.
_OF_ONE_RUN = re.compile(
    rb"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{2}(?=[01]-[89ab][0-9a-f]{3}-0000)"
    rb"|[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}"
    rb"|\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}\+00:00|elapsed_total_ms\": \d+"
)


def timeless(data):
    return _OF_ONE_RUN.sub(b"", data)


def files_in(folder):
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): timeless(path.read_bytes()) for path in paths}


def workload(folder, name, lines):
    """One of the benchmark's pipelines, with its data."""
    generate(folder, lines, bad_one_in=50)
    return shutil.copy(Path(__file__).parents[2] / "bench/pipelines" / f"{name}.yaml", folder / "pipeline.yaml")


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return folder
