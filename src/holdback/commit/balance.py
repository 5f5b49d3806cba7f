"""Each node's counts, from the notes of its last run. They must balance."""

from collections import Counter, defaultdict

from holdback.commit.accounts import NodeAccount
from holdback.commit.ledger import Ledger
from holdback.errors import REPORT_IT, Fatal
from holdback.nodes.step import Step
from holdback.plan import Plan
from holdback.runtime.notes import Topic

_PLAIN = {
    "in": "rows_in",
    "created": "created",
    "failed": "failed",
    "folded": "folded",
    "written": "written",
    "condemned": "condemned",
}


def node_accounts(plan: Plan, counts: Counter[Topic], ledger: Ledger) -> dict[str, NodeAccount]:
    accounts = [NodeAccount(type=step.kind) for step in plan.steps]
    dropped: defaultdict[object, Counter[str]] = defaultdict(Counter)
    for (number, what, *detail), rows in counts.items():
        if isinstance(number, int) and isinstance(what, str) and what in _PLAIN:
            setattr(accounts[number], _PLAIN[what], getattr(accounts[number], _PLAIN[what]) + rows)
        elif cause := {"retracted": "retracted", "unread": "unread port", "dropped": detail and detail[0]}.get(
            str(what)
        ):
            dropped[number][str(cause)] += rows
    for step, account in zip(plan.steps, accounts, strict=True):
        account.dropped = dict(+dropped[step.number])
        for port in step.ports:
            readers = plan.regions.readers[step.number, port]
            given = {counts[reader, "in", feed] for reader, feed in readers} or {counts[step.number, "unread", port]}
            account.ports[port] = max(given)
            account.rows_out += sum(given) if readers else 0
        if account.imbalance:
            fault = f"the rows of `{step.name}` do not add up, so nothing was published: {account}"
            raise Fatal(fault, remedy=REPORT_IT)

    accepted: Counter[tuple[int, int]] = Counter()
    for topic, rows in ledger.rows.items():
        accepted[topic.step, topic.origin] += 0 if topic.witnesses else rows
    for (number, origin), rows in accepted.items():
        if (earlier := rows - counts[number, "failed", origin]) > 0:
            accounts[number].failed += earlier
            _bring_back(plan, accounts, plan.steps[number], origin, earlier)
    return {step.name: account for step, account in zip(plan.steps, accounts, strict=True)}


def _bring_back(plan: Plan, accounts: list[NodeAccount], step: Step, origin: int, rows: int) -> None:
    """Rows that failed in an earlier pass did come this way, though the last pass retracted them before they could."""
    while True:
        account = accounts[step.number]
        stopped_here = min(rows, account.dropped.get("retracted", 0))
        account.dropped = dict(Counter(account.dropped) - Counter(retracted=stopped_here))
        rows -= stopped_here
        feed = next((feed for feed in step.feeds if not feed.side and origin in feed.layout.origins), None)
        if feed is None:
            account.created += rows
            return
        account.rows_in += rows
        if not rows or len(plan.regions.readers[feed.step.number, feed.port]) > 1:
            return
        step = feed.step
        accounts[step.number].rows_out += rows
        accounts[step.number].ports[feed.port] += rows
