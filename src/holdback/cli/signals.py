"""How SIGINT and SIGTERM end a run."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from holdback.errors import Cancelled


class Signals:
    """A signal raises only inside `cancellable`. Before it, as during imports, it waits, and after it is too late."""

    def __init__(self, is_too_late: Callable[[], bool]) -> None:
        self._is_too_late = is_too_late
        self._stops = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        self._cancelled: Cancelled | None = None
        self._raises = False

    @contextmanager
    def caught(self) -> Iterator[None]:
        earlier, report = self._install(), sys.unraisablehook
        # Python discards what is raised inside a finalizer. `check` makes up for it.
        sys.unraisablehook = lambda lost: None if isinstance(lost.exc_value, Cancelled) else report(lost)
        try:
            yield
        finally:
            sys.unraisablehook = report
            for number, handler in earlier.items():
                signal.signal(number, handler)

    @contextmanager
    def cancellable(self) -> Iterator[None]:
        self._install()  # again: on import, Polars puts its own handler for SIGINT in front
        self._raises = True
        try:
            self.check()
            yield
        except BaseException:
            self.check()  # a library may have turned it into an error of its own
            raise
        finally:
            self._raises = False

    def check(self) -> None:
        if self._cancelled:
            raise self._cancelled

    def _install(self) -> dict[signal.Signals, signal._HANDLER]:
        return {number: signal.signal(number, self._cancel) for number in self._stops}

    def _cancel(self, number: int, _: object) -> None:
        if not (self._cancelled or self._is_too_late()):  # a second one would cut the cleaning up short
            self._cancelled = Cancelled(f"stopped by {signal.Signals(number).name}; nothing was published")
            if self._raises:
                self.check()
