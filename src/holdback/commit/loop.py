"""The retraction loop: failed rows are taken out of the totals, until nothing new fails."""

from collections.abc import Callable

from holdback.commit.evaluator import Evaluator
from holdback.commit.retraction import Retraction
from holdback.errors import Stopped


def settle(evaluator: Evaluator, check: Callable[[], None]) -> Retraction:
    """`check` is called whenever failures have been accepted, and raises if the run may not go on."""
    plan, regions, phase = evaluator.plan, evaluator.regions, evaluator.observer.phase
    members = [step for step in plan.steps if step.number in regions.members]
    outside = [step for step in plan.steps if step not in members]
    counters, passes = Retraction(), 0

    phase("forward", passes)
    evaluator.evaluate(outside)
    counters.count_forward(evaluator)

    phase("detect", passes)
    failing = _accept(evaluator, totals_too=not regions.producers)  # a member may yet fail a line behind a total
    check()

    while evaluator.is_stale or (regions.producers and not passes):
        passes += 1
        phase("recompute", passes)
        evaluator.evaluate(outside)

        phase("dispatch", passes)
        evaluator.evaluate(members)
        counters.count_pass(evaluator, recomputed=bool(failing))

        phase("re-detect", passes)
        failing = _accept(evaluator, totals_too=True)
        check()
        if failing and passes >= plan.error_handling.max_iterations:
            raise _endless(passes, failing)

        phase("expand" if evaluator.is_stale else "stop", passes)

    counters.count_failed_totals(evaluator)
    return counters


def _accept(evaluator: Evaluator, totals_too: bool) -> list[str]:
    """Accepts failures rank by rank, until one takes a row out of a step that the later ranks rest on.

    Gives the steps that have new failures.
    """
    ledger, regions = evaluator.ledger, evaluator.regions
    before = ledger.rows.copy()
    ledger.accept(filter(regions.is_final, ledger.pending()))
    ranks = {topic: regions.rank(topic) for topic in ledger.pending()}
    for rank in sorted(set(ranks.values())):
        if evaluator.is_stale or (rank.of_total and not totals_too):
            break
        ledger.accept(topic for topic in ranks if ranks[topic] == rank)
    return [evaluator.plan.steps[number].name for number in sorted({topic.step for topic in ledger.rows - before})]


def _endless(passes: int, failing: list[str]) -> Stopped:
    names = ", ".join(f"`{name}`" for name in failing)
    fault = f"after {passes} passes of the retraction loop (`max_iterations`), rows still fail in {names}"
    return Stopped(fault, code="E390", remedy="check the rules there, or raise `error_handling.max_iterations`")
