"""What the accounts say of held rows: whose they are, why they are held, and which totals still count their groups."""

from collections import Counter

import polars as pl

from holdback.commit.accounts import Accounts, Reason
from holdback.commit.control_totals import control_totals
from holdback.commit.dead_letters import ID, TRIGGER
from holdback.commit.groups import Groups
from holdback.commit.held_lines import count_held_lines
from holdback.nodes.counts import Count
from holdback.nodes.failures import ROLE, SHOWN_LINE, SHOWN_ORIGIN, STEP, Role
from holdback.nodes.layout import KEY_PREFIX
from holdback.nodes.origin import MAX_STEPS, ORIGIN, WEIGHT, step_of
from holdback.nodes.run import Run
from holdback.nodes.source import Source
from holdback.plan import Plan
from holdback.runtime import Notes, Rows, Table, first_rows, fold, park, taken
from holdback.values import CATEGORY, DETAIL, FIELD, FILE, LINE, VALUE, hidden
from holdback.wording import some

MAX_REASONS = 100
_COUNT = hidden("count")
_QUOTED = 300
_LETTERS, _REASONS = ("letters",), ("reasons",)
_KIND, _EXAMPLE = [STEP, FIELD, CATEGORY], [ID, DETAIL, VALUE, FILE, LINE, SHOWN_LINE]


def note_letters(frame: pl.DataFrame, notes: Notes) -> None:
    """Keeps the little of each dead letter that `tally` needs."""
    triggers = frame.filter(TRIGGER).select(*_KIND, *_EXAMPLE)
    firsts = (
        triggers.with_row_index()
        .group_by(_KIND, maintain_order=True)
        .agg(pl.col("index").min_by(ID), pl.len().cast(pl.Int64).alias(_COUNT))
    )
    notes.put(_REASONS, triggers[firsts["index"]].with_columns(firsts[_COUNT]))
    notes.put(_LETTERS, frame.select(ORIGIN, SHOWN_ORIGIN, ROLE, TRIGGER, WEIGHT, pl.col(f"^{KEY_PREFIX}.*$")))


def tally(accounts: Accounts, plan: Plan, run: Run) -> None:
    held = None
    if examples := taken(run.engine, _REASONS):
        accounts.reasons = _reasons(examples, plan, run)
    if letters := taken(run.engine, _LETTERS):
        rows = letters.stream(run.engine)
        accounts.dead_letters.rows = letters.height
        held = park(first_rows(rows.map(_own_origins), [ORIGIN]))
        letter_counts, origin_counts = _by_maker(rows, SHOWN_ORIGIN), _by_maker(held.stream(run.engine), ORIGIN)
        for source in plan.sources:
            account = accounts.sources[source.name]
            account.dead_letters, account.lines_held_back = letter_counts[source.number], origin_counts[source.number]
            account.groups_held_back = _groups(rows, source) if account.lines_held_back and source.layout.keys else 0
        for number, lines in _by_maker(held.stream(run.engine), ORIGIN, pl.sum(WEIGHT)).items():
            if lines:
                accounts.nodes[plan.steps[number].name].lines_in_failed_totals = lines
    for source in plan.sources:
        accounts.sources[source.name].control_totals = control_totals(source, run, held)


def remarks(plan: Plan, run: Run, groups: Groups, accounts: Accounts) -> list[str]:
    notes, found = run.engine.notes, []
    if groups.loners:
        lines = some(groups.loners.height, "line")
        found.append(f"{lines} failed with an empty or unreadable key, so a group may have been delivered in part")
    for producer in plan.regions.producers:
        if held := count_held_lines(producer, groups, run.engine):
            lines = some(held, "line")
            found.append(f"`{producer.name}` includes {lines} of held orders; `retract: group` leaves them out")
    lost = {name: node.lines_in_failed_totals for name, node in accounts.nodes.items() if node.lines_in_failed_totals}
    found += [f"the failed totals of `{name}` stand for {some(count, 'line')}" for name, count in lost.items()]
    remarked = {topic: rows for topic, rows in notes.counts.items() if topic[1:2] == (Count.REMARKED,)}
    found += [str(sentence).replace("{}", str(rows)) for (_, _, sentence), rows in remarked.items()]
    for step, port in plan.unread_ports():
        if rows := notes.counts[step.number, Count.UNREAD, port]:
            found.append(f"nothing reads `{step.port_name(port)}`, so {some(rows, 'row')} went nowhere")
    return found


def _own_origins(frame: pl.DataFrame) -> pl.DataFrame:
    """Only a total that failed keeps its weight: the lines of a condemned one are held as lines are."""
    return frame.filter(pl.col(ROLE) != Role.WITNESS.value).select(ORIGIN, pl.when(TRIGGER).then(WEIGHT))


def _by_maker(rows: Rows, origin: str, measure: pl.Expr | None = None) -> Counter[int]:
    counts: Counter[int] = Counter()
    for batch in rows.map(
        lambda frame: frame.group_by(step_of(origin)).agg(pl.len() if measure is None else measure).rows()
    ):
        counts.update(dict(batch))
    return counts


def _groups(rows: Rows, source: Source) -> int:
    (key,) = source.layout.keys
    own = (step_of() == source.number) & (pl.col(ROLE) != Role.WITNESS.value)
    identity = [*map(pl.col, key.parts), pl.when(~key.present).then(ORIGIN)]
    return sum(first_rows(rows.filter(own).select(identity), [*key.parts, ORIGIN]).map(len))


def _reasons(examples: Table, plan: Plan, run: Run) -> list[Reason]:
    kinds = fold(examples.stream(run.engine), _KIND, lambda _: [pl.sum(_COUNT)], first_by=ID)
    commonest = pl.concat(kinds).sort(-pl.col(_COUNT), ID).head(MAX_REASONS)
    return [
        Reason(
            node=plan.steps[row[STEP]].name if row[STEP] < len(plan.steps) else "max_group_buffer",
            column=row[FIELD],
            category=row[CATEGORY],
            count=row[_COUNT],
            detail=(row[DETAIL] or "")[:_QUOTED],
            value=row[VALUE] and row[VALUE][:_QUOTED],
            file=None if row[FILE] is None else run.files[row[FILE]].file.path,
            line=row[LINE],
            source=plan.steps[row[SHOWN_LINE] % MAX_STEPS].name,
            row=row[SHOWN_LINE] // MAX_STEPS,
        )
        for row in commonest.iter_rows(named=True)
    ]
