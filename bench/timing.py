"""What both benchmarks measure: one whole process, from start to exit. Unix only.

A child's peak memory starts at its parent's, so the benchmarks import no heavy library themselves.
"""

import compileall
import hashlib
import importlib.util
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
HOLDBACK = [sys.executable, "-m", "holdback"]
RUN = [*HOLDBACK, "run", "pipeline.yaml"]
PUBLISHED = (0, 2)


class Lap(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mib: float


class Failed(Exception):
    pass


def lap(argv: Sequence[str | Path], folder: Path, patience: float = 600) -> Lap:
    """A process that is still running after `patience` seconds is killed."""
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(argv, cwd=folder, stdout=subprocess.DEVNULL, stderr=errors)
        timer = threading.Timer(patience, process.kill)
        timer.start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
        finally:
            timer.cancel()
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in PUBLISHED:
            errors.seek(0)
            said = errors.read().decode(errors="replace")[-2000:]
            raise Failed(f"exit code {process.returncode} after {seconds:.0f} s\n{said}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Lap(seconds, usage.ru_utime + usage.ru_stime, peak_bytes / 2**20)


def typical(laps: Sequence[Lap]) -> Lap:
    """The time of the middle lap, or of the slower of two, and the highest peak."""
    return sorted(laps)[len(laps) // 2]._replace(peak_mib=max(one.peak_mib for one in laps))


def script(name: str, *arguments: object) -> list[str]:
    return [sys.executable, str(HERE / name), *map(str, arguments)]


def compile_holdback() -> None:
    """As installing it does for the other libraries."""
    for folder in importlib.util.find_spec("holdback").submodule_search_locations:
        compileall.compile_dir(folder, quiet=1)


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))
