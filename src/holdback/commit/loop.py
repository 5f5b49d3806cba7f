"""The retraction loop: failed rows are taken out of the totals, until nothing new fails."""

from collections.abc import Callable

import polars as pl
from msgspec import Struct

from holdback.commit.evaluator import Evaluator
from holdback.errors import Stopped
from holdback.nodes.origin import ORIGIN, WEIGHT
from holdback.nodes.step import ONLY_PORT, Step
from holdback.runtime import first_rows


class Retraction(Struct):
    """The loop's counters. All are 0 for a pipeline with no relaxed Aggregate."""

    groups_recomputed: int = 0
    partitions_dispatched: int = 0
    iterations: int = 0
    degrade_fallback_count: int = 0
    synthetic_ck_columns_emitted_total: int = 0
    synthetic_ck_fanout_lookups_total: int = 0
    synthetic_ck_fanout_rows_expanded_total: int = 0


class Loop:
    def __init__(self, evaluator: Evaluator, check: Callable[[], None]) -> None:
        """`check` is called when failures have been accepted, and raises if the run may not go on."""
        self.evaluator, self.check = evaluator, check
        self.plan, self.ledger, self.regions = evaluator.plan, evaluator.ledger, evaluator.regions
        self.failing: set[int] = set()  # the steps whose failures the last pass accepted

    def settle(self) -> Retraction:
        evaluator, regions, phase = self.evaluator, self.regions, self.evaluator.observer.phase
        members = [step for step in self.plan.steps if step.number in regions.members and not step.runs_first]
        outside = [step for step in self.plan.steps if step not in members]
        counters, passes = Retraction(), 0

        phase("forward", passes)
        evaluator.evaluate(outside)
        first_totals = sum(self._standing(step) for step in regions.producers if step in outside)
        phase("detect", passes)
        grew = self._accept(totals_too=not regions.producers)
        while evaluator.is_stale or (regions.producers and not passes):
            passes += 1
            phase("recompute", passes)
            evaluator.evaluate(outside)
            phase("dispatch", passes)
            evaluator.evaluate(members)
            counters.groups_recomputed += sum(map(self._standing, regions.producers)) if grew else 0
            phase("re-detect", passes)
            grew = self._accept(totals_too=True)
            if grew and passes >= self.plan.error_handling.max_iterations:
                raise self._endless(passes)
            phase("expand" if evaluator.is_stale else "stop", passes)

        if regions.producers:
            counters.iterations = passes
            counters.partitions_dispatched = passes * sum(self.plan.steps[n].windowed for n in regions.looped)
            counters.synthetic_ck_columns_emitted_total = first_totals + counters.groups_recomputed
            self._count_failed_totals(counters)
        return counters

    def _accept(self, totals_too: bool) -> bool:
        """Failures are accepted rank by rank, until one takes a row out of a step that the later ranks rest on."""
        ledger, rank = self.ledger, self.regions.rank
        before = ledger.rows.copy()
        ledger.accept([topic for topic in ledger.pending() if self.regions.is_final(topic)])
        while not self.evaluator.is_stale and (
            pending := [t for t in ledger.pending() if totals_too or not rank(t)[0]]
        ):
            lowest = min(map(rank, pending))
            ledger.accept([topic for topic in pending if rank(topic) == lowest])
        self.failing = {topic.step for topic in ledger.rows - before}
        self.check()
        return bool(self.failing)

    def _standing(self, producer: Step) -> int:
        counts, readers = self.evaluator.run.engine.notes.counts, self.regions.readers[producer.number, ONLY_PORT]
        failed = counts[producer.number, "failed", producer.number]
        retracted = sum(counts[step, "retracted", feed] for step, feed in readers[:1])
        return counts[producer.number, "created"] - failed - retracted

    def _count_failed_totals(self, counters: Retraction) -> None:
        producers = {step.number for step in self.regions.producers}
        if failed := self.ledger.table(lambda topic: topic.origin in producers and not topic.witnesses):
            narrow = failed.stream(self.ledger.engine).map(lambda frame: frame[[ORIGIN, WEIGHT]])
            for totals, rows in first_rows(narrow, [ORIGIN]).map(lambda f: f.select(pl.len(), pl.sum(WEIGHT)).row(0)):
                counters.synthetic_ck_fanout_lookups_total += totals
                counters.synthetic_ck_fanout_rows_expanded_total += rows

    def _endless(self, passes: int) -> Stopped:
        names = ", ".join(f"`{self.plan.steps[number].name}`" for number in sorted(self.failing))
        fault = f"after {passes} passes of the retraction loop (`max_iterations`), rows still fail in {names}"
        return Stopped(fault, code="E390", remedy="check the rules there, or raise `error_handling.max_iterations`")
