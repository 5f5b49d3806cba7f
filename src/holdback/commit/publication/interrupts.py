"""Work that must not be cut short, in a library that installs no signal handlers."""

from collections.abc import Callable
from threading import Event, Thread

from holdback.errors import Cancelled


def uninterrupted(work: Callable[[], None]) -> None:
    """Signals raise only in the main thread, so the work runs on another while this one waits for it regardless."""
    raised: list[BaseException] = []
    done = Event()

    def run() -> None:
        try:
            work()
        except BaseException as error:
            raised.insert(0, error)
        finally:
            done.set()

    thread = Thread(target=run, name="holdback-publication")
    begun = False
    while not done.is_set():
        try:
            if not begun:
                begun = True
                thread.start()
            done.wait()
        except (KeyboardInterrupt, SystemExit, Cancelled) as interrupt:
            raised.append(interrupt)
    if raised:
        raise raised[0]
