"""Tasks on a Ray cluster. Ray places them, moves and spills their blocks, and runs them again when a node is lost."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, cast

import ray
from msgspec import structs
from ray import ObjectRefGenerator
from ray.exceptions import RayTaskError

from holdback.allocator import lean_environment
from holdback.errors import Error
from holdback.runtime.blocks import Store
from holdback.runtime.engine import Engine, Progress, Task
from holdback.runtime.limits import Limits
from holdback.runtime.notes import Notes
from holdback.runtime.ray import cluster, worker
from holdback.runtime.ray.objects import BUNDLE_BYTES, MemoryStore
from holdback.runtime.ray.parcels import Shared, pack, unpack
from holdback.runtime.ray.waiting import Failed, interruptibly, let_waits_end

RETRIES = 8  # a worker's death counts against every task that was sent to it
_GRACE_SECONDS = 0.5  # for tasks and waits to end when a run does
_FETCHED_BUCKETS = 6  # a task that reads no more than this starts with its blocks at hand; any other fetches as it goes

log = logging.getLogger("holdback")
_ENVIRONMENT = lean_environment() | {"POLARS_MAX_THREADS": "1"}  # Ray runs a worker for each CPU
_remote = ray.remote(num_returns="streaming", max_retries=RETRIES, runtime_env={"env_vars": _ENVIRONMENT})(
    worker.perform
)


class RayEngine(Engine):
    distributed = True

    def __init__(
        self, limits: Limits, on_task: Callable[[Progress], None] = lambda _: None, cpus: int | None = None
    ) -> None:
        """`limits` are those of one worker. Without `cpus`, all of the cluster's are used."""
        cluster.connect(cpus)
        self.cpus = cpus
        self.setting = worker.Setting(str(Path.cwd()), log.getEffectiveLevel())
        self.awaited: ObjectRefGenerator | None = None
        self.sent_ahead: set[ObjectRefGenerator] = set()
        super().__init__(structs.replace(limits, threads=self._width(), piece_bytes=BUNDLE_BYTES), on_task)

    def store(self) -> Store:
        return MemoryStore()

    def shared[T](self, make: Callable[[], T]) -> T:
        return cast(T, Shared(make))

    def execute[T](self, tasks: Iterable[Task[T]], store: Store) -> Iterator[tuple[T, Notes]]:
        for outcome in self._outcomes(tasks):
            for level, message in outcome.logged:
                log.log(level, "%s", message)
            if isinstance(outcome, Failed):
                raise outcome.error from (RuntimeError(outcome.trace) if outcome.trace else None)
            yield outcome.result, outcome.notes

    def in_turn[T, M, S](
        self, tasks: Iterable[Task[T]], measure: Callable[[T], M], advance: Callable[[S, M], S], start: S
    ) -> Iterator[Task[tuple[T, S]]]:
        """Each task runs once for its measure alone, and then again: parsing a block costs less than storing it."""
        waiting: deque[Task[T]] = deque()

        def measuring(task: Task[T]) -> Task[M]:
            waiting.append(task)
            return partial(_measured, task, measure)

        state = start
        for outcome in self._outcomes(map(measuring, tasks)):
            yield partial(_with_state, waiting.popleft(), state)
            if isinstance(outcome, Failed):  # it fails again in its turn, after any error of the tasks before it
                yield partial(_failing, outcome.error)
                return
            state = advance(state, outcome.result)

    def close(self) -> None:
        """Ray prints an error for a task that outlives the driver, but may abort if one is cancelled as it starts."""
        if self.awaited is not None:
            ray.cancel(self.awaited)  # at once, as it may be writing files
        if ends := {yields.completed(): yields for yields in self.sent_ahead}:
            _, late = ray.wait(list(ends), num_returns=len(ends), timeout=_GRACE_SECONDS)
            for end in late:
                ray.cancel(ends[end])
        if self.awaited is not None:
            let_waits_end(_GRACE_SECONDS)

    def _width(self) -> int:
        """Asked anew for each stream, as a cluster may grow."""
        return self.cpus or max(int(ray.cluster_resources().get("CPU", 0)), 1)

    def _outcomes(self, tasks: Iterable[Task[Any]]) -> Iterator[worker.Outcome | Failed]:
        sent: deque[ObjectRefGenerator] = deque()
        most = self.cpus or 2 * self._width()  # the second half is there to start at once when a CPU comes free
        for task in tasks:
            sent.append(self._send(task))
            del task  # it holds its input
            if len(sent) > most:
                yield self._receive(sent.popleft())
        while sent:
            yield self._receive(sent.popleft())

    def _send(self, task: Task[Any]) -> ObjectRefGenerator:
        data, refs, size = pack(task)
        ids = [ref.binary() for ref in refs]
        yields: ObjectRefGenerator
        if size <= _FETCHED_BUCKETS * self.limits.bucket_bytes:
            yields = _remote.remote(self.setting, data, ids, [], *refs)  # Ray prefers the node that has these
        else:
            # Ray does not take a CPU back from a task that waits for a lost block, though rebuilding that needs one.
            yields = _remote.options(num_cpus=0, scheduling_strategy="SPREAD").remote(self.setting, data, ids, refs)
        self.sent_ahead.add(yields)
        return yields

    def _receive(self, yields: ObjectRefGenerator) -> worker.Outcome | Failed:
        def collect() -> worker.Outcome | Failed:
            *bundles, last = yields
            try:
                return cast(worker.Outcome, unpack(ray.get(last), bundles))
            except RayTaskError as error:
                if isinstance(error.cause, Failed):
                    return error.cause
                raise

        self.sent_ahead.remove(yields)
        self.awaited = yields
        outcome = interruptibly(collect)
        self.awaited = None
        return outcome


def _measured[T, M](task: Task[T], measure: Callable[[T], M], _: Notes) -> M:
    return measure(task(Notes(MemoryStore())))


def _with_state[T, S](task: Task[T], state: S, notes: Notes) -> tuple[T, S]:
    return task(notes), state


def _failing(error: Error, _: Notes) -> Any:
    raise error
