"""Which steps the retraction loop runs again, and on which edges it takes failed rows out."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct

from holdback.nodes.aggregate import Aggregate
from holdback.nodes.failures import FailureTopic
from holdback.nodes.step import ONLY_PORT, Feed, Step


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


class Rank(NamedTuple):
    """Of a failure. The lowest is accepted first, since taking it out may mend those above it."""

    of_total: bool
    changing_steps: int  # the cross-row steps behind it that the loop may run again


class Regions:
    """Sets of steps, by their numbers:

    producers    the relaxed Aggregates
    members      those downstream of a producer; they wait for the first pass
    reevaluated  the cross-row steps on the way to a producer
    looped       all of those, and whatever is downstream of one; no failed row may enter them
    copied       those in which a row may have a twin elsewhere, because the graph forks or multiplies it before them
    revisable    those behind a gate, which are the only ones that can run twice
    """

    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps = steps
        self.readers: defaultdict[tuple[int, str], list[Edge]] = defaultdict(list)
        for step in steps:
            for index, feed in enumerate(step.feeds):
                self.readers[feed.step.number, feed.port].append(Edge(step.number, index))
        self.copied = self._steps_that_see_copies()
        self.behind = self._ancestors(lambda _: True)
        drivers = self._ancestors(lambda feed: not feed.side)

        self.producers = [step for step in steps if isinstance(step, Aggregate) and step.relaxed]
        produce = {step.number for step in self.producers}
        self.members = frozenset(step.number for step in steps if self.behind[step.number] & produce)
        # A failed line stays on a Combine's build side, but it leaves any total there.
        folds = {n for number in produce for n in self.behind[number] if isinstance(steps[n], Aggregate)}
        on_the_way = frozenset(folds).union(*(drivers[number] for number in produce | folds))
        self.reevaluated = frozenset(n for n in on_the_way if steps[n].cross_row and steps[n].feeds)
        self.looped = self._from(produce | self.reevaluated)
        self._counted = frozenset(produce).union(*(drivers[number] for number in produce))

        edges = [(Edge(step.number, index), step, feed) for step in steps for index, feed in enumerate(step.feeds)]
        self.gates = {edge: gate for edge, step, feed in edges if (gate := self._gate(step, feed))}
        self.revisable = self._from(edge.step for edge in self.gates)

    def parks(self, step: Step, port: str) -> bool:
        """Whether the port's rows are read more than once, or in a later pass than they are made in."""
        edges = self.readers[step.number, port]
        return len(edges) > 1 or any(edge in self.gates or self._reruns_for_another_input(edge) for edge in edges)

    def rank(self, topic: FailureTopic) -> Rank:
        step = self.steps[topic.step]
        own = [] if isinstance(step, Aggregate) and topic.origin != step.number else [step.number]
        changing = self.looped | self.revisable
        behind = sum(self.steps[number].cross_row and number in changing for number in (*self.behind[topic.step], *own))
        return Rank(isinstance(self.steps[topic.origin], Aggregate), behind)

    def is_final(self, topic: FailureTopic) -> bool:
        """Whether the failures rest on nothing that a retraction could change."""
        return topic.step not in self.revisable or self.rank(topic) == Rank(of_total=False, changing_steps=0)

    def is_buffered(self, producer: Aggregate) -> bool:
        return bool(producer.totals.functions & {"min", "max"} or self.behind[producer.number] & self.reevaluated)

    def _ancestors(self, follows: Callable[[Feed], bool]) -> dict[int, frozenset[int]]:
        """For each step, those that it rests on by way of such feeds, or of init variables that may be revised."""
        found: dict[int, frozenset[int]] = {}
        for step in self.steps:
            parents = {feed.step.number for feed in step.feeds if follows(feed)}
            parents |= {writer for writer in step.informers if self._may_count_a_failed_line(self.steps[writer])}
            found[step.number] = frozenset(parents).union(*(found[number] for number in parents))
        return found

    def _may_count_a_failed_line(self, writer: Step) -> bool:
        """Not so for the usual file of settings, whose readers then cost no parking."""
        before = [self.steps[number] for number in writer.upstream]
        return (
            writer.windowed
            or any(step.number in self.copied or step.informers for step in (*before, writer))
            or any(step.relaxed if isinstance(step, Aggregate) else step.cross_row for step in before)
        )

    def _from(self, starts: Iterable[int]) -> frozenset[int]:
        first = set(starts)
        return frozenset(number for number, behind in self.behind.items() if number in first or behind & first)

    def _reruns_for_another_input(self, edge: Edge) -> bool:
        step = self.steps[edge.step]
        return edge.step in self.revisable and (len(step.feeds) > 1 or bool(step.informers & self.revisable))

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
        origins, in_loop = feed.layout.origins, step.number in self.looped
        whole_groups = isinstance(step, Aggregate) and step.config.retract == "group"
        if feed.step.number in self.looped and isinstance(feed.step, Aggregate):
            # A failed total leaves at once, whatever reads it. A plain one leaves its own branch, and relaxed totals.
            stays = not feed.step.input.keys and (feed.side or step.number not in self._counted)
            return Gate(origins, self._from([step.number]) if stays else self.looped, whole_groups=whole_groups)
        if in_loop and feed.step.number not in self.looped and (step.windowed or not feed.side):
            # Rows enter the loop. What fails after an Aggregate is a total, so there only a twin can fail a row.
            suspects = self.copied if isinstance(step, Aggregate) else self.copied | self.looped
            gate = Gate(origins, self._that_may_fail(suspects, origins), whole_groups=whole_groups)
        elif not in_loop and isinstance(step, Aggregate) and step.layout.live_keys and step.number in self.copied:
            # The strict total of the lines with an empty key is in no group, so nothing would condemn it.
            sources = (self.steps[number] for number in origins if not self.steps[number].feeds)
            keyed = frozenset(source.number for source in sources if source.ports[ONLY_PORT].live_keys)
            gate = Gate(keyed, self._that_may_fail(self.copied, keyed), keyless_only=True)
        else:
            gate = Gate(origins, frozenset(), whole_groups=whole_groups)
        return gate if gate.steps or gate.whole_groups else None

    def _that_may_fail(self, numbers: Iterable[int], origins: frozenset[int]) -> frozenset[int]:
        """Those of these steps in which a row of these origins can fail."""
        steps = (self.steps[number] for number in numbers)
        return frozenset(
            step.number for step in steps if step.can_fail and any(feed.layout.origins & origins for feed in step.feeds)
        )
