"""The dead letters: failures and condemned rows, each group's together, in the same order on every run."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from holdback.commit.causes import CAUSE, FLUSH, failure_id
from holdback.commit.groups import Groups
from holdback.commit.ledger import Ledger
from holdback.nodes.failures import BLAME, HOME, ROLE, SHOWN_LINE, SHOWN_ORIGIN, STAGE, STEP, WHY, Role
from holdback.nodes.origin import MAX_STEPS, NUMBER_BITS, ORIGIN, ROUTE, WEIGHT
from holdback.nodes.run import Run
from holdback.nodes.step import Step
from holdback.plan import Plan
from holdback.runtime import Rows, SortKey, Table, concat, first_rows, park, sort, without
from holdback.values import CATEGORY, DETAIL, EXTRAS, FILE, LINE, MAP, hidden

ID = hidden("id")  # as `failure_id` gives it
TRIGGER = hidden("trigger")
CORRELATED = "correlated"
_ROLE = pl.col(ROLE)


def record_columns(plan: Plan) -> list[str]:
    """Those of every row that can become a dead letter."""
    layouts = [
        layout
        for step in plan.steps
        if step.can_fail or not step.ports
        for layout in [feed.layout for feed in step.feeds] or step.ports.values()
    ]
    return list(dict.fromkeys(name for layout in layouts for name in layout.columns_with_keys()))


def gather(plan: Plan, run: Run, ledger: Ledger, groups: Groups) -> Table | None:
    """Each row has the record columns as text, what `letters` and `file` add, and CAUSE, ID and TRIGGER."""
    engine, notes = run.engine, run.engine.notes
    keys = {key.domain: key for source in plan.sources for key in source.layout.keys}
    blanks = _blanks(plan, run) | {part: blank for key in keys.values() for part, blank in key.blanks.items()}

    def conformed(table: Table) -> Rows:
        return table.stream(engine).map(partial(_conform, blanks))

    blocks = [block for step in plan.steps for block in notes.blocks.get((step.number, "condemned"), ())]
    condemned, triggers = [conformed(Table(blocks))] if blocks else [], None
    if failures := ledger.table():
        rows = groups.own_causes(conformed(failures), [(key, pl.col(HOME) == key.domain) for key in keys.values()])
        triggers = park(rows.map(lambda frame: frame.with_columns(pl.coalesce(CAUSE, failure_id(BLAME)))))
        triggers, demoted = _settle_group_checks(triggers.stream(engine), triggers)
        condemned = demoted + condemned
    parts = [triggers.stream(engine).map(_as_failures)] if triggers else []
    if condemned:
        rows = first_rows(concat(condemned), [ORIGIN])
        rows = without(rows, park(parts[0].map(lambda frame: frame[[ORIGIN]])), [ORIGIN]) if parts else rows
        parts.append(rows.map(partial(_as_correlated, _explanation(plan), plan.error_handling.max_group_buffer)))
    if not parts:
        return None
    later = ~pl.col(TRIGGER) & (_ROLE != Role.WITNESS.value)
    order = [SortKey(pl.col(CAUSE)), SortKey(later), SortKey(pl.col(ID)), SortKey(_ROLE)]
    table = park(sort(concat(parts), order))
    return table if table.height else None


def _blanks(plan: Plan, run: Run) -> dict[str, pl.Expr]:
    types: dict[str, pl.DataType | type[pl.DataType]] = {FILE: pl.UInt32, LINE: pl.UInt32, ROLE: pl.UInt8}
    types |= dict.fromkeys([*record_columns(plan), *WHY, STAGE, ROUTE, HOME], pl.String)
    types |= dict.fromkeys([ORIGIN, SHOWN_ORIGIN, SHOWN_LINE, BLAME, STEP, WEIGHT, CAUSE], pl.Int64)
    types |= {EXTRAS: MAP.dtype} if run.with_extras else {}
    return {name: pl.lit(None, dtype) for name, dtype in types.items()}


def _conform(blanks: dict[str, pl.Expr], frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(blank.alias(name) for name, blank in blanks.items() if name not in frame)[list(blanks)]


def _settle_group_checks(rows: Rows, failures: Table) -> tuple[Table, list[Rows]]:
    """Of a group's failed checks only the first is a trigger, and none if the group has another failure."""
    is_check, leads = _ROLE == Role.GROUP_CHECK.value, pl.col(CAUSE) == failure_id()
    checks = park(rows.map(lambda frame: frame.filter(is_check))).stream(rows.engine)
    if not any(checks.map(len)):
        return failures, []
    leaders = first_rows(checks.map(lambda frame: frame.filter(leads)), [ORIGIN, STEP])
    triggers = concat([rows.map(lambda frame: frame.filter(~is_check)), leaders])
    names = failures.blocks[0].load().columns
    return park(triggers.map(lambda frame: frame[names])), [checks.map(lambda frame: frame.filter(~leads))]


def _as_failures(frame: pl.DataFrame) -> pl.DataFrame:
    frame = frame.with_columns(failure_id().alias(ID), (_ROLE <= Role.GROUP_CHECK.value).alias(TRIGGER))
    return frame[sorted(frame.columns)]


def _as_correlated(explanation: pl.Expr, most: int, frame: pl.DataFrame) -> pl.DataFrame:
    first = pl.col(CAUSE) == failure_id(step=FLUSH)
    too_large = pl.lit(f"the row's group has more than {most} entries, the `max_group_buffer`")
    fields = dict.fromkeys(WHY, pl.lit(None, pl.String)) | {
        ID: failure_id(step=FLUSH),
        TRIGGER: first,
        STEP: pl.lit(FLUSH, pl.Int64),
        BLAME: pl.col(ORIGIN),
        ROLE: pl.lit(Role.TRIGGER.value, pl.UInt8),
        STAGE: pl.lit("correlation_commit"),
        CATEGORY: pl.when(first).then(pl.lit("group_size_exceeded")).otherwise(pl.lit(CORRELATED)),
        DETAIL: pl.when(pl.col(CAUSE) % MAX_STEPS == FLUSH).then(too_large).otherwise(explanation),
    }
    frame = frame.with_columns(**fields)
    return frame[sorted(frame.columns)]


def _explanation(plan: Plan) -> pl.Expr:
    origin, step = pl.col(CAUSE) // MAX_STEPS, pl.col(CAUSE) % MAX_STEPS
    maker, number = origin // (1 << NUMBER_BITS), origin % (1 << NUMBER_BITS)
    is_line = maker.is_in([source.number for source in plan.sources])
    what = pl.when(is_line).then(pl.format("row {}", number)).otherwise(pl.lit("a total"))
    return pl.format(
        "held back with its group: {} of `{}` failed in `{}`",
        what,
        name_of(maker, plan.steps),
        name_of(step, plan.steps),
    )


def name_of(number: pl.Expr, steps: Sequence[Step]) -> pl.Expr:
    return number.replace_strict({step.number: str(step.name) for step in steps}, default=None, return_dtype=pl.String)
