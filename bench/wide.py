"""Time every format, node kind, family of builtins and awkward shape beside a plain copy of the same lines.

The copy is a pipeline that reads the order lines from CSV, types them, and writes them to CSV again.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from cases import CASES, COPY, Case
from timing import HERE, HOLDBACK, Failed, Lap, compile_holdback, digest, lap, markdown, script, typical


def stage(case: Case, folder: Path) -> None:
    """Lay out the case's pipeline, with nothing left of the one before."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    shutil.copy(HERE / "pipelines" / "priced.comp.yaml", folder)
    (folder / "pipeline.yaml").write_text(json.dumps(case.pipeline, indent=1))


class Bench:
    def __init__(self, root: Path, args: argparse.Namespace) -> None:
        self.root, self.args = root, args
        self.copy = cache(lambda size: self.time(COPY._replace(size=size), max(args.laps, 3)))

    def lines(self, case: Case) -> int:
        return max(round(self.args.rows * case.size), 1)

    def folder(self, case: Case) -> Path:
        return self.root / str(self.lines(case))

    def time(self, case: Case, laps: int) -> Lap:
        folder, argv = self.folder(case), list(case.argv)
        if not (folder / "orders.csv").exists():
            subprocess.run(script("generate.py", folder, self.lines(case)), check=True)
        if missing := [name for name in case.files if not (folder / name).exists()]:
            subprocess.run(script("shapes.py", folder, *missing), cwd=folder, check=True)
        if self.args.memory_limit and argv[: len(HOLDBACK)] == HOLDBACK:
            argv += ["--memory-limit", self.args.memory_limit]
        done = []
        for _ in range(laps):
            stage(case, folder)
            done.append(lap(argv, folder, self.args.patience))
        return typical(done)

    def figures(self, name: str) -> dict[str, Any]:
        case, clock = CASES[name], "cpu_seconds" if self.args.cpu else "seconds"
        copy, own = getattr(self.copy(case.size), clock), self.time(case, self.args.laps)
        written = {path.name: digest(path) for path in sorted(self.folder(case).glob("out/*"))[:3]}
        seconds = getattr(own, clock)
        return {
            "case": name, "lines": self.lines(case), "seconds": seconds, "copy_seconds": copy,
            "ratio": seconds / copy, "peak_mib": own.peak_mib, "written": written,
        }  # fmt: skip


COLUMNS = {
    "Case": "{case}", "Lines": "{lines:,}", "Seconds": "{seconds:.2f}", "Copy": "{copy_seconds:.2f}",
    "Ratio": "{ratio:.1f}×", "Peak MiB": "{peak_mib:.0f}",
}  # fmt: skip


def cells(figures: dict[str, Any]) -> list[str]:
    return [cell.format(**figures) for cell in COLUMNS.values()]


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=[""], help="time only the cases whose names match one")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--laps", type=int, default=1)
    parser.add_argument("--memory-limit", help="for every command")
    parser.add_argument("--cpu", action="store_true", help="compare CPU time, as suits a busy machine")
    parser.add_argument("--patience", type=float, default=300, help="seconds after which a case has failed")
    parser.add_argument("--folder", type=Path, help="keep the data here, and use it again")
    parser.add_argument("--json", type=Path, help="write the figures here")
    parser.add_argument("--markdown", type=Path, help="write the table here")
    args = parser.parse_args(argv)
    if not (names := [name for name in CASES if any(re.search(pattern, name) for pattern in args.patterns)]):
        parser.error(f"no case matches; they are: {'; '.join(CASES)}")

    compile_holdback()
    figures = []
    with tempfile.TemporaryDirectory(prefix="wide-") as scratch:
        bench = Bench((args.folder or Path(scratch)).resolve(), args)
        for name in names:
            try:
                figures.append(bench.figures(name))
                print(*cells(figures[-1]), sep=" | ", file=sys.stderr)
            except Failed as failure:
                print(f"{name} failed: {failure}", file=sys.stderr)
    figures.sort(key=lambda one: -one["ratio"])
    print(table := markdown(list(COLUMNS), map(cells, figures)), end="")
    if args.json:
        args.json.write_text(json.dumps(figures, indent=1))
    if args.markdown:
        args.markdown.write_text(table)
    return int(len(figures) < len(names))


if __name__ == "__main__":
    sys.exit(main())
