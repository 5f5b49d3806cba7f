"""A lazy sequence of batches. Row-wise steps are fused, so one task takes a batch through all of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import polars as pl

from holdback.runtime.engine import Engine, Task
from holdback.runtime.notes import Notes, Topic

type Part[T] = Task[Iterable[T]]
type Rows = Stream[pl.DataFrame]
type _Step = Callable[[Any, Notes], Iterable[Any]]


class Stream[T]:
    """A stream of frames has at least one, which may be empty, so that its columns are always known.

    A *settled* stream takes no notes and reads no file, so it may be read again. Any other is read exactly once.
    """

    def __init__(
        self,
        engine: Engine,
        parts: Iterable[Part[Any]],
        expected: int,
        *,
        settled: bool = False,
        steps: tuple[_Step, ...] = (),
    ) -> None:
        self.engine = engine
        self.expected = expected  # roughly how many parts there are
        self.settled = settled
        self._parts = parts
        self._steps = steps

    def parts(self) -> Iterator[Part[T]]:
        steps = self._steps
        return map(partial(partial, _flow, steps and self.engine.shared(lambda: steps)), self._parts)

    def map[U](self, change: Callable[[T], U]) -> Stream[U]:
        return self._then(lambda item, _: (change(item),), self.settled)

    def noting[U](self, change: Callable[[T, Notes], U]) -> Stream[U]:
        return self._then(lambda item, notes: (change(item, notes),), False)

    def expand[U](self, change: Callable[[T, Notes], Iterable[U]]) -> Stream[U]:
        return self._then(change, False)

    def _then[U](self, step: Callable[[T, Notes], Iterable[U]], settled: bool) -> Stream[U]:
        return Stream(self.engine, self._parts, self.expected, settled=settled, steps=(*self._steps, step))

    def select(self: Rows, *values: Any, **named: Any) -> Rows:
        return self.map(lambda frame: frame.select(*values, **named))

    def with_columns(self: Rows, *values: Any, **named: Any) -> Rows:
        return self.map(lambda frame: frame.with_columns(*values, **named))

    def filter(self: Rows, *conditions: pl.Expr | str, **equal: Any) -> Rows:
        return self.map(lambda frame: frame.filter(*conditions, **equal))

    def only(self: Rows, *columns: str) -> Rows:
        """Quicker than `select`, as it starts no query."""
        return self.map(lambda frame: frame[list(columns)])

    def drop(self: Rows, *columns: str) -> Rows:
        return self.map(lambda frame: frame.drop(*columns))

    def counted(self: Rows, topic: Topic, sign: int = 1) -> Rows:
        def count(frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
            notes.count(topic, sign * frame.height)
            return frame

        return self.noting(count)

    def scan[M, S](self, measure: Callable[[T], M], advance: Callable[[S, M], S], start: S) -> Stream[tuple[T, S]]:
        """Each item with the state that the items before it led to. Only `advance` runs in sequence."""

        def load(part: Part[T], notes: Notes) -> list[tuple[T, M]]:
            return [(item, measure(item)) for item in part(notes)]

        def advance_over(state: S, measures: list[M]) -> S:
            for measured in measures:
                state = advance(state, measured)
            return state

        def pair(turn: Task[tuple[list[tuple[T, M]], S]], notes: Notes) -> Iterator[tuple[T, S]]:
            items, state = turn(notes)
            while items:
                item, measured = items.pop(0)
                yield item, state
                state = advance(state, measured)

        loads = map(partial(partial, load), self.parts())
        turns = self.engine.in_turn(loads, lambda items: [measured for _, measured in items], advance_over, start)
        return Stream(self.engine, map(partial(partial, pair), turns), self.expected)

    def results[U](self, finish: Callable[[Iterable[T], Notes], U]) -> Iterator[U]:
        """Run the stream. `finish` ends each task, and what it gives goes to the driver."""

        def task(part: Part[T], notes: Notes) -> U:
            return finish(part(notes), notes)

        return self.engine.run(map(partial(partial, task), self.parts()), self.expected)

    def __iter__(self) -> Iterator[T]:
        return chain.from_iterable(self.results(lambda items, _: list(items)))

    def drain(self) -> None:
        """Run the stream for its notes alone."""
        for _ in self.map(lambda _: None):
            pass


def concat[T](streams: Sequence[Stream[T]]) -> Stream[T]:
    settled = all(stream.settled for stream in streams)
    parts = chain.from_iterable(stream.parts() for stream in streams)
    expected = sum(stream.expected for stream in streams)
    return Stream(streams[0].engine, list(parts) if settled else parts, expected, settled=settled)


def _flow(steps: tuple[_Step, ...], part: Part[Any], notes: Notes) -> Iterable[Any]:
    def apply(step: _Step, item: Any) -> Iterable[Any]:
        return step(item, notes)

    items = part(notes)
    for step in steps:
        items = chain.from_iterable(map(partial(apply, step), items))
    return items
