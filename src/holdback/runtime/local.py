"""Tasks on this machine's threads. Polars releases the interpreter lock while it works."""

import mmap
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from pathlib import Path

from holdback.runtime.blocks import Store
from holdback.runtime.engine import Engine, Progress, Task, awaited
from holdback.runtime.limits import PROCESS_BYTES, Limits
from holdback.runtime.notes import Notes
from holdback.runtime.spill import Budget, SpillStore


class LocalEngine(Engine):
    def __init__(self, limits: Limits, on_task: Callable[[Progress], None] = lambda _: None) -> None:
        self.budget = Budget(limits.held_bytes)
        self.pool = ThreadPoolExecutor(limits.threads, "holdback")
        self.crowded_at = max(_resident_bytes(), PROCESS_BYTES) + limits.crowded_bytes
        super().__init__(limits, on_task)

    def store(self) -> Store:
        return SpillStore(self.budget)

    def execute[T](self, tasks: Iterable[Task[T]], store: Store) -> Iterator[tuple[T, Notes]]:
        running: deque[Future[tuple[T, Notes]]] = deque()
        for task in tasks:
            running.append(self.pool.submit(copy_context().run, _perform, task, store))
            del task  # it holds its input
            while running and (len(running) > self.limits.threads or running[0].done() or self._is_crowded):
                yield awaited(running.popleft())
        while running:
            yield awaited(running.popleft())

    @property
    def _is_crowded(self) -> bool:
        """Sizes are estimates, and the allocator keeps some of what is freed. So the real size has the last word."""
        return _resident_bytes() > self.crowded_at

    def in_turn[T, M, S](
        self, tasks: Iterable[Task[T]], measure: Callable[[T], M], advance: Callable[[S, M], S], start: S
    ) -> Iterator[Task[tuple[T, S]]]:
        # The pool starts tasks in order, so the one that a task waits for is always running or done.
        def take_turn(task: Task[T], before: Future[S], after: Future[S], notes: Notes) -> tuple[T, S]:
            try:
                result = task(notes)
                measured = measure(result)
                after.set_result(advance(before.result(), measured))
            except BaseException as error:
                after.set_exception(error)
                raise
            return result, before.result()

        before: Future[S] = Future()
        before.set_result(start)
        for task in tasks:
            after: Future[S] = Future()
            yield partial(take_turn, task, before, after)
            before = after

    def close(self) -> None:
        self.pool.shutdown(wait=False, cancel_futures=True)


def _perform[T](task: Task[T], store: Store) -> tuple[T, Notes]:
    notes = Notes(store)
    return task(notes), notes


def _resident_bytes() -> int:
    """Only Linux tells this."""
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE if sys.platform == "linux" else 0
