"""The seam between the primitives and the place where their tasks run."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, NamedTuple

from holdback.runtime.blocks import Store
from holdback.runtime.limits import Limits
from holdback.runtime.notes import Notes

type Task[T] = Callable[[Notes], T]


class Progress(NamedTuple):
    """Of the stream that is running."""

    done: int  # tasks
    expected: int


def awaited[T](answer: Future[T]) -> T:
    """In short waits, since a signal that lands just before a wait begins does not end it."""
    while not answer.done():
        with suppress(TimeoutError):
            answer.exception(timeout=0.2)
    return answer.result()


class Engine(ABC):
    distributed = False  # tasks run in other processes, and one that is run again must give its rows in the same order

    def __init__(self, limits: Limits, on_task: Callable[[Progress], None] = lambda _: None) -> None:
        """`on_task` is called on the driver after each task."""
        self.limits = limits
        self.on_task = on_task
        self.notes = Notes(self.store())

    @abstractmethod
    def store(self) -> Store:
        """A new store. Its disk space comes back when the last of its blocks is dropped."""

    @abstractmethod
    def execute[T](self, tasks: Iterable[Task[T]], store: Store) -> Iterator[tuple[T, Notes]]:
        """Run a few tasks at a time, each with fresh notes, and give their results in order."""

    @abstractmethod
    def in_turn[T, M, S](
        self, tasks: Iterable[Task[T]], measure: Callable[[T], M], advance: Callable[[S, M], S], start: S
    ) -> Iterator[Task[tuple[T, S]]]:
        """Tasks that also give the state reached by all the tasks before them: a prefix sum."""

    @abstractmethod
    def close(self) -> None:
        """Start no more tasks. Those that are running touch no file, and are left to end by themselves."""

    def shared[T](self, make: Callable[[], T]) -> T:
        """A value that many tasks need. Only they may look into it: on a cluster, each worker makes its own."""
        return make()

    def run[T](self, tasks: Iterable[Task[T]], expected: int) -> Iterator[T]:
        for done, (result, notes) in enumerate(self.execute(tasks, self.store()), 1):
            self.notes.absorb(notes)
            self.on_task(Progress(done, max(done, expected)))
            yield result

    def __enter__(self) -> Engine:
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()
