"""The counters of the retraction loop."""

from collections.abc import Iterable

import polars as pl
from msgspec import Struct

from holdback.commit.evaluator import Evaluator
from holdback.nodes.counts import Count
from holdback.nodes.origin import ORIGIN, WEIGHT
from holdback.nodes.step import ONLY_PORT, Step
from holdback.runtime import first_rows


class Retraction(Struct):
    """All are 0 for a pipeline with no relaxed Aggregate."""

    groups_recomputed: int = 0
    partitions_dispatched: int = 0
    iterations: int = 0
    degrade_fallback_count: int = 0
    synthetic_ck_columns_emitted_total: int = 0
    synthetic_ck_fanout_lookups_total: int = 0
    synthetic_ck_fanout_rows_expanded_total: int = 0

    def count_forward(self, evaluator: Evaluator) -> None:
        ran = [step for step in evaluator.regions.producers if evaluator.runs[step.number]]
        self.synthetic_ck_columns_emitted_total = _standing_totals(evaluator, ran)

    def count_pass(self, evaluator: Evaluator, recomputed: bool) -> None:
        if producers := evaluator.regions.producers:
            totals = _standing_totals(evaluator, producers) if recomputed else 0
            self.iterations += 1
            self.groups_recomputed += totals
            self.synthetic_ck_columns_emitted_total += totals
            self.partitions_dispatched += sum(evaluator.plan.steps[n].windowed for n in evaluator.regions.looped)

    def count_failed_totals(self, evaluator: Evaluator) -> None:
        producers, ledger = {step.number for step in evaluator.regions.producers}, evaluator.ledger
        if failed := ledger.table(lambda topic: topic.origin in producers and not topic.witnesses):
            totals = first_rows(failed.stream(ledger.engine).only(ORIGIN, WEIGHT), [ORIGIN])
            for count, rows in totals.map(lambda frame: frame.select(pl.len(), pl.sum(WEIGHT)).row(0)):
                self.synthetic_ck_fanout_lookups_total += count
                self.synthetic_ck_fanout_rows_expanded_total += rows


def _standing_totals(evaluator: Evaluator, producers: Iterable[Step]) -> int:
    counts, standing = evaluator.run.engine.notes.counts, 0
    for number in (producer.number for producer in producers):
        first_reader = evaluator.regions.readers[number, ONLY_PORT][:1]
        retracted = sum(counts[step, Count.RETRACTED, feed] for step, feed in first_reader)
        standing += counts[number, Count.CREATED] - counts[number, Count.FAILED, number] - retracted
    return standing
