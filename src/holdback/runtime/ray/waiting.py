"""Waiting for Ray, and the ways in which that fails."""

import threading
from collections.abc import Callable
from concurrent.futures import Future

from ray.exceptions import RayError

from holdback.errors import Error, Fatal
from holdback.runtime.engine import awaited

type Logged = list[tuple[int, str]]

_WAITER = "holdback-wait"


class Failed(Exception):
    """How an Error leaves a task, with what the task had logged and the traceback of its cause."""

    def __init__(self, error: Error, logged: Logged, trace: str) -> None:
        super().__init__(error, logged, trace)
        self.error, self.logged, self.trace = error, logged, trace

    def __str__(self) -> str:
        return "see the run's own message"  # Ray's log files would get secrets that only the driver knows to hide


def interruptibly[T](wait: Callable[[], T]) -> T:
    """While Ray waits in the main thread, it swallows what a signal handler raises."""
    answer: Future[T] = Future()

    def relay() -> None:
        try:
            answer.set_result(wait())
        except RayError as error:
            answer.set_exception(cluster_failure(error))
        except BaseException as error:
            answer.set_exception(error)

    threading.Thread(target=relay, name=_WAITER, daemon=True).start()
    return awaited(answer)


def let_waits_end(seconds: float) -> None:
    """One that was interrupted goes on in its thread. If it wakes after Ray has shut down, Ray ends the process."""
    for thread in threading.enumerate():
        if thread.name == _WAITER:
            thread.join(seconds)


def cluster_failure(error: RayError) -> Error:
    if isinstance(cause := getattr(error, "cause", error), Failed):
        return cause.error
    reason = str(cause).strip().partition("\n")[0][:300]
    remedy = "check `ray status`, and that every node has Holdback and memory to spare; then run again"
    return Fatal(f"Ray gave up on a task ({type(cause).__name__}): {reason}", remedy=remedy)
