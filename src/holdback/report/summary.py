"""A finished run in one screen of plain text."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from holdback.commit.accounts import Accounts, OutputAccount, Reason
from holdback.commit.execution import Execution
from holdback.formats.input.files import shown
from holdback.wording import cut, grouped, harmless, some

MOST_LISTED = 6
MOST_REASONS = 3
_LONGEST = 400  # room for a place, a rejected value and the advice that follows it
_MARGIN = 10


class Line(NamedTuple):
    text: str
    tone: Literal["plain", "heading", "quiet", "warning", "command"] = "plain"


class Invocation(NamedTuple):
    """How the run was asked for, so that the summary can end in the command to type next."""

    arguments: str  # quoted for a shell
    fixes: str | None
    report: str | None


def summary(execution: Execution, invocation: Invocation | None = None) -> Iterator[Line]:
    accounts, redact = execution.accounts, execution.plan.document.redact
    rows = f"{accounts.lines_read} total, {accounts.distinct_rows_written} ok, {accounts.rows_written} written"
    yield Line(f"Pipeline complete: {rows}, {accounts.dead_letters.rows} dlq", "heading")
    if accounts.null_sort_keys:
        yield Line(f"{accounts.null_sort_keys} record(s) excluded by null_order: drop")
    for paragraph in _paragraphs(execution, invocation):
        if any(paragraph.values()):
            yield Line("")
        for title, lines in paragraph.items():
            for index, (text, tone) in enumerate(lines):
                text = harmless(redact(text)).replace("\n", "\\n")
                margin = ("" if index else title).ljust(_MARGIN)
                yield Line(margin + (text if tone == "command" else cut(text, _LONGEST)), tone)


def _paragraphs(execution: Execution, invocation: Invocation | None) -> Iterator[dict[str, list[Line]]]:
    """Each has its lines by their title in the margin."""
    accounts, letters = execution.accounts, execution.accounts.dead_letters
    fixed = [Line(f"{some(accounts.fixes_applied, 'fix', 'fixes')} applied")] if accounts.fixes_applied else []
    outputs = [[Line(f"{name}: {some(one.rows, 'row')}{_where(one)}")] for name, one in accounts.outputs.items()]
    yield {
        "Read": _listed([list(_source(name, accounts)) for name in accounts.sources], "Source") + fixed,
        "Written" if execution.published else "Made": _listed(outputs, "output"),
        "Held back": [Line(some(letters.rows, "dead letter") + _where(letters))] if letters.rows else [],
    }
    yield {"Why": _listed([_reason(reason) for reason in accounts.reasons], "reason", MOST_REASONS)}
    yield {"Note": _listed([[Line(remark, "warning")] for remark in accounts.remarks], "note", MOST_REASONS + 1)}
    if invocation:
        commands = [Line(command, "command") for command in _commands(execution, invocation)]
        yield {"Report": [Line(invocation.report)] if invocation.report else [], "Next": commands}


def _listed(entries: Sequence[list[Line]], noun: str, most: int = MOST_LISTED) -> list[Line]:
    rest = len(entries) - most
    more = [Line(f"and {some(rest, f'more {noun}')}, which --report lists", "quiet")] if rest > 0 else []
    return [line for entry in entries[:most] for line in entry] + more


def _source(name: str, accounts: Accounts) -> Iterator[Line]:
    source = accounts.sources[name]
    groups = f" in {some(source.groups_held_back, 'group')}" if source.groups_held_back else ""
    yield Line(f"{name}: {some(source.lines_read, 'line')} read, {source.lines_held_back:,} held back{groups}")
    for column, total in source.control_totals.items():
        read, held, rest = map(grouped, (total.read, total.held_back, total.rest))
        unreadable = f"; {total.unreadable:,} unreadable" if total.unreadable else ""
        yield Line(f"  {column}: {read} = {held} held back + {rest} the rest{unreadable}")


def _where(output: OutputAccount) -> str:
    others = f" and {some(len(output.files) - 1, 'other file')}" if len(output.files) > 1 else ""
    return f" in {shown(output.files[0])}{others}" if output.files else ""


def _reason(reason: Reason) -> list[Line]:
    column = f", column {reason.column}" if reason.column else ""
    place = f"{reason.file} line {reason.line}" if reason.file else f"the total from row {reason.row}"
    return [Line(f"{reason.count:,} failed in {reason.node}{column}"), Line(f"  {place}: {reason.detail}", "quiet")]


def _commands(execution: Execution, invocation: Invocation) -> Iterator[str]:
    accounts, (arguments, fixes, report) = execution.accounts, invocation
    fixes = fixes and shlex.quote(fixes)
    with_fixes = f"{arguments} --fixes {fixes}" if fixes else arguments
    lines_first = sorted((reason for reason in accounts.reasons if reason.row), key=lambda reason: not reason.file)
    if not execution.published:
        yield f"holdback run {with_fixes}"
    elif example := next(iter(lines_first), None):
        yield f"holdback why {with_fixes} --row {shlex.quote(f'{example.source}:{example.row}')}"
        if example.file:
            yield f"holdback fix {arguments}" + (f" --output {fixes}" if fixes else "")
    elif accounts.dead_letters.rows and not report:
        yield f"holdback run {with_fixes} --report report.html"
