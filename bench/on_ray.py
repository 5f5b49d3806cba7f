"""Time the Ray engine beside the local one at two sizes, and show that the driver's memory does not follow the input.

Both must write the same out.csv, byte for byte, and the same number of dead letters. Ray runs on the cluster at
RAY_ADDRESS if that is set, and --folder must then be on a shared file system. Linux only.
"""

import argparse
import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import ray  # noqa: F401 (it brings psutil)

# isort: split
import psutil

HERE = Path(__file__).resolve().parent
MIB = 1 << 20
# The command line, which then prints the peak of its own memory: what wait4 reports would be that of a worker.
DRIVER = """
import re, sys
from holdback.cli import main
code = main(sys.argv[1:])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
sys.exit(code)
"""


class Lap(NamedTuple):
    seconds: float
    cpu_seconds: float  # of the driver and every process that it started
    driver_mib: float
    stored_mib: float  # the most that lay in shared memory and in Ray's spill folder at once
    result: tuple[str, int]


def lap(engine: str, folder: Path) -> Lap:
    out, dlq = folder / "out.csv", folder / "dlq.csv"
    out.unlink(missing_ok=True)
    dlq.unlink(missing_ok=True)
    argv = [sys.executable, "-c", DRIVER, "run", "pipeline.yaml", "--quiet", "--engine", engine]
    cpu: dict[int, float] = {}
    at_rest, stored, start = used_space(), 0, time.perf_counter()
    process = psutil.Popen(argv, cwd=folder, stdout=subprocess.PIPE)
    while process.poll() is None:
        with suppress(psutil.Error):
            for one in (process, *process.children(recursive=True)):
                cpu[one.pid] = sum(one.cpu_times()[:2])
        stored = max(stored, used_space() - at_rest)
        with suppress(psutil.TimeoutExpired):
            process.wait(0.25)
    seconds = time.perf_counter() - start
    if process.returncode not in (0, 2):
        sys.exit(f"the {engine} engine ended with code {process.returncode}")
    with out.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    dead = len(dlq.read_bytes().splitlines()) - 1 if dlq.exists() else 0
    return Lap(seconds, sum(cpu.values()), int(process.stdout.read()) / 1024, stored / MIB, (digest, dead))


def used_space() -> int:
    spilled = 0
    for path in Path(tempfile.gettempdir()).glob("holdback-*/ray_spilled_objects*/*"):
        with suppress(OSError):
            spilled += path.stat().st_size
    return shutil.disk_usage("/dev/shm").used + spilled


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["orders", "totals"])
    parser.add_argument("--rows", type=int, nargs="+", default=[2_500_000, 25_000_000])
    parser.add_argument("--folder", help="where the data goes; it is removed afterwards")
    parser.add_argument("--json", type=Path, help="also write the figures here")
    args = parser.parse_args()

    figures = []
    print("workload       lines engine  seconds  CPU seconds  driver MiB  store MiB")
    for rows in args.rows:
        with tempfile.TemporaryDirectory(prefix="on-ray-", dir=args.folder) as name:
            subprocess.run([sys.executable, HERE / "generate.py", name, str(rows)], check=True)
            for workload in args.workloads:
                shutil.copy(HERE / "pipelines" / f"{workload}.yaml", Path(name, "pipeline.yaml"))
                laps = {engine: lap(engine, Path(name)) for engine in ("local", "ray")}
                if laps["local"].result != laps["ray"].result:
                    sys.exit(f"{workload}: the results differ: {laps}")
                for engine, one in laps.items():
                    figures.append({"workload": workload, "lines": rows, "engine": engine, **one._asdict()})
                    cells = "{:8.1f} {:12.1f} {:11.0f} {:10.0f}".format(*one)
                    print(f"{workload:8} {rows:11,} {engine:6} {cells}", flush=True)
    if args.json:
        args.json.write_text(json.dumps(figures))


if __name__ == "__main__":
    main()
