"""Waiting for Ray."""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread

from ray.exceptions import RayError

from holdback.errors import Fatal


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

    Thread(target=relay, name="holdback-wait", daemon=True).start()
    return answer.result()


def cluster_failure(error: RayError) -> Fatal:
    reason = str(error).strip().partition("\n")[0][:300]
    remedy = "check `ray status`, and that every node has Holdback and memory to spare; then run again"
    return Fatal(f"Ray gave up on a task ({type(error).__name__}): {reason}", remedy=remedy)
