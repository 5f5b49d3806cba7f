"""Arranging steps: unused ones go, independent ones share a call into Polars, and spent columns are let go."""

from collections.abc import Iterable, Sequence

import polars as pl
from msgspec.structs import replace

from holdback.cxl.machine.loop import Loop
from holdback.cxl.machine.run import TEMPORARY
from holdback.cxl.machine.steps import Apply, Assign, Check, Drop, Keep, Nested, Reserve, Step, every_step

_SPENT_PER_DROP = 16


def schedule(steps: Sequence[Step], needed: set[str]) -> tuple[Step, ...]:
    """`needed` holds the columns wanted after the steps, and is changed to those wanted before them."""
    own = {name for step in steps for name in step.sets() if name.startswith(TEMPORARY)}
    useful: list[tuple[Step, set[str], set[str]]] = []  # each with what it reads, and what it is the last to read
    for step in reversed(steps):
        if isinstance(step, Assign | Apply) and needed.isdisjoint(step.sets()):
            continue
        if isinstance(step, Nested):
            inner = set(step.taken())
            body = schedule(step.body, inner)
            step = replace(step, body=body, captured=tuple(sorted(inner.difference(step.given()))))
        reads = set(step.reads())
        useful.append((step, reads, (reads - needed) & own))
        needed -= own.intersection(step.sets())
        needed |= reads
    return _grouped(reversed(useful))


def can_fail(steps: Iterable[Step]) -> bool:
    return any(isinstance(step, Check) or (isinstance(step, Loop) and step.expansion) for step in every_step(steps))


def _grouped(steps: Iterable[tuple[Step, set[str], set[str]]]) -> tuple[Step, ...]:
    """Moves each assignment up into the earliest group that has all that it reads."""
    ordered: list[Step | list[pl.Expr]] = []
    groups: list[list[pl.Expr]] = []
    ready: dict[str, int] = {}  # the first group that may read each column
    earliest = 0
    spent: list[str] = []
    for step, reads, last_reads in steps:
        if isinstance(step, Assign):
            place = max([earliest, *(ready.get(name, 0) for name in reads)])
            if place == len(groups):
                groups.append([])
                ordered.append(groups[-1])
            groups[place] += step.expressions
            ready |= dict.fromkeys(step.sets(), place + 1)
        else:
            ordered.append(step)
            ready |= dict.fromkeys(step.sets(), len(groups))
        spent += sorted(last_reads)
        if len(spent) >= _SPENT_PER_DROP:
            ordered.append(Drop(tuple(spent)))
            spent, earliest = [], len(groups)
        if isinstance(step, Keep | Reserve):
            earliest = len(groups)
    return tuple(Assign(tuple(step)) if isinstance(step, list) else step for step in ordered)
