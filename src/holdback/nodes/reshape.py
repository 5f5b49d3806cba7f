"""A Reshape: rules change a group's rows and add rows to it."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Literal

import polars as pl
from msgspec import Struct

from holdback.config import Model
from holdback.cxl import Expression, compile_expression
from holdback.errors import Refused
from holdback.nodes.evaluation import INDEX
from holdback.nodes.failures import BLAME, ROLE, STAGE, WHY, Role
from holdback.nodes.origin import ORIGIN
from holdback.nodes.partitioned import GROUP, POSITION, PartitionConfig, PartitionedStep
from holdback.nodes.run import Run
from holdback.nodes.step import ONLY_PORT, Feed, OneInputNode, Site, Step
from holdback.runtime import Notes, Rows, SortKey, Table, fold, lookup, park, sort, stack
from holdback.values import CATEGORY, DETAIL, EXTRAS, FIELD, convert, hidden, text, unify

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

    def column(self, purpose: str = "when", name: str = "") -> str:
        return hidden(f"rule {self.number} {purpose} {name}")


class Reshape(PartitionedStep):
    def __init__(self, node: ReshapeNode, site: Site, feeds: Sequence[Feed]) -> None:
        super().__init__(node, node.config, site, feeds)
        self.columns = dict(self.input.columns)
        self.rules = [self._compile(number, rule) for number, rule in enumerate(node.config.rules)]
        self.multiplies = any(rule.config.synthesize for rule in self.rules)
        self.layout = self.input.but(columns=self.columns, order=(), emitted=None)
        self.ports = {ONLY_PORT: self.layout}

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
        parts = [part for rule in self.rules for part in (rule.when, *rule.sets.values(), *rule.overrides.values())]
        variables = self.variables.columns([one for part in parts for one in part.variables], self.input, run)
        arranged = self.arrange(inputs[0], self._keys())
        rows = park(arranged.noting(partial(self._evaluate, variables))).stream(run.engine)
        if faults := run.engine.notes.blocks.pop((self.number, "faults"), None):
            first = pl.exclude(GROUP).min_by(pl.struct(_RULE, _AT_FAULT))
            firsts = park(fold(Table(faults).stream(run.engine), [GROUP], lambda _: [first]))
            rows = lookup(rows, firsts, [GROUP]).noting(self._reject)
        rows = rows.noting(self._apply)
        if self.multiplies:
            rows = sort(rows, [SortKey(pl.col(GROUP)), SortKey(pl.col(_RULE))])
        return {ONLY_PORT: rows.map(self.layout.trim)}

    def _keys(self) -> dict[str, pl.Expr]:
        keys = dict(self.grouping.keys)
        for (name, type_), column in zip(self.partition_by.items(), self.grouping.keys, strict=False):
            usable = (text(pl.col(name), type_) != "") & ~self.grouping.unfit.get(name, pl.lit(False))
            keys[column] = pl.when(usable).then(keys[column])
        return keys

    def _evaluate(self, variables: list[pl.Expr], frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
        """Adds every rule's values as hidden columns, and notes each row's first fault."""
        frame, faults = frame.with_columns(variables).with_row_index(INDEX), []

        def note(rows: pl.DataFrame, rule: _Rule, names: str) -> None:
            place = {_RULE: pl.lit(rule.number), STAGE: pl.lit(f"{self.stage}:{names}")}
            faults.append(rows.select(GROUP, *WHY, **place, **{_AT_FAULT: POSITION, BLAME: ORIGIN}))

        def add(rule: _Rule, column: str, expression: Expression, rows: pl.DataFrame) -> pl.DataFrame:
            passed, failed = expression.evaluate(rows, column)
            if failed is not None:
                note(failed, rule, rule.config.name)
            return frame.join(passed[[INDEX, column]], on=INDEX, how="left", maintain_order="left")

        for rule in self.rules:
            frame = add(rule, rule.column(), rule.when, frame)
            triggers = frame.filter(rule.column())
            for name, value in rule.sets.items():
                frame = add(rule, rule.column("set", name), value, triggers)
                for earlier in (other for other in self.rules[: rule.number] if name in other.sets):
                    both = f"{earlier.config.name}+{rule.config.name}"
                    detail = f"the rules `{earlier.config.name}` and `{rule.config.name}` both set `{name}` on one row"
                    why = dict.fromkeys(WHY) | {CATEGORY: _CONFLICT, DETAIL: detail, FIELD: str(name)}
                    clashing = triggers.filter(earlier.column())
                    note(clashing.with_columns(**{n: pl.lit(v, pl.String) for n, v in why.items()}), rule, both)
            for name, value in rule.overrides.items():
                frame = add(rule, rule.column("override", name), value, triggers)
        if faults:
            notes.put((self.number, "faults"), stack(faults).unique(_AT_FAULT, keep="first", maintain_order=True))
        return frame

    def _reject(self, frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
        role = pl.when(pl.col(_AT_FAULT) == pl.col(POSITION)).then(Role.TRIGGER.value).otherwise(Role.COLLATERAL.value)
        failed = frame.drop_nulls(_AT_FAULT).with_columns(role.cast(pl.UInt8).alias(ROLE))
        conflict = pl.col(CATEGORY).eq_missing(_CONFLICT)
        self.fail(notes, failed.filter(conflict), tolerated=True)
        self.fail(notes, failed.filter(~conflict))
        return frame.filter(pl.col(_AT_FAULT).is_null())

    def _apply(self, frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
        def values(rule: _Rule, purpose: str, given: Mapping[str, Expression]) -> dict[str, pl.Expr]:
            return {n: convert(pl.col(rule.column(purpose, n)), v.type, self.columns[n]) for n, v in given.items()}

        widened = {name: convert(pl.col(name), type_, self.columns[name]) for name, type_ in self.input.columns.items()}
        frame = mutated = frame.with_columns(**widened, **{_RULE: pl.lit(-1)})
        added = []
        for rule in self.rules:
            changes = values(rule, "set", rule.sets).items()
            mutated = mutated.with_columns(pl.when(rule.column()).then(new).otherwise(n).alias(n) for n, new in changes)
            if synthesize := rule.config.synthesize:
                copies = frame.filter(rule.column()).with_columns(pl.lit(rule.number).alias(_RULE))
                if synthesize.copy_from == "none":
                    blanked = [name for name in (*self.columns, EXTRAS) if name in copies]
                    copies = copies.with_columns(pl.lit(None, copies.schema[name]).alias(name) for name in blanked)
                added.append(copies.with_columns(**values(rule, "override", rule.overrides)))
                self.create(notes, copies.height)
        return self.layout.trim(pl.concat([mutated, *added]), GROUP, _RULE)
