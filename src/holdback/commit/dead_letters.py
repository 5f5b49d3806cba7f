"""The dead letters: failures and condemned rows, each group's together, in the same order on every run."""

from collections.abc import Callable, Sequence
from functools import partial

import polars as pl

from holdback.commit.causes import CAUSE, FLUSH, failure_id
from holdback.commit.groups import Groups
from holdback.commit.ledger import Ledger
from holdback.commit.observer import Observer
from holdback.nodes.counts import Count
from holdback.nodes.failures import BLAME, HOME, ROLE, SHOWN_LINE, SHOWN_ORIGIN, STAGE, STEP, WHY, Role
from holdback.nodes.layout import completed
from holdback.nodes.origin import MAX_STEPS, NUMBER_BITS, ORIGIN, ROUTE, WEIGHT
from holdback.nodes.run import Run
from holdback.nodes.step import Step
from holdback.plan import Plan
from holdback.runtime import (
    Engine,
    Notes,
    Rows,
    SortKey,
    Table,
    align,
    concat,
    fold,
    lookup,
    park,
    settled,
    sorted_table,
    taken,
)
from holdback.values import CATEGORY, DETAIL, EXTRAS, FILE, LINE, MAP, hidden

ID = hidden("id")  # as `failure_id` gives it
TRIGGER = hidden("trigger")
CORRELATED = "correlated"
_STANDING, _FIRST = hidden("standing"), hidden("first letter")
_SAMPLED_BLOCKS = 12
_ROLE, _CONDEMNED = pl.col(ROLE), pl.col(STEP) == FLUSH


def record_columns(plan: Plan) -> list[str]:
    """Those of every row that can become a dead letter."""
    layouts = [
        layout
        for step in plan.steps
        if step.can_fail or not step.ports
        for layout in [feed.layout for feed in step.feeds] or step.ports.values()
    ]
    return list(dict.fromkeys(name for layout in layouts for name in layout.columns_with_keys()))


def gather(
    plan: Plan,
    run: Run,
    ledger: Ledger,
    groups: Groups,
    observer: Observer,
    note: Callable[[pl.DataFrame, Notes], None],
) -> Table | None:
    """Each row has the record columns as text, what `as_letters` and `note_failures` add, and CAUSE, ID and TRIGGER.

    `note` sees every one, in no order. The rows are wide and may be many, so they pass through memory only twice.
    """
    engine, keys = run.engine, {key.domain: key for source in plan.sources for key in source.layout.keys}
    no_keys = {part: blank for key in keys.values() for part, blank in key.blanks.items()}
    parts = []
    if failures := ledger.table():
        rows = failures.stream(engine).map(partial(completed, no_keys))
        parts.append(
            groups.own_causes(rows, [(key, pl.col(HOME) == key.domain) for key in keys.values()]).map(_as_failures)
        )
    blocks = []
    for step in plan.steps:
        if condemned := taken(engine, (step.number, Count.CONDEMNED)):
            observer.condemned(step, condemned)
            blocks += condemned.blocks
    if blocks:
        parts.append(Table(blocks).stream(engine).map(_as_condemned))
    if not parts:
        return None
    rows = _once_each(concat(parts)) if plan.regions.copied else concat(parts)
    finish = partial(_finished, _blanks(plan, run) | no_keys, _condemnation(plan))

    def with_note(frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
        note(finish(frame, pl.col(TRIGGER)), notes)
        return frame

    later = ~pl.col(TRIGGER) & (_ROLE != Role.WITNESS.value)
    order = [SortKey(pl.col(CAUSE)), SortKey(later), SortKey(pl.col(ID)), SortKey(_ROLE)]
    typical = _typical_causes(failures, engine) if failures else None
    return sorted_table(rows.noting(with_note), order, typical).view(finish)


def _typical_causes(failures: Table, engine: Engine) -> Rows:
    """From all along the file. Those of the first letters are all from its start."""
    spread = Table(failures.blocks[:: len(failures.blocks) // _SAMPLED_BLOCKS + 1])
    return spread.stream(engine).select(failure_id(BLAME).alias(CAUSE))


def _blanks(plan: Plan, run: Run) -> dict[str, pl.Expr]:
    types: dict[str, pl.DataType | type[pl.DataType]] = {FILE: pl.UInt32, LINE: pl.UInt32, ROLE: pl.UInt8}
    types |= dict.fromkeys([*record_columns(plan), *WHY, STAGE, ROUTE, HOME], pl.String)
    types |= dict.fromkeys([ORIGIN, SHOWN_ORIGIN, SHOWN_LINE, BLAME, STEP, WEIGHT, CAUSE], pl.Int64)
    types |= {EXTRAS: MAP.dtype} if run.with_extras else {}
    return {name: pl.lit(None, dtype) for name, dtype in types.items()}


def _as_failures(frame: pl.DataFrame) -> pl.DataFrame:
    """Of a group's failed checks only the first is a trigger, and none if the group has another failure."""
    cause = pl.coalesce(CAUSE, failure_id(BLAME))
    demoted = (_ROLE == Role.GROUP_CHECK.value) & (cause != failure_id())
    frame = frame.with_columns(cause, pl.when(demoted).then(FLUSH).otherwise(STEP).alias(STEP))
    return frame.with_columns(failure_id().alias(ID), ((_ROLE <= Role.GROUP_CHECK.value) & ~_CONDEMNED).alias(TRIGGER))


def _as_condemned(frame: pl.DataFrame) -> pl.DataFrame:
    """Only the first row of an oversize group is its own cause."""
    own = failure_id(step=FLUSH)
    constants = {STEP: pl.lit(FLUSH, pl.Int64), ROLE: pl.lit(Role.TRIGGER.value, pl.UInt8)}
    return frame.with_columns(own.alias(ID), (pl.col(CAUSE) == own).alias(TRIGGER), **constants)


def _once_each(rows: Rows) -> Rows:
    """A condemned origin is one dead letter however many rows it has, and none if it has failed."""

    def kept(numbered: Rows, position: str) -> Rows:
        standing = pl.when(_CONDEMNED).then(2).otherwise((_ROLE == Role.GROUP_CHECK.value).cast(pl.Int64))
        claims = settled(numbered.select(position, ORIGIN, standing.alias(_STANDING)))
        rank = (pl.col(_STANDING) * (1 << 56) + pl.col(position)).alias(_FIRST)
        firsts = fold(claims.select(ORIGIN, rank), [ORIGIN], lambda _: [pl.min(_FIRST)])
        stays = ((pl.col(_STANDING) == 0) | (rank == pl.col(_FIRST))).alias(_FIRST)
        return lookup(claims, park(firsts), [ORIGIN]).select(position, stays)

    return align(rows, kept).filter(_FIRST).drop(_FIRST)


def _finished(
    blanks: dict[str, pl.Expr], condemnation: dict[str, pl.Expr], frame: pl.DataFrame, among: pl.Expr | bool = True
) -> pl.DataFrame:
    frame = completed(blanks, frame)[[*blanks, ID, TRIGGER]]
    if not frame.select((_CONDEMNED & among).any()).item():
        return frame
    return frame.with_columns(
        pl.when(_CONDEMNED).then(new).otherwise(name).alias(name) for name, new in condemnation.items()
    )


def _condemnation(plan: Plan) -> dict[str, pl.Expr]:
    """What the letter of a row says that has not failed itself."""
    too_large = f"the row's group has more than {plan.error_handling.max_group_buffer} entries, the `max_group_buffer`"
    return dict.fromkeys(WHY, pl.lit(None, pl.String)) | {
        BLAME: pl.col(ORIGIN),
        STAGE: pl.lit("correlation_commit"),
        CATEGORY: pl.when(TRIGGER).then(pl.lit("group_size_exceeded")).otherwise(pl.lit(CORRELATED)),
        DETAIL: pl.when(pl.col(CAUSE) % MAX_STEPS == FLUSH).then(pl.lit(too_large)).otherwise(_explanation(plan)),
    }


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
