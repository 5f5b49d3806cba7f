"""A Cull: sends whole groups to one port or the other."""

from collections.abc import Mapping, Sequence
from functools import partial

import polars as pl

from holdback.config import Model
from holdback.cxl import compile_rules
from holdback.errors import Refused
from holdback.nodes.evaluation import deal
from holdback.nodes.failures import WHY
from holdback.nodes.partitioned import POSITION, PartitionConfig, PartitionedStep
from holdback.nodes.run import Run
from holdback.nodes.step import Feed, OneInputNode, Site, Step
from holdback.runtime import Notes, Rows, numbered, stack
from holdback.values import hidden

_REMOVED, _FAULT = hidden("removed"), hidden("fault")
_OWN_FAULT = pl.struct(WHY).alias(_FAULT)


class CullRule(Model, frozen=True):
    name: str
    drop_group_when: str


class CullConfig(PartitionConfig, frozen=True, kw_only=True):
    removed_to: str
    rules: list[CullRule]


class CullNode(OneInputNode, frozen=True, kw_only=True):
    config: CullConfig

    def plan(self, site: Site, feeds: Sequence[Feed]) -> Step:
        return Cull(self, site, feeds)


class Cull(PartitionedStep):
    default_port = "main"

    def __init__(self, node: CullNode, site: Site, feeds: Sequence[Feed]) -> None:
        config = node.config
        super().__init__(node, config, site, feeds)
        if config.removed_to.strip() in ("", "main", self.label):
            fault = f"the `removed_to` of the Cull `{self.label}` cannot be blank, `main` or the node's own name"
            raise Refused(fault, code="E200", at=config.removed_to, remedy="give the port another name, as `removed`")
        if not config.rules:
            raise Refused(f"the Cull `{self.label}` has no rules", code="E200", at=self.label, remedy="add one")
        conditions = [rule.drop_group_when for rule in config.rules]
        self.rules = compile_rules(conditions, self.scope(self.input), list(self.partition_by))
        self.ports = dict.fromkeys(("main", config.removed_to), self.layout)

    def run(self, inputs: Sequence[Rows], run: Run) -> Mapping[str, Rows]:
        variables = self.variable_columns(self.input, run)
        entered = numbered(inputs[0].noting(self._keyable), POSITION)
        rows, members = deal(entered.map(lambda frame: [frame, self._contribute(frame.with_columns(variables))]))
        verdicts = self.groups(members, self._merge).map(partial(self._decide, self.variables.of_groups(variables)))
        branches = deal(self.beside_group(rows, verdicts).noting(self._branch))
        return {port: self.arrange(rows, self.order_by) for port, rows in zip(self.ports, branches, strict=True)}

    def _keyable(self, frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
        passed, failed = self.grouping.sift(frame)
        self.fail(notes, failed)
        return passed

    def _contribute(self, frame: pl.DataFrame) -> pl.DataFrame:
        outcome = self.rules.contribute(frame, self.input.arrival(POSITION))
        states = self.rules.state_columns(outcome.rows.columns)
        faults = [] if outcome.failed is None else [self.members(outcome.failed, *self.partition_by, _OWN_FAULT)]
        return stack([self.members(outcome.rows, *self.partition_by, *states), *faults])

    def _merge(self, columns: Sequence[str]) -> list[pl.Expr]:
        faults = [pl.col(_FAULT).drop_nulls().first()] if _FAULT in columns else []
        return [*self.rules.merge(columns), *faults]

    def _decide(self, variables: list[pl.Expr], groups: pl.DataFrame) -> pl.DataFrame:
        """Whether each group is removed, or why it fails. An error in one of its rows comes before its own."""
        passed, failed = self.rules.finish(groups.with_columns(variables))
        verdicts = passed.with_columns(pl.any_horizontal(*self.rules.emitted).alias(_REMOVED))
        if failed is not None:
            fault = pl.coalesce(_FAULT, _OWN_FAULT) if _FAULT in failed else _OWN_FAULT
            verdicts = stack([verdicts, failed.with_columns(fault)])
        return verdicts[[name for name in (*self.keys, *self.placing, _REMOVED, _FAULT) if name in verdicts]]

    def _branch(self, frame: pl.DataFrame, notes: Notes) -> list[pl.DataFrame]:
        if _FAULT in frame:
            self.fail(notes, frame.drop_nulls(_FAULT).unnest(_FAULT))
            frame = frame.filter(pl.col(_FAULT).is_null())
        rows = self.input.trim(frame, *self.placing)
        return [rows.filter(~frame[_REMOVED]), rows.filter(frame[_REMOVED])]
