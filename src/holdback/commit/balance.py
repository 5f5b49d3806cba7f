"""Each node's counts, from the notes of its last run. They must balance."""

from collections import Counter, defaultdict

from holdback.commit.accounts import NodeAccount
from holdback.commit.ledger import Ledger
from holdback.errors import REPORT_IT, Fatal
from holdback.nodes.counts import Count
from holdback.nodes.step import Step
from holdback.plan import Plan
from holdback.runtime.notes import Topic


def node_accounts(plan: Plan, counts: Counter[Topic], ledger: Ledger) -> dict[str, NodeAccount]:
    own: defaultdict[object, Counter[Topic]] = defaultdict(Counter)
    for topic, rows in counts.items():
        own[topic[0]][topic[1:]] = rows
    accounts = [_account(step, own[step.number]) for step in plan.steps]
    for step, account in zip(plan.steps, accounts, strict=True):
        for port in step.ports:
            readers = plan.regions.readers[step.number, port]
            given = {counts[reader, Count.IN, feed] for reader, feed in readers}
            account.ports[port] = max(given, default=counts[step.number, Count.UNREAD, port])
            account.rows_out += sum(given)  # readers that disagree upset the balance
        if account.imbalance:
            fault = f"the rows of `{step.name}` do not add up, so nothing was published: {account}"
            raise Fatal(fault, remedy=REPORT_IT)

    accepted: Counter[tuple[int, int]] = Counter()
    for topic, rows in ledger.rows.items():
        accepted[topic.step, topic.origin] += 0 if topic.witnesses else rows
    for (number, origin), rows in accepted.items():
        if (earlier := rows - counts[number, Count.FAILED, origin]) > 0:
            accounts[number].failed += earlier
            _bring_back(plan, accounts, plan.steps[number], origin, earlier)
    return {step.name: account for step, account in zip(plan.steps, accounts, strict=True)}


def _account(step: Step, counts: Counter[Topic]) -> NodeAccount:
    """All but the rows that left by its ports, which their readers count."""

    def total(count: Count) -> int:
        return sum(rows for topic, rows in counts.items() if topic[:1] == (count,))

    dropped = Counter({str(topic[1]): rows for topic, rows in counts.items() if topic[:1] == (Count.DROPPED,)})
    dropped += Counter({"retracted": total(Count.RETRACTED), "unread port": total(Count.UNREAD)})
    return NodeAccount(
        type=step.kind,
        rows_in=total(Count.IN),
        created=total(Count.CREATED),
        failed=total(Count.FAILED),
        dropped=dict(dropped),
        folded=total(Count.FOLDED),
        written=total(Count.WRITTEN),
        condemned=total(Count.CONDEMNED),
    )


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
