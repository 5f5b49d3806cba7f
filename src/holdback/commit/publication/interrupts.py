"""Work that must not be cut short, in a library that installs no signal handlers."""

from collections.abc import Callable
from contextvars import copy_context
from threading import Event, Lock, Thread

from holdback.errors import Cancelled


def uninterrupted(work: Callable[[], None]) -> None:
    """Signals raise only in the main thread, so the work runs on another while this one waits for it regardless."""
    raised: list[BaseException] = []
    once, done = Lock(), Event()

    def run() -> None:
        if not once.acquire(blocking=False):
            return
        try:
            work()
        except BaseException as error:
            raised.insert(0, error)
        finally:
            done.set()

    while not done.is_set():
        try:
            if not once.locked():  # an interrupt may have come before the thread had started
                Thread(target=run, name="holdback-publication", context=copy_context()).start()
            done.wait()
        except (KeyboardInterrupt, SystemExit, Cancelled) as interrupt:
            raised.append(interrupt)
    if raised:
        raise raised[0]
