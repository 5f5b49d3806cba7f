"""A Reshape: rules change a group's rows and add rows to it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Literal

import polars as pl
from msgspec import Struct

from holdback.config import Model
from holdback.cxl import Expression, compile_expression
from holdback.errors import Refused
from holdback.nodes.evaluation import INDEX, deal, widened
from holdback.nodes.failures import BLAME, ROLE, STAGE, WHY, Role
from holdback.nodes.origin import ORIGIN
from holdback.nodes.partitioned import POSITION, PartitionConfig, PartitionedStep
from holdback.nodes.run import Run
from holdback.nodes.step import ONLY_PORT, Feed, OneInputNode, Site, Step
from holdback.runtime import Notes, Rows, SortKey, first_rows, numbered, sort, taken
from holdback.values import CATEGORY, DETAIL, EXTRAS, FIELD, convert, hidden, text, unify
from holdback.values.series import spread

_RULE, _AT_FAULT = hidden("rule"), hidden("at fault")
_CONFLICT = "mutation_conflict"


class Mutate(Model, frozen=True):
    set: dict[str, str]


class Synthesize(Model, frozen=True):
    copy_from: Literal["trigger", "none"]
    overrides: dict[str, str] = {}


class ReshapeRule(Model, frozen=True):
    name: str
    when: str
    mutate: Mutate | None = None
    synthesize: Synthesize | None = None


class ReshapeConfig(PartitionConfig, frozen=True, kw_only=True):
    rules: list[ReshapeRule]


class ReshapeNode(OneInputNode, frozen=True, kw_only=True):
    config: ReshapeConfig

    def plan(self, site: Site, feeds: Sequence[Feed]) -> Step:
        return Reshape(self, site, feeds)


class _Rule(Struct, frozen=True):
    number: int
    config: ReshapeRule
    when: Expression
    sets: dict[str, Expression]
    overrides: dict[str, Expression]

    @property
    def picked(self) -> str:
        """The column that marks its triggers."""
        return hidden(f"rule {self.number}")

    def column(self, verb: str, name: str) -> str:
        """The one that holds a new value until it is applied."""
        return f"{self.picked} {verb} {name}"


class Reshape(PartitionedStep):
    def __init__(self, node: ReshapeNode, site: Site, feeds: Sequence[Feed]) -> None:
        super().__init__(node, node.config, site, feeds)
        self.columns = dict(self.input.columns)
        self.rules = [self._compile(number, rule) for number, rule in enumerate(node.config.rules)]
        self.multiplies = any(rule.config.synthesize for rule in self.rules)
        self.layout = self.layout.but(columns=self.columns)
        self.ports = {ONLY_PORT: self.layout}
        for (name, type_), column in zip(self.partition_by.items(), self.keys, strict=False):
            usable = (text(pl.col(name), type_) != "") & ~self.grouping.unfit.get(name, pl.lit(False))
            self.keys[column] = pl.when(usable).then(self.keys[column])  # any other value counts as null
        # Rows are ordered by the values that they came with, which a rule may overwrite.
        self.sorted_by = {hidden(f"order by {at}"): key.value for at, key in enumerate(self.order_by)}
        copied = (key._replace(value=pl.col(name)) for name, key in zip(self.sorted_by, self.order_by, strict=True))
        self.within = [SortKey(pl.col(_RULE)), *copied]

    def _compile(self, number: int, rule: ReshapeRule) -> _Rule:
        sets, overrides = rule.mutate.set if rule.mutate else {}, rule.synthesize.overrides if rule.synthesize else {}
        for name in sets:
            if name in self.partition_by:
                fault = f"the rule `{rule.name}` of `{self.label}` sets `{name}`, which is in `partition_by`"
                raise Refused(fault, code="E200", at=name, remedy="change it in a Transform after this node")
        lacking = [name for name in self.input.visible if name not in overrides]
        if rule.synthesize and rule.synthesize.copy_from == "none" and lacking:
            fault = f"the rule `{rule.name}` of `{self.label}` copies from `none`, but gives no `{lacking[0]}`"
            raise Refused(fault, code="E200", at=rule.name, remedy="list every column in `overrides`")
        when = compile_expression(rule.when, self.scope(self.input), condition=True)
        return _Rule(number, rule, when, self._values(sets), self._values(overrides))

    def _values(self, sources: Mapping[str, str]) -> dict[str, Expression]:
        values = {name: compile_expression(source, self.scope(self.input)) for name, source in sources.items()}
        for name, value in values.items():
            own = self.input.type_of(name, self.label)
            if (common := unify(self.columns[name], value.type)) is None:
                fault = f"`{self.label}` gives `{name}`, which is {own}, a value of type {value.type}"
                raise Refused(fault, code="E200", at=sources[name], remedy="convert it; text needs inner quotes")
            self.columns[name] = common
        return values

    def run(self, inputs: Sequence[Rows], run: Run) -> Mapping[str, Rows]:
        variables = self.variable_columns(self.input, run)
        evaluated = numbered(inputs[0], POSITION).noting(partial(self._evaluate, variables))
        rows, members = deal(evaluated.map(lambda frame: [frame, self.members(frame)]))
        rows = self.beside_group(rows, self.groups(members))
        if faults := taken(run.engine, (self.number, "faults")):
            rows = self.beside_group(rows, self._first_faults(faults.stream(run.engine))).noting(self._reject)
        return {ONLY_PORT: self.arrange(rows.noting(self._apply), self.within)}

    def reads_for(self, column: str) -> Collection[str]:
        values = [given[column] for rule in self.rules for given in (rule.sets, rule.overrides) if column in given]
        return {column}.union(*(value.columns for value in values))

    def _evaluate(self, variables: list[pl.Expr], frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
        """Adds every rule's values as hidden columns, and notes the faults."""
        rows, added = frame.with_columns(variables).with_row_index(INDEX), []

        def note(failed: pl.DataFrame, rule: _Rule, culprits: str) -> None:
            where = pl.lit(rule.number).alias(_RULE), pl.lit(f"{self.stage}:{culprits}").alias(STAGE)
            known = *self.input.order, POSITION, ORIGIN, *WHY
            notes.put((self.number, "faults"), failed.select(*known, *where, **self.keys, **self.sorted_by))

        def evaluate(rule: _Rule, expression: Expression, chosen: pl.DataFrame, into: str) -> pl.Series:
            passed, failed = expression.evaluate(chosen, into)
            if failed is not None:
                note(failed, rule, rule.config.name)
            added.append(spread(passed[into], passed[INDEX], frame.height))
            return added[-1]

        for rule in self.rules:
            rows = rows.with_columns(evaluate(rule, rule.when, rows, rule.picked))
            triggers = rows.filter(rule.picked)
            for name, value in rule.sets.items():
                evaluate(rule, value, triggers, rule.column("sets", name))
                for earlier in (other for other in self.rules[: rule.number] if name in other.sets):
                    clashing = triggers.filter(earlier.picked).with_columns(**_conflict(earlier, rule, name))
                    note(clashing, rule, f"{earlier.config.name}+{rule.config.name}")
            for name, value in rule.overrides.items():
                evaluate(rule, value, triggers, rule.column("overrides", name))
        return frame.hstack(added)

    def _first_faults(self, faults: Rows) -> Rows:
        """Of each group: rules are taken in order, and each rule's rows in order."""
        faults = sort(faults, [*self.within, *self.input.order_keys, SortKey(pl.col(POSITION))])
        culprit = pl.col(POSITION).alias(_AT_FAULT), pl.col(ORIGIN).alias(BLAME)
        return first_rows(faults.select(*self.keys, *WHY, STAGE, *culprit), list(self.keys))

    def _reject(self, frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
        role = pl.when(pl.col(_AT_FAULT) == pl.col(POSITION)).then(Role.TRIGGER.value).otherwise(Role.COLLATERAL.value)
        failed = frame.drop_nulls(_AT_FAULT).with_columns(role.cast(pl.UInt8).alias(ROLE))
        conflict = pl.col(CATEGORY).eq_missing(_CONFLICT)
        self.fail(notes, failed.filter(conflict), tolerated=True)
        self.fail(notes, failed.filter(~conflict))
        return frame.filter(pl.col(_AT_FAULT).is_null())

    def _apply(self, frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
        """The rows with their new values, and after them those that the rules add."""

        def values(rule: _Rule, verb: str, given: Mapping[str, Expression]) -> Iterator[tuple[str, pl.Expr]]:
            for name, value in given.items():
                yield name, convert(pl.col(rule.column(verb, name)), value.type, self.columns[name])

        in_common = widened(self.input.columns, self.columns)
        frame = mutated = frame.with_columns(*in_common, pl.lit(-1).alias(_RULE), **self.sorted_by)
        added = []
        for rule in self.rules:
            changes = values(rule, "sets", rule.sets)
            mutated = mutated.with_columns(pl.when(rule.picked).then(new).otherwise(n).alias(n) for n, new in changes)
            if synthesize := rule.config.synthesize:
                copies = frame.filter(rule.picked).with_columns(pl.lit(rule.number).alias(_RULE))
                if synthesize.copy_from == "none":
                    blanked = [name for name in (*self.columns, EXTRAS) if name in copies]
                    copies = copies.with_columns(pl.lit(None, copies.schema[name]).alias(name) for name in blanked)
                added.append(copies.with_columns(new.alias(n) for n, new in values(rule, "overrides", rule.overrides)))
                self.create(notes, copies.height)
        return self.input.trim(pl.concat([mutated, *added]), *self.placing, _RULE, *self.sorted_by)


def _conflict(earlier: _Rule, later: _Rule, column: str) -> dict[str, pl.Expr]:
    detail = f"the rules `{earlier.config.name}` and `{later.config.name}` both set `{column}` on one row"
    why = dict.fromkeys(WHY) | {CATEGORY: _CONFLICT, DETAIL: detail, FIELD: str(column)}
    return {name: pl.lit(value, pl.String) for name, value in why.items()}
