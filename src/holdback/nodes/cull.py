"""A Cull: sends whole groups to one port or the other."""

from collections.abc import Mapping, Sequence
from functools import partial

import polars as pl

from holdback.config import Model
from holdback.cxl import compile_rules
from holdback.errors import Refused
from holdback.nodes.evaluation import sift
from holdback.nodes.failures import WHY
from holdback.nodes.partitioned import GROUP, POSITION, PartitionConfig, PartitionedStep
from holdback.nodes.run import Run
from holdback.nodes.step import Feed, OneInputNode, Site, Step
from holdback.runtime import Notes, Rows, fold, lookup, park, stack
from holdback.values import DETAIL, hidden

_REMOVED, _FAULT = hidden("removed"), hidden("fault")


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
        self.ports = dict.fromkeys(("main", config.removed_to), self.input.but(order=(), emitted=None))

    def run(self, inputs: Sequence[Rows], run: Run) -> Mapping[str, Rows]:
        variables = self.variables.columns(self.rules.variables, self.input, run)
        rows = park(self.arrange(inputs[0].noting(self._keyable), self.grouping.keys)).stream(run.engine)
        groups = fold(rows.map(partial(self._contribute, variables)), [GROUP], self._merge, first_by=POSITION)
        verdicts = park(groups.map(partial(self._decide, variables)))
        judged = park(lookup(rows, verdicts, [GROUP]).noting(self._reject)).stream(run.engine)
        return {port: judged.map(partial(self._branch, port != "main")) for port in self.ports}

    def _keyable(self, frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
        passed, failed = self.grouping.sift(frame)
        self.fail(notes, failed)
        return passed

    def _contribute(self, variables: list[pl.Expr], frame: pl.DataFrame) -> pl.DataFrame:
        outcome = self.rules.contribute(frame.with_columns(variables), pl.col(POSITION))
        known = [GROUP, POSITION, *self.partition_by]
        states = outcome.rows[[*known, *self.rules.state_columns(outcome.rows.columns)]]
        return states if outcome.failed is None else stack([states, outcome.failed.select(*known, _fault())])

    def _merge(self, columns: Sequence[str]) -> list[pl.Expr]:
        states = [state for aggregator in self.rules.aggregators for state in aggregator.merge(columns)]
        faults = [pl.col(_FAULT).drop_nulls().first()] if _FAULT in columns else []
        return [*states, *faults]

    def _decide(self, variables: list[pl.Expr], groups: pl.DataFrame) -> pl.DataFrame:
        passed, failed = self.rules.finish(groups.with_columns(self.variables.of_groups(variables)))
        earlier = pl.col(_FAULT) if _FAULT in groups else pl.lit(None, pl.Struct(dict.fromkeys(WHY, pl.String)))
        verdicts = passed.select(GROUP, earlier.alias(_FAULT), pl.any_horizontal(*self.rules.emitted).alias(_REMOVED))
        if failed is None:
            return verdicts
        return stack([verdicts, failed.select(GROUP, pl.coalesce(earlier, _fault()).alias(_FAULT))])

    def _reject(self, frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
        why = {name: pl.col(_FAULT).struct.field(name) for name in WHY}
        passed, failed = sift(frame, why[DETAIL].is_not_null(), why)
        self.fail(notes, failed)
        return self.input.trim(passed, _REMOVED)

    def _branch(self, removed: bool, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.filter(pl.col(_REMOVED) == removed).drop(_REMOVED)


def _fault() -> pl.Expr:
    return pl.struct(WHY).alias(_FAULT)
