"""A small fuzzer. It keeps each input that takes a new branch of Holdback's Python, and mutates those."""

import faulthandler
import logging
import random
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from types import CodeType
from typing import NamedTuple

MAX_INPUT_BYTES = 400
HANG_SECONDS = 120


class Target(NamedTuple):
    """`check` gets a scratch folder, a number that picks the options, and the input. It raises if it finds a fault."""

    check: Callable[[Path, int, bytes], None]
    variants: int
    seeds: Sequence[bytes]
    tokens: Sequence[bytes]

    def run(self, folder: Path, seed: int, rounds: Iterator[object]) -> int:
        """Returns the number of inputs tried."""
        corpus = [(variant, data) for variant in range(self.variants) for data in self.seeds]
        return explore(lambda case: self.check(folder, *case), self._next_input, corpus, seed, rounds)

    def main(self) -> None:
        with TemporaryDirectory() as folder:
            print(self.run(Path(folder), *seed_and_rounds()), "inputs, no fault")

    def _next_input(self, rng: random.Random, corpus: list[tuple[int, bytes]]) -> tuple[int, bytes]:
        variant, data = rng.choice(corpus)
        variant = rng.randrange(self.variants) if rng.random() < 0.2 else variant
        for _ in range(rng.randint(1, 5)):
            data = self._mutated(data, rng.choice(corpus)[1], rng)
        return variant, data

    def _mutated(self, data: bytes, other: bytes, rng: random.Random) -> bytes:
        start = rng.randint(0, len(data))
        end = start + rng.choice([0, 0, 1, 1, rng.randrange(20)])
        token, borrowed = rng.choice(self.tokens), other[rng.randint(0, len(other)) :][: rng.randrange(30)]
        choices = [token, token * rng.randrange(9), b"", borrowed, rng.randbytes(1)]
        return (data[:start] + rng.choices(choices, [10, 2, 3, 3, 0.3])[0] + data[end:])[:MAX_INPUT_BYTES]


def explore[T](
    check: Callable[[T], object],
    next_input: Callable[[random.Random, list[T]], T],
    corpus: list[T],
    seed: int,
    rounds: Iterator[object],
) -> int:
    """Checks an input in each round, and adds it to the corpus if it takes a new branch. Returns how many it tried."""
    rng, tried = random.Random(seed), 0
    with _new_branches() as found:
        for _ in rounds:
            case = next_input(rng, corpus)
            try:
                check(case)
            except BaseException as error:
                error.add_note(f"input {case!r}")
                raise
            if found:
                corpus.append(case)
                found.clear()
            tried += 1
    return tried


def seed_and_rounds() -> tuple[int, Iterator[object]]:
    """The command's arguments are SECONDS of CPU time, so that a busy machine tries no less, and optionally SEED."""
    logging.disable()
    end, seed = time.process_time() + float(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else time.time_ns()

    def has_time(_: int) -> bool:
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
        return time.process_time() < end

    print("seed", seed, flush=True)
    return seed, takewhile(has_time, count())


@contextmanager
def _new_branches() -> Iterator[list[CodeType]]:
    monitoring, tool = sys.monitoring, 3
    found: list[CodeType] = []

    def taken(code: CodeType, *_: int) -> object:
        if "holdback" in code.co_filename:
            found.append(code)
        return monitoring.DISABLE  # so each is reported once

    monitoring.use_tool_id(tool, "fuzz")
    for event in (monitoring.events.BRANCH_LEFT, monitoring.events.BRANCH_RIGHT):
        monitoring.register_callback(tool, event, taken)
    monitoring.set_events(tool, monitoring.events.BRANCH_LEFT | monitoring.events.BRANCH_RIGHT)
    try:
        yield found
    finally:
        monitoring.free_tool_id(tool)
