"""Runs a scenario on the engine, and holds what comes out against the model."""

from collections import Counter
from functools import partial

import holdback
from tests.model.model import Model
from tests.model.nodes import Aggregate, Combine, Source
from tests.model.rows import COLUMNS, Origin
from tests.model.scenario import Scenario

MARKS = [f"_cxl_dlq_{name}" for name in ("source_name", "source_row", "stage", "error_category", "trigger")]


def letter(row, stage, category, is_trigger=False):
    """A correlated row may be that of any Sink, and a Source's trigger is text, so those show no value."""
    source = "<merged>" if row.origin.is_total else row.origin.node
    value = None if stage in ("source", "correlation_commit") else row.v
    return source, row.number, stage, category, is_trigger, None if value is None else str(value)


def expected_letters(outcome):
    letters = [letter(row, "correlation_commit", "correlated") for row in outcome.correlated]
    for failure in outcome.failures:
        letters.append(letter(failure.row, failure.stage, failure.category, failure.is_trigger))
        if failure.build_row:
            letters.append(letter(failure.build_row, failure.stage, failure.category))
    return sorted(letters, key=str)


def actual_letters(result):
    frame = result.dead_letters.collect()
    return [
        (*marks, None if value is None or marks[2] in ("source", "correlation_commit") else str(value))
        for *marks, value in frame.select(*MARKS, "v").rows()
    ]


def actual_rows(result):
    return {name: frame.select(COLUMNS[:4]).collect().rows() for name, frame in result.outputs.items()}


def run(scenario, folder, engine="local"):
    return holdback.run(scenario.write(folder), write=False, engine=engine)


def check_seed(seed, folder, engine="local"):
    """Returns the dead letters, in their order."""
    scenario = Scenario(seed)
    model = Model(scenario.nodes, scenario.policy)
    outcome, result = model.outcome(), run(scenario, folder, engine)
    written, letters = actual_rows(result), actual_letters(result)

    assert written == {name: [row.values for row in rows] for name, rows in outcome.written.items()}
    assert sorted(letters, key=str) == expected_letters(outcome)
    check_accounts(result.accounts, scenario, outcome)
    check_no_group_is_delivered_in_part(model, written, letters)
    check_totals_equal_a_fresh_run(scenario, outcome, written, partial(run, folder=folder, engine=engine))
    return letters


def check_accounts(accounts, scenario, outcome):
    nodes = {name.rpartition(".")[2]: account for name, account in accounts.nodes.items()}
    assert not any(account.imbalance for account in nodes.values())
    assert {name: account.failed for name, account in nodes.items() if account.failed} == Counter(
        failure.node.name for failure in outcome.failures
    )
    assert {name: nodes[name].written for name in outcome.written} == {
        name: len(rows) for name, rows in outcome.written.items()
    }
    held = {row.origin for row in [*outcome.correlated, *(failure.row for failure in outcome.failures)]}
    assert {name: (one.lines_read, one.lines_held_back) for name, one in accounts.sources.items()} == {
        source.name: (len(source.lines), sum(origin.node == source.name for origin in held))
        for source in scenario.sources
    }


def check_no_group_is_delivered_in_part(model, written, letters):
    """From the files and the engine's results alone: no line is written beside a trigger of its group."""
    groups, ids = {}, {}
    for source in [node for node in model.nodes if isinstance(node, Source) and node.key]:
        for number, cells in enumerate(source.lines, 1):
            value = tuple(dict(zip(COLUMNS, cells, strict=False)).get(field, "") for field in source.key)
            groups[cells[0]] = (source.group or source.name, value) if any(value) else cells[0]
            ids[source.name, number] = cells[0]
    dirty = {groups[ids[letter[:2]]] for letter in letters if letter[4] and letter[:2] in ids}
    for sink in [node for node in model.nodes if node.name in written and model.policy_at(node) != "all"]:
        if not any(isinstance(node, Aggregate) for node in sink.drivers):
            assert not dirty & {groups.get(row[0]) for row in written[sink.name]}


def check_totals_equal_a_fresh_run(scenario, outcome, written, run):
    failed = {failure.row.origin for failure in outcome.failures}
    sinks = [node.name for node in scenario.nodes if node.name in written and forgets_failed_lines(node.inputs[0][0])]
    if not (sinks and failed) or any(origin.is_total for origin in failed):
        return
    for source in scenario.sources:
        source.lines = [cells for n, cells in enumerate(source.lines, 1) if Origin(source.name, n) not in failed]
    fresh = run(scenario)
    if fresh.exit_code == 0:  # a window that the loop does not re-evaluate may now fail other lines
        rows = actual_rows(fresh)
        assert [Counter(written[name]) for name in sinks] == [Counter(rows[name]) for name in sinks]


def forgets_failed_lines(node):
    """A failed line stays on a build side, and `retract: group` takes out more than the failed lines."""
    above = {node, *node.upstream}
    return (
        isinstance(node, Aggregate)
        and node.is_relaxed
        and all(isinstance(one.inputs[1][0], Aggregate) for one in above if isinstance(one, Combine))
        and not any(one.retracts_groups for one in above if isinstance(one, Aggregate))
    )


def check_fail_fast(seed, folder, engine="local"):
    """Returns what stopped the run, if anything did."""
    scenario = Scenario(seed)
    failures = Model(scenario.nodes, scenario.policy).outcome().failures
    failures = [failure for failure in failures if failure.category != "late_record"]
    try:
        holdback.run(scenario.write(folder, "fail_fast"), write=False, engine=engine)
    except (holdback.Stopped, holdback.Fatal) as error:
        assert failures and " fails" in error.message
        early = [one.row for one in failures if not any(node.is_cross_row for node in {one.node, *one.node.upstream})]
        if early:
            source, number, _ = min(row.origin for row in early)
            assert error.message.startswith(f"row {number} of `{source}`")
        return error.message
    assert not failures
    return None
