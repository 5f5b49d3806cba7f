"""One task, on a worker."""

import logging
import os
import traceback
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, NamedTuple

import polars as pl
import ray
from ray.exceptions import RayError

from holdback.errors import Cancelled, Error, Refused, as_errors
from holdback.runtime.notes import Notes
from holdback.runtime.ray.objects import Bundle, Ref, TaskStore, fetcher
from holdback.runtime.ray.parcels import pack, unpack
from holdback.runtime.ray.waiting import Failed, Logged, cluster_failure
from holdback.version import VERSION

VERSIONS = f"Holdback {VERSION} with Polars {pl.__version__}"  # rows are dealt by a hash that may change with them


type _Errand = tuple[Bundle | Ref | bytes | Failed, Future[Any]]


class Setting(NamedTuple):
    """What a task would find in the driver's process."""

    folder: str
    log_level: int
    versions: str = VERSIONS


class Outcome(NamedTuple):
    result: Any
    notes: Notes
    logged: Logged


def perform(setting: Setting, task: bytes, ids: list[bytes], later: list[Ref], *given: Any) -> Iterator[Bundle | bytes]:
    """Yields bundles as they fill, and lastly the packed Outcome.

    The objects with these `ids` are either `given`, or to be fetched `later`, one at a time. The task has a thread of
    its own, so that this one can yield. This one also does the fetching, since it is the one that Ray can interrupt.
    """
    with suppress(OSError):
        os.chdir(setting.folder)
    values, refs, errands = dict(zip(ids, given, strict=False)), dict(zip(ids, later, strict=False)), _Errands()

    def fetch(id: bytes) -> Any:
        if id not in values:
            values.clear()  # the last one is remembered, since blocks that follow each other often share a bundle
            values[id] = errands.ask(refs[id])
        return values[id]

    def work() -> None:
        fetcher.set(fetch)
        store, logged = TaskStore(errands.ask), list[tuple[int, str]]()
        try:
            with as_errors(), _logging_to(logged, setting.log_level):
                _check_versions(setting)
                notes = Notes(store)
                result = unpack(task, ids)(notes)
                store.flush()
                del notes.store
                outcome = pack(Outcome(result, notes, logged))
                assert not outcome.refs, "a task gives back only blocks that it has kept itself"
                errands.finish(outcome.data)
        except Error as error:
            cause = "".join(traceback.format_exception(error.__cause__)) if error.__cause__ else ""
            errands.finish(Failed(error, logged, cause))

    Thread(target=work, name="holdback-task", daemon=True).start()
    try:
        yield from errands.serve()
    finally:
        values.clear()


class _Errands:
    """What the task's thread asks of the main one: to yield a bundle, or to fetch an object."""

    def __init__(self) -> None:
        self.queue: SimpleQueue[_Errand] = SimpleQueue()
        self.ended: Future[Any] = Future()

    def ask(self, errand: Bundle | Ref) -> Any:
        self.queue.put((errand, answer := Future[Any]()))
        wait([answer, self.ended], return_when=FIRST_COMPLETED)
        if not answer.done():
            raise Cancelled("the run has ended")
        return answer.result()

    def finish(self, last: bytes | Failed) -> None:
        self.queue.put((last, Future()))

    def serve(self) -> Iterator[Bundle | bytes]:
        try:
            while True:
                errand, answer = self._next()
                match errand:
                    case Failed():
                        raise errand
                    case bytes():
                        yield errand
                        return
                    case Bundle():
                        answer.set_result(None)
                        yield errand
                    case _:
                        try:
                            answer.set_result(ray.get(errand))
                        except RayError as error:
                            answer.set_exception(cluster_failure(error))
        finally:
            self.ended.set_result(None)

    def _next(self) -> _Errand:
        while True:  # Ray cancels a task by an interrupt that does not end a wait
            with suppress(Empty):
                return self.queue.get(timeout=0.2)


def _check_versions(setting: Setting) -> None:
    if setting.versions != VERSIONS:
        fault = f"a worker has {VERSIONS}, but the run was started on {setting.versions}"
        raise Refused(fault, remedy="install the same versions on every node")


class _Collector(logging.Handler):
    def __init__(self, logged: Logged) -> None:
        super().__init__()
        self.logged = logged

    def emit(self, record: logging.LogRecord) -> None:
        self.logged.append((record.levelno, record.getMessage()))


@contextmanager
def _logging_to(logged: Logged, level: int) -> Iterator[None]:
    log, handler = logging.getLogger("holdback"), _Collector(logged)
    log.propagate = False
    log.setLevel(level or 1)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
