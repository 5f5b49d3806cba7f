"""Time a part of a process, and print its seconds as JSON: probes.py passes PIPELINE | writing CSV."""

import json
import os
import shutil
import sys
import tempfile
import time
from itertools import pairwise

import polars as pl

from holdback.api.running import Hooks, perform
from holdback.commit.observer import Observer, Phase


class Stopwatch(Observer):
    def __init__(self) -> None:
        self.marks: list[float] = []

    def phase(self, phase: Phase, number: int) -> None:
        if phase in ("recompute", "flush"):
            self.marks.append(time.perf_counter())


def passes(pipeline: str) -> list[float]:
    """Each pass of the retraction loop, for the data in the working directory."""
    perform(shutil.copy(pipeline, "pipeline.yaml"), {"write": False}, Hooks(observer=(watch := Stopwatch())))
    return [end - start for start, end in pairwise(watch.marks)]


def writing(path: str) -> float:
    """What Polars takes to put that file on the disk, once all its cells are ready as text."""
    cells = pl.read_csv(path, infer_schema=False)
    with tempfile.TemporaryFile(dir=".") as file:
        start = time.perf_counter()
        cells.write_csv(file)
        os.fsync(file)
        return time.perf_counter() - start


if __name__ == "__main__":
    print(json.dumps({"passes": passes, "writing": writing}[sys.argv[1]](sys.argv[2])))
