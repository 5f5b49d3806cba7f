"""How `why` and the report watch a run. An ordinary run has the observer that does nothing."""

from typing import Literal

from holdback.commit.ledger import Ledger
from holdback.nodes.run import Run
from holdback.nodes.step import Step
from holdback.runtime import Rows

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
