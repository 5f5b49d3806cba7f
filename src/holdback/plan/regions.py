"""Which steps the retraction loop runs again, and on which edges it takes failed rows out."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct

from holdback.nodes.aggregate import Aggregate
from holdback.nodes.failures import FailureTopic
from holdback.nodes.step import Feed, Step


class Edge(NamedTuple):
    step: int  # that reads it
    feed: int


class Gate(Struct, frozen=True):
    """Stops the rows of these origins that have failed in one of these steps."""

    origins: frozenset[int]
    steps: frozenset[int]
    keyless_only: bool = False  # a strict total keeps the lines of its group, since it is condemned with them
    whole_groups: bool = False  # `retract: group`: it also condemns the rows of dirty groups

    def stops(self, topic: FailureTopic) -> bool:
        return topic.origin in self.origins and topic.step in self.steps and not (self.keyless_only and topic.grouped)


class Regions:
    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps = steps
        self.readers: defaultdict[tuple[int, str], list[Edge]] = defaultdict(list)
        self.drivers: dict[int, frozenset[int]] = {}  # the steps whose rows flow on to each step
        for step in steps:
            flowing = [feed.step.number for feed in step.feeds if not feed.side]
            self.drivers[step.number] = frozenset(flowing).union(*(self.drivers[number] for number in flowing))
            for index, feed in enumerate(step.feeds):
                self.readers[feed.step.number, feed.port].append(Edge(step.number, index))

        self.producers = [step for step in steps if isinstance(step, Aggregate) and step.relaxed]
        produce = {step.number for step in self.producers}
        self.members = frozenset(step.number for step in steps if step.upstream & produce)
        # A failed line stays on a Combine's build side, but it leaves any total there.
        folds = {n for step in self.producers for n in step.upstream if isinstance(steps[n], Aggregate)}
        on_the_way = frozenset(folds).union(*(self.drivers[number] for number in produce | folds))
        self.reevaluated = frozenset(n for n in on_the_way if steps[n].cross_row and steps[n].feeds)
        self.looped = self._from(produce | self.reevaluated)

        self.copied = self._steps_that_see_copies()
        edges = [(Edge(step.number, index), step, feed) for step in steps for index, feed in enumerate(step.feeds)]
        self.gates = {edge: gate for edge, step, feed in edges if (gate := self._gate(step, feed))}
        self.revisable = self._from(edge.step for edge in self.gates)

    def parks(self, step: Step, port: str) -> bool:
        """Whether the port's rows are read more than once, or in a later pass than they are made in."""
        edges = self.readers[step.number, port]
        return len(edges) > 1 or any(
            edge in self.gates or (edge.step in self.revisable and len(self.steps[edge.step].feeds) > 1)
            for edge in edges
        )

    def rank(self, topic: FailureTopic) -> tuple[bool, int]:
        """Lines come before totals, then those with the fewest cross-row steps behind them that may yet change."""
        step = self.steps[topic.step]
        own = [] if isinstance(step, Aggregate) and topic.origin != step.number else [step.number]
        changing = self.looped | self.revisable
        behind = sum(self.steps[number].cross_row and number in changing for number in (*step.upstream, *own))
        return isinstance(self.steps[topic.origin], Aggregate), behind

    def is_final(self, topic: FailureTopic) -> bool:
        """Whether the failures rest on nothing that a retraction could change."""
        return topic.step not in self.revisable or self.rank(topic) == (False, 0)

    def is_buffered(self, producer: Aggregate) -> bool:
        return bool(producer.totals.functions & {"min", "max"} or producer.upstream & self.reevaluated)

    def _from(self, starts: Iterable[int]) -> frozenset[int]:
        first = set(starts)
        return frozenset(step.number for step in self.steps if step.number in first or step.upstream & first)

    def _steps_that_see_copies(self) -> frozenset[int]:
        """A row that fails in one of these may have a twin elsewhere. In any other step it is the only one."""
        found: set[int] = set()
        for step in self.steps:
            for feed in step.feeds:
                inherited = not isinstance(feed.step, Aggregate) and (feed.step.multiplies or feed.step.number in found)
                if inherited or len(self.readers[feed.step.number, feed.port]) > 1:
                    found.add(step.number)
        return frozenset(found)

    def _gate(self, step: Step, feed: Feed) -> Gate | None:
        origins, folds = feed.layout.origins, isinstance(step, Aggregate)
        whole_groups = isinstance(step, Aggregate) and step.config.retract == "group"
        if feed.step.number in self.looped and isinstance(feed.step, Aggregate):
            return Gate(origins, self.looped, whole_groups=whole_groups)
        suspects: frozenset[int] = frozenset()
        keyless_only = False
        if step.number in self.looped and feed.step.number not in self.looped and not feed.side:
            suspects = self.copied if folds else self.copied | self.looped
        elif step.number not in self.looped and isinstance(step, Aggregate) and step.layout.live_keys:
            origins = frozenset(n for n in origins if not self.steps[n].feeds and self.steps[n].ports[""].live_keys)
            suspects, keyless_only = self.copied if step.number in self.copied else suspects, True
        suspects = frozenset(number for number in suspects if self._may_fail(self.steps[number], origins))
        return Gate(origins, suspects, keyless_only, whole_groups) if suspects or whole_groups else None

    def _may_fail(self, step: Step, origins: frozenset[int]) -> bool:
        return step.can_fail and any(feed.layout.origins & origins for feed in step.feeds)
