"""The log, as one run sees it. Runs share the logger, so what is particular to one travels in its context."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

type Filter = Callable[[logging.LogRecord], bool]

LEVELS = {"error": logging.ERROR, "warn": logging.WARNING, "info": logging.INFO, "debug": logging.DEBUG, "trace": 5}

_filters: ContextVar[tuple[Filter, ...]] = ContextVar("log filters", default=())
logging.getLogger("holdback").addFilter(lambda record: all(passes(record) for passes in _filters.get()))


@contextmanager
def filtering(passes: Filter) -> Iterator[None]:
    """`passes` may also change a record. A thread that is started inside needs a copy of the context."""
    with _filters.set((*_filters.get(), passes)):
        yield
