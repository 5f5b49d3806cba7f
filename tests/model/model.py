"""Groups and retraction in plain Python: every pass evaluates the whole pipeline afresh, a row at a time."""

from itertools import compress
from operator import not_
from typing import NamedTuple

from tests.model.nodes import Aggregate, Combine, Sink
from tests.model.rows import Failure


class Outcome(NamedTuple):
    written: dict  # rows by Sink name
    failures: list
    correlated: list  # one row for each condemned origin


class Model:
    def __init__(self, nodes, policy):
        self.nodes, self.policy = nodes, policy
        self.relaxed = {node for node in nodes if isinstance(node, Aggregate) and node.is_relaxed}
        self.members = {node for node in nodes if node.upstream & self.relaxed}
        folds = self.relaxed | {node for one in self.relaxed for node in one.upstream if isinstance(node, Aggregate)}
        self.re_evaluated = folds | {node for fold in folds for node in fold.drivers if node.is_cross_row}
        self.looped = self.onward_from(self.re_evaluated)
        # A strict total of empty keys leaves out failed lines too, so what follows it can change from pass to pass.
        strict = {node for node in nodes if isinstance(node, Aggregate) and node.key_scopes}
        self.changing = self.onward_from(self.re_evaluated | strict)

    def onward_from(self, starts):
        return {node for node in self.nodes if ({node} | node.upstream) & starts}

    def outcome(self):
        indexes = {}
        forward = Pass(self, [], indexes).run([node for node in self.nodes if node not in self.members])
        accepted = [one for one in forward.failures if one.node not in self.changing or self.rank(one) == (False, 0)]
        while True:
            pass_ = Pass(self, accepted, indexes).run(self.nodes)
            known = {(failure.node, failure.row.origin) for failure in accepted}
            found = [failure for failure in pass_.failures if (failure.node, failure.row.origin) not in known]
            if not found:
                return self.flush(pass_)
            lowest = min(map(self.rank, found))
            accepted = accepted + [failure for failure in found if self.rank(failure) == lowest]

    def rank(self, failure):
        """A step counts among those that its own failures rest on, except that an Aggregate fails rows one by one."""
        steps = failure.node.upstream | (set() if isinstance(failure.node, Aggregate) else {failure.node})
        return failure.row.origin.is_total, sum(step.is_cross_row for step in steps & self.changing)

    def policy_at(self, node):
        """Its own, else that of the nearest Combine upstream, else the pipeline's."""
        level = [node]
        while level:
            if policies := [node.policy for node in level if isinstance(node, Combine | Sink) and node.policy]:
                return policies[0]
            level = [above for node in level if not isinstance(node, Combine) for above, _ in node.inputs]
        return self.policy

    def flush(self, last):
        written, condemned = {}, list(last.left_out)
        for sink in self.nodes:
            if isinstance(sink, Sink):
                written[sink.name], held = judged(last.rows[sink, None], last.accepted, self.policy_at(sink))
                condemned += held
        failed = {failure.row.origin for failure in last.accepted}
        correlated = {row.origin: row for row in condemned if row.origin not in failed}
        return Outcome(written, last.accepted, list(correlated.values()))


class Pass:
    def __init__(self, model, accepted, indexes):
        self.model, self.accepted, self.indexes = model, accepted, indexes
        self.retracted = {failure.row.origin for failure in accepted}
        self.rows, self.failures, self.left_out = {}, [], []

    def run(self, nodes):
        for node in nodes:
            output = node.run(self, *(self.input(node, place) for place in range(len(node.inputs))))
            if isinstance(node, Aggregate) and node in self.model.looped:
                output = self.survivors(output)
            for port, rows in output.items() if isinstance(output, dict) else [(None, output)]:
                self.rows[node, port] = rows
        return self

    def input(self, node, place):
        rows = self.rows[node.inputs[place]]
        return self.survivors(rows) if node in self.model.looped and place < len(node.driving_inputs) else rows

    def survivors(self, rows):
        return [row for row in rows if row.origin not in self.retracted]

    def fail(self, node, row, stage=None, **details):
        self.failures.append(Failure(row, stage or node.stage, node=node, **details))

    def sift(self, node, rows, fails, **details):
        for row in rows:
            if fails(row.v):
                self.fail(node, row, **details)
        return [row for row in rows if not fails(row.v)]

    def without_condemned(self, node, rows):
        kept, condemned = judged(rows, self.accepted, self.model.policy_at(node))
        self.left_out += condemned
        return kept

    def in_index_order(self, node, totals):
        index = self.indexes.setdefault(node, {})
        for total in totals:
            index.setdefault(total.origin, len(index))
        return sorted(totals, key=lambda total: index[total.origin])


def judged(rows, failures, policy):
    """The rows that a Sink writes, and those that it condemns."""

    def verdicts(row):
        """For each failure that condemns the row, whether it matches the first key."""
        for failure in failures:
            pairs = [(own, other) for own in row.keys for other in failure.row.keys if own.scopes & other.scopes]
            matched = [own for own, other in pairs if own.value == other.value]
            on_first = bool(matched) and matched[0] == row.keys[0]
            if {"any": matched, "all": matched and len(matched) == len(pairs), "primary": on_first}[policy]:
                yield on_first

    taken = {row.keys[0] for row in rows if policy == "any" and not all(verdicts(row))}
    held = [bool([*verdicts(row)]) or (bool(row.keys) and row.keys[0] in taken) for row in rows]
    return list(compress(rows, map(not_, held))), list(compress(rows, held))
