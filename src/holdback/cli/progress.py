"""One line at the foot of the terminal, for a run that lasts over a second."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from typing import TextIO

from msgspec import Struct

from holdback.commit.ledger import Ledger
from holdback.commit.observer import Observer, Phase
from holdback.nodes.counts import Count
from holdback.nodes.run import Run
from holdback.nodes.step import Step
from holdback.runtime import Progress, Rows
from holdback.wording import cut, harmless

PATIENCE = 1.0  # seconds before the line appears
_REDRAW = 0.15
_BAR = 20
_WRITING = "on the way out"
_PHASES = {"detect": "Tracing failures", "re-detect": "Tracing failures", "flush": "Judging groups"}
_ERASE = "\r\x1b[K"


class Work(Struct, frozen=True):
    """What the run is busy with."""

    label: str
    since: float
    share: float | None = None  # of it that is done
    rows: int = 0
    size: int = 0  # in bytes

    def text(self, now: float) -> str:
        spent, share, parts = max(now - self.since, 1e-3), self.share or 0, [self.label]
        if self.share is not None:
            filled = round(self.share * _BAR)
            parts.append(f"{'━' * filled}{'·' * (_BAR - filled)} {self.share:4.0%}")
        if self.rows:
            rate = f"{_short(self.size * share / spent)}B" if self.size and share else _short(self.rows / spent)
            parts += [f"{_short(self.rows)} rows", f"{rate}/s"]
        can_foresee = 0 < share < 1 and spent > _REDRAW
        parts.append(f"{_time(spent / share - spent)} left" if can_foresee else _time(spent))
        return "  ".join(parts)


class ProgressLine(Observer):
    """The driver says what the work is. A thread draws it, so that the line also moves during one long task."""

    def __init__(self, screen: TextIO) -> None:
        self.screen = screen
        self.work = Work("Starting", monotonic())
        self._lock = threading.Lock()
        self._visible = False
        self._run: Run | None = None
        self._read: dict[Step, int] = {}  # the rows of each Source so far
        self._began: dict[Step | int, float] = {}  # by Source, or by the length of another stream
        self._done = 0  # tasks of the stream that is shown
        self._doing, self._pass = "Starting", ""
        self._sink: Step | None = None
        self._last_task, self._last_read = monotonic(), float("-inf")

    def start(self, run: Run, ledger: Ledger) -> None:
        self._run = run

    def phase(self, phase: Phase, number: int) -> None:
        self._pass = f"Pass {number}: " if number and phase != "flush" else ""
        if phase in _PHASES:
            self._do(_PHASES[phase])

    def running(self, step: Step) -> None:
        if step.feeds:
            self._do(f"{'Working on' if step.ports else 'Preparing'} {step.name}")
        else:
            self._read[step] = 0
            self._do(f"Reading {step.name}")

    def writing(self, sink: Step, rows: Rows) -> Rows:
        self._sink = sink
        self._do(f"Writing {sink.name}")
        return rows.counted((sink.number, _WRITING))

    def on_task(self, progress: Progress) -> None:
        """Streams are lazy and feed one another, so a Source's reading shows only in its count. It is what is shown."""
        if self._run is None:  # a fixes file is read before the run starts
            return
        counts, share = self._run.engine.notes.counts, progress.done / progress.expected
        before, self._last_task = self._last_task, monotonic()
        for source, known in self._read.items():
            if (read := counts[source.number, Count.CREATED]) != known:
                self._read[source], self._last_read = read, self._last_task
                size = sum(file.size for step, _, file in self._run.files if step == source.number)
                self.work = Work(f"Reading {source.name}", self._began.setdefault(source, before), share, read, size)
                return
        if self._sink and counts[self._sink.number, Count.WRITTEN]:
            self._sink, self._doing = None, "Finishing"
        if progress.done == 1:
            self._began[progress.expected] = before
        # Of several streams that are under way, the line stays with one.
        is_next = progress.done in (1, self._done + 1) or self.work.share in (None, 1) or bool(self.work.size)
        if is_next and self._last_task - self._last_read > PATIENCE:
            self._done, rows = progress.done, counts[self._sink.number, _WRITING] if self._sink else 0
            self.work = Work(self._doing, self._began.get(progress.expected, self.work.since), share, rows)

    @contextmanager
    def drawn(self) -> Iterator[None]:
        ended = threading.Event()
        painter = threading.Thread(target=self._draw, args=(ended,), daemon=True)
        painter.start()
        try:
            yield
        finally:
            ended.set()
            painter.join()
            self._erase()

    @contextmanager
    def lifted(self) -> Iterator[None]:
        """For printing a line that stays."""
        with self._lock:
            self._erase()
            yield

    def _do(self, doing: str) -> None:
        self._doing = self._pass + doing
        self.work, self._last_read = Work(self._doing, monotonic()), float("-inf")

    def _draw(self, ended: threading.Event) -> None:
        pause = PATIENCE
        while not ended.wait(pause):
            pause, width = _REDRAW, os.get_terminal_size(self.screen.fileno()).columns or 80
            with self._lock:
                self._visible = True
                line = cut(harmless(self.work.text(monotonic())), width - 1)
                print(_ERASE + line, end="", file=self.screen, flush=True)

    def _erase(self) -> None:
        if self._visible:
            self._visible = False
            print(_ERASE, end="", file=self.screen, flush=True)


def _short(number: float) -> str:
    scale, prefix = next((one for one in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if number >= one[0]), (1, ""))
    return f"{number / scale:.{1 if prefix else 0}f}{prefix}"


def _time(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}:{rest:02}"
