"""Where log lines go while a command runs, and how a signal ends it."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, TextIO

from holdback.errors import Cancelled
from holdback.report.wording import harmless

if TYPE_CHECKING:
    from holdback.api.running import Hooks
    from holdback.cli.progress import ProgressLine
    from holdback.commit.execution import Execution

LEVELS = {"error": logging.ERROR, "warn": logging.WARNING, "info": logging.INFO, "debug": logging.DEBUG, "trace": 5}
_TONES = {"heading": "1", "quiet": "2", "warning": "33", "command": "36"}  # as a terminal's graphic renditions


def is_screen(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


class Terminal(logging.Handler):
    def __init__(self, messages: TextIO) -> None:
        """`messages` takes the lines below the level of a warning: stdout, unless that carries data."""
        super().__init__()
        self.messages = messages
        self.execution: Execution | None = None
        self.progress: ProgressLine | None = None

    def follow(self, execution: Execution) -> None:
        self.execution = execution

    def emit(self, record: logging.LogRecord) -> None:
        text = self.execution.plan.document.redact(record.getMessage()) if self.execution else record.getMessage()
        text, stream = harmless(text), self.messages
        if record.levelno >= logging.WARNING:
            text, stream = f"{record.levelname.lower()}: {text}", sys.stderr
        if (tone := _TONES.get(getattr(record, "tone", ""))) and is_screen(stream) and not os.environ.get("NO_COLOR"):
            text = f"\x1b[{tone}m{text}\x1b[0m"
        with self.progress.lifted() if self.progress else nullcontext():
            print(text, file=stream)

    @contextmanager
    def showing_progress(self, hooks: Hooks) -> Iterator[None]:
        from holdback.cli.progress import ProgressLine

        self.progress = hooks.observer = progress = ProgressLine(sys.stderr)
        hooks.on_task = progress.on_task
        with progress.drawn():
            yield

    @contextmanager
    def attached(self, level: str) -> Iterator[None]:
        log = logging.getLogger("holdback")
        stops = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        earlier = {number: signal.signal(number, self._cancel) for number in stops}
        log.addHandler(self)
        log.setLevel(LEVELS[level])
        try:
            yield
        finally:
            log.removeHandler(self)
            log.setLevel(logging.NOTSET)
            for number, handler in earlier.items():
                signal.signal(number, handler)

    def _cancel(self, number: int, _: object) -> None:
        if not (self.execution and self.execution.publishing):
            for stop in (signal.SIGINT, signal.SIGTERM):
                signal.signal(stop, signal.SIG_IGN)  # a second one would cut the cleaning up short
            raise Cancelled(f"stopped by {signal.Signals(number).name}; nothing was published")
