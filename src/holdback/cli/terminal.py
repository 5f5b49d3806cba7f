"""Where log lines go while a command runs."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, TextIO

from holdback.cli.signals import Signals
from holdback.logs import LEVELS
from holdback.wording import harmless

if TYPE_CHECKING:
    from holdback.api.running import Hooks
    from holdback.cli.progress import ProgressLine
    from holdback.commit.execution import Execution

_TONES = {"heading": "1", "quiet": "2", "warning": "33", "command": "36"}  # as a terminal's graphic renditions


def is_screen(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


@contextmanager
def _if_still_read(stream: TextIO) -> Iterator[None]:
    """A reader that leaves, as `head` does, costs the messages and not the run."""
    try:
        yield
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class Terminal(logging.Handler):
    def __init__(self, messages: TextIO) -> None:
        """`messages` takes the lines below the level of a warning: stdout, unless that carries data."""
        super().__init__()
        self.messages = messages
        self.execution: Execution | None = None
        self.progress: ProgressLine | None = None
        self.signals = Signals(lambda: bool(self.execution and self.execution.publishing))

    def follow(self, execution: Execution) -> None:
        self.execution = execution

    def emit(self, record: logging.LogRecord) -> None:
        text = self.execution.plan.document.redact(record.getMessage()) if self.execution else record.getMessage()
        text, stream = harmless(text), self.messages
        if record.levelno >= logging.WARNING:
            text, stream = f"{record.levelname.lower()}: {text}", sys.stderr
        if (tone := _TONES.get(getattr(record, "tone", ""))) and is_screen(stream) and not os.environ.get("NO_COLOR"):
            text = f"\x1b[{tone}m{text}\x1b[0m"
        with self.progress.lifted() if self.progress else nullcontext(), _if_still_read(stream):
            print(text, file=stream)

    @contextmanager
    def watching(self, *, quiet: bool = False) -> Iterator[Hooks]:
        """The hooks by which a run heeds signals and, on a screen, shows its progress."""
        from holdback.api.running import Hooks

        hooks = Hooks(
            lean_allocator=True,
            on_start=self.follow,
            cancellable=self.signals.cancellable,
            check_cancelled=self.signals.check,
        )
        if quiet or not is_screen(sys.stderr):
            yield hooks
            return
        from holdback.cli.progress import ProgressLine

        self.progress = hooks.observer = progress = ProgressLine(sys.stderr)
        hooks.on_task = progress.on_task
        with progress.drawn():
            yield hooks


@contextmanager
def attached(messages: TextIO, level: str) -> Iterator[Terminal]:
    """Enter it before importing the engine, so that a signal during the imports is heeded too."""
    log, terminal = logging.getLogger("holdback"), Terminal(messages)
    log.addHandler(terminal)
    log.setLevel(LEVELS[level])
    try:
        with terminal.signals.caught():
            yield terminal
    finally:
        log.removeHandler(terminal)
        log.setLevel(logging.NOTSET)
        with _if_still_read(messages):
            messages.flush()
