"""When failures end a run: at once under `fail_fast`, or when there are too many."""

from collections.abc import Iterator

import polars as pl

from holdback.commit.accounts import Accounts
from holdback.commit.ledger import Ledger
from holdback.errors import Fatal, Stopped
from holdback.formats.input.typing.rows import MISFITS
from holdback.nodes.counts import Count
from holdback.nodes.failures import ROLE, SHOWN_LINE, STAGE, STEP, FailureTopic
from holdback.nodes.origin import MAX_STEPS, ORIGIN
from holdback.nodes.run import Run
from holdback.plan import Plan
from holdback.plan.settings import DeadLetterFile
from holdback.values import CATEGORY, DETAIL, FIELD, VALUE

_MIN_RECORDS = 100
_QUOTED = 256


class FailFast:
    def __init__(self, plan: Plan, ledger: Ledger) -> None:
        self.plan, self.ledger = plan, ledger
        self.applies = plan.error_handling.strategy == "fail_fast"
        steps = plan.steps
        crossing = {step.number for step in steps if step.cross_row and step.feeds}
        self.depths = [len(crossing & {*step.upstream, step.number}) for step in steps]
        looked_up = {number for step in steps for feed in step.feeds if feed.side for number in feed.steps}
        self.haltable = {
            source.number
            for source in plan.sources
            if not (source.cross_row or source.number in looked_up or source.is_counted)
        }

    def halted(self, source: int) -> bool:
        """Rows that are still to be read cannot be the one to report."""
        if not self.applies or source not in self.haltable:
            return False
        return any(not (t.tolerated or self.depths[t.step]) and t.origin <= source for t in self.ledger.pending())

    def check(self, run: Run) -> None:
        def counts(topic: FailureTopic) -> bool:
            return not (topic.tolerated or topic.witnesses)

        depths = [self.depths[topic.step] for topic in self.ledger.rows if counts(topic)]
        if not (self.applies and depths):
            return
        table = self.ledger.table(lambda topic: counts(topic) and self.depths[topic.step] == min(depths))
        assert table is not None
        order = [ROLE, ORIGIN, STEP] if min(depths) else [ORIGIN, STEP]
        firsts = table.stream(run.engine).map(lambda frame: frame.sort(order, maintain_order=True).head(1))
        row = pl.concat(firsts, how="diagonal").sort(order, maintain_order=True).row(0, named=True)

        step, where = self.plan.steps[row[STEP]], run.describe(row | {"row": row[SHOWN_LINE] // MAX_STEPS})
        fault = f"{where} fails{f' in `{step.name}`' if step.feeds else ''}: {row[DETAIL]}"
        if row[FIELD] is not None and row[FIELD] not in row[DETAIL]:
            fault += f" (field `{row[FIELD]}`)"
        if row[VALUE] and row[VALUE][:40] not in row[DETAIL]:
            fault += f" (value {row[VALUE][:_QUOTED]!r})"
        remedy = "correct it, or set `error_handling: {strategy: continue}` to keep such rows as dead letters"
        if step.feeds and step.ports:
            raise Stopped(f"{fault} [{row[STAGE]}, {row[CATEGORY]}]", remedy=remedy)
        misfit = not step.feeds and row[CATEGORY] in MISFITS
        raise Fatal(fault, code="E126" if misfit else "", remedy=remedy)


def check_rates(plan: Plan, run: Run, accounts: Accounts) -> None:
    for code, fault in exceeded_rates(plan, run, accounts):
        commonest = "".join(f"\n  {reason}" for reason in accounts.reasons[:5])
        raise Stopped(f"{fault}. Most common:{commonest}", code=code, remedy="correct the input, or raise the limit")


def exceeded_rates(plan: Plan, run: Run, accounts: Accounts) -> Iterator[tuple[str, str]]:
    """The code and the fault of each."""
    handling, counts = plan.error_handling, run.engine.notes.counts
    lines, total = accounts.lines_read, accounts.dead_letters.rows

    def exceeds(limit: DeadLetterFile, letters: int, rows: int) -> bool:
        least = next((n for n in (limit.min_records, handling.dlq.min_records) if n is not None), _MIN_RECORDS)
        return limit.max_rate is not None and rows >= max(least, 1) and letters / rows >= limit.max_rate

    mistyped = sum(counts[source.number, Count.MISTYPED] for source in plan.sources)
    if (threshold := handling.type_error_threshold) is not None and mistyped and mistyped / lines > threshold:
        yield "E368", f"{mistyped} of {lines} lines do not fit their types, over `type_error_threshold` {threshold}"
    for name, limit in handling.dlq.per_source.items():
        if exceeds(limit, letters := accounts.sources[name].dead_letters, read := accounts.sources[name].lines_read):
            yield "E316", f"`{name}` has {letters} dead letters in {read} lines: `max_rate` is {limit.max_rate}"
    if exceeds(handling.dlq, total, lines):
        yield "E315", f"there are {total} dead letters in {lines} lines: `dlq.max_rate` is {handling.dlq.max_rate}"
