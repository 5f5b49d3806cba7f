"""How `why` and the report watch a run. An ordinary run has the observer that does nothing."""

from functools import reduce
from typing import Literal

from holdback.commit.ledger import Ledger
from holdback.nodes.run import Run
from holdback.nodes.step import Step
from holdback.runtime import Rows, Table

type Phase = Literal["forward", "detect", "recompute", "dispatch", "re-detect", "expand", "stop", "flush"]


class Observer:
    """Notes that it takes under a step's number are forgotten when that step runs again."""

    def start(self, run: Run, ledger: Ledger) -> None:
        """Before any row is read."""

    def phase(self, phase: Phase, number: int) -> None:
        """That phase of that pass begins. Pass 0 is the one before the loop."""

    def running(self, step: Step) -> None:
        """The step is about to run, for the first time or again."""

    def entering(self, step: Step, feed: int, rows: Rows) -> Rows:
        """The rows that a step gets, after any retraction."""
        return rows

    def leaving(self, step: Step, port: str, rows: Rows) -> Rows:
        return rows

    def writing(self, sink: Step, rows: Rows) -> Rows:
        """The rows that a Sink writes, once their groups are judged."""
        return rows

    def condemned(self, step: Step, rows: Table) -> None:
        """The rows that the step has held back with their groups, each with its CAUSE."""


class Observers(Observer):
    """Several that watch one run."""

    def __init__(self, *observers: Observer) -> None:
        self.observers = observers

    def start(self, run: Run, ledger: Ledger) -> None:
        for observer in self.observers:
            observer.start(run, ledger)

    def phase(self, phase: Phase, number: int) -> None:
        for observer in self.observers:
            observer.phase(phase, number)

    def running(self, step: Step) -> None:
        for observer in self.observers:
            observer.running(step)

    def entering(self, step: Step, feed: int, rows: Rows) -> Rows:
        return reduce(lambda rows, observer: observer.entering(step, feed, rows), self.observers, rows)

    def leaving(self, step: Step, port: str, rows: Rows) -> Rows:
        return reduce(lambda rows, observer: observer.leaving(step, port, rows), self.observers, rows)

    def writing(self, sink: Step, rows: Rows) -> Rows:
        return reduce(lambda rows, observer: observer.writing(sink, rows), self.observers, rows)

    def condemned(self, step: Step, rows: Table) -> None:
        for observer in self.observers:
            observer.condemned(step, rows)
