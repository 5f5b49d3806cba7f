"""The one evaluator. It runs each step whose input is not what it was when the step last ran."""

from collections import Counter
from collections.abc import Callable, Iterable

from holdback.commit.groups import Groups
from holdback.commit.held_lines import note_keys
from holdback.commit.ledger import Ledger
from holdback.commit.observer import Observer
from holdback.nodes.counts import Count
from holdback.nodes.origin import ORIGIN
from holdback.nodes.run import Run
from holdback.nodes.sink import Sink
from holdback.nodes.step import ONLY_PORT, Step
from holdback.plan import Plan
from holdback.plan.regions import Edge
from holdback.runtime import Rows, settled, without


class Evaluator:
    def __init__(
        self, plan: Plan, run: Run, ledger: Ledger, observer: Observer, deliver: Callable[[Sink, Rows], None]
    ) -> None:
        self.plan, self.run, self.ledger, self.observer, self.deliver = plan, run, ledger, observer, deliver
        self.regions = plan.regions
        self.waiting: dict[Edge, Rows] = {}  # the rows on each edge that is still to be read, or read again
        self.runs: Counter[int] = Counter()
        self.stamps: dict[int, object] = {}

    def evaluate(self, steps: Iterable[Step]) -> None:
        for step in steps:
            if self.stamps.get(step.number) != (stamp := self._stamp(step)):
                self.stamps[step.number] = stamp
                self.runs[step.number] += 1
                self._run(step)

    @property
    def is_stale(self) -> bool:
        """Whether a step has run on rows that have since been retracted."""
        return any(
            self.stamps[number] != self._stamp(self.plan.steps[number])
            for number in self.stamps.keys() & self.regions.revisable
        )

    def groups(self) -> Groups:
        return Groups(self.ledger, frozenset(source.number for source in self.plan.sources if source.layout.keys))

    def _stamp(self, step: Step) -> object:
        gates = [self.regions.gates.get(Edge(step.number, index)) for index in range(len(step.feeds))]
        stopped = [self.ledger.count(lambda topic: gate.whole_groups or gate.stops(topic)) for gate in gates if gate]  # noqa: B023
        return [self.runs[number] for number in (*(feed.step.number for feed in step.feeds), *step.informers)], stopped

    def _run(self, step: Step) -> None:
        self.run.engine.notes.forget(step.number)
        self.observer.running(step)
        outputs = step.run([self._input(step, index) for index in range(len(step.feeds))], self.run)
        if isinstance(step, Sink):
            self.deliver(step, outputs[ONLY_PORT])
        for port in step.ports:
            rows, readers = self.observer.leaving(step, port, outputs[port]), self.regions.readers[step.number, port]
            if not readers:
                rows.counted((step.number, Count.UNREAD, port)).drain()
            self.waiting |= dict.fromkeys(readers, settled(rows) if self.regions.parks(step, port) else rows)

    def _input(self, step: Step, index: int) -> Rows:
        edge = Edge(step.number, index)
        rows = self.waiting[edge] if step.number in self.regions.revisable else self.waiting.pop(edge)
        rows = rows.counted((step.number, Count.IN, index))
        if gate := self.regions.gates.get(edge):
            if failed := self.ledger.origins(gate.stops):
                retracted = (step.number, Count.RETRACTED, index)
                rows = without(rows.counted(retracted), failed, [ORIGIN]).counted(retracted, -1)
            if gate.whole_groups:
                rows = self.groups().sift(step, rows, self.plan.fanout_policy(step))
        if step in self.regions.producers and not (gate and gate.whole_groups):
            rows = note_keys(step, rows)
        return self.observer.entering(step, index, rows)
