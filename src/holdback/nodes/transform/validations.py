"""A Transform's checks of its output rows."""

import logging
import re
from collections.abc import Callable, Sequence
from itertools import islice

import polars as pl
from msgspec import Struct

from holdback.config import plain
from holdback.cxl import READ, READ_SEPARATOR, Expression, Program, compile_call, compile_expression
from holdback.errors import Refused
from holdback.nodes.evaluation import INDEX
from holdback.nodes.failures import ROLE, WHY, Role, cell
from holdback.nodes.layout import Layout
from holdback.nodes.origin import source_row
from holdback.nodes.run import Run
from holdback.nodes.step import Step
from holdback.nodes.transform.config import Validation
from holdback.runtime import Notes, stack
from holdback.values import CATEGORY, DETAIL, FIELD, VALUE, Sifted, hidden, text
from holdback.values.series import flags

MAX_WARNINGS = 100  # of one node in the log; the rest are counted
_HOLDS, _PLACE = hidden("holds"), hidden("output row")


class _Check(Struct, frozen=True):
    config: Validation
    test: Expression | pl.Expr
    why: dict[str, pl.Expr]

    def evaluate(self, rows: pl.DataFrame) -> Sifted:
        if isinstance(self.test, pl.Expr):
            return Sifted(rows.with_columns(self.test.alias(_HOLDS)))
        return self.test.evaluate(rows, _HOLDS)


class Validations:
    def __init__(self, configs: Sequence[Validation], output: Layout, program: Program, step: Step) -> None:
        self.step, self.output, self.program = step, output, program
        self.checks = [self._compile(config) for config in configs]

    def _compile(self, config: Validation) -> _Check:
        scope, field = self.step.scope(self.output), config.field
        value = (
            cell(pl.col(field), self.output.type_of(field, self.step.label, "E203"))
            if field
            else pl.lit(None, pl.String)
        )
        called = re.fullmatch(r"\w+\.\w+", config.check)
        test: Expression | pl.Expr | None = None
        if config.check == "not_empty":
            if field is None:
                raise Refused(
                    "the check `not_empty` needs a `field`", at=config.check, remedy="name the column to check"
                )
            test = (text(pl.col(field), self.output.columns[field]) != "").fill_null(False)
        elif called and field:
            test = compile_call(config.check, field, list(plain(config.args).values()), scope, self.program.imports)
        if config.args and not isinstance(test, Expression):
            raise Refused(
                "only a module's function takes `args`", at=config.check, remedy="write the values in the check"
            )
        if test is None:
            test = compile_expression(config.check, scope, condition=True, imports=self.program.imports)
        name = config.name or (f"{field}:{config.check}" if field else config.check)
        read = {field} if isinstance(test, pl.Expr) else test.columns
        inputs = {column for name in read if name for column in self.program.reads_for(name)}
        why = {
            CATEGORY: pl.lit("validation_failure"),
            DETAIL: self._message(config.message)
            if config.message
            else pl.lit(f"the row does not pass the check `{name}`"),
            FIELD: pl.lit(field and str(field), pl.String),
            VALUE: value,
            READ: pl.lit(READ_SEPARATOR.join(sorted(inputs))),
            ROLE: pl.lit((Role.GROUP_CHECK if config.scope == "group" else Role.TRIGGER).value, pl.UInt8),
        }
        return _Check(config, test, why)

    def _message(self, template: str) -> pl.Expr:
        columns = self.output.columns
        return pl.concat_str(
            cell(pl.col(name), columns[name]).fill_null("")
            if part.startswith("{") and (name := part[1:-1]) in columns
            else pl.lit(part)
            for part in re.split(r"(\{[^{}]*\})", template)
        )

    def sift(
        self, rows: pl.DataFrame, entered: pl.DataFrame, notes: Notes, reject: Callable[[Notes, pl.DataFrame], None]
    ) -> pl.DataFrame:
        """A check that an output row does not pass fails the row that `entered`, once."""
        if not self.checks:
            return rows
        faults, warnings, rows = [], [], rows.with_row_index(_PLACE)
        for check in self.checks:
            passed, broken = check.evaluate(rows)
            if broken is not None:
                cause = (
                    pl.format("{} ({})", check.why[DETAIL], pl.col(DETAIL))
                    if check.config.message is None
                    else check.why[DETAIL]
                )
                faults.append(broken.select(INDEX, _PLACE, **check.why | {DETAIL: cause}))
            rows = passed.drop(_HOLDS)
            if not passed[_HOLDS].all():
                offenders = passed.filter(~pl.col(_HOLDS))
                if check.config.severity == "warn":
                    warnings.append(offenders.select(source_row(rows).alias("row"), check.why[DETAIL].alias("message")))
                else:
                    faults.append(offenders.select(INDEX, _PLACE, **check.why))
                    rows = rows.filter(passed[_HOLDS])
        if warnings:
            notes.count((self.step.number, "warnings"), sum(map(len, warnings)))
            notes.put(
                (self.step.number, "warnings"), stack(warnings).sort("row", maintain_order=True).head(MAX_WARNINGS)
            )
        if not faults:
            return rows
        first = stack(faults).sort(_PLACE).unique(INDEX, keep="first", maintain_order=True)
        reject(notes, entered[first[INDEX]].hstack(first[[*WHY, ROLE]]))
        return rows.filter(~flags(first[INDEX], entered.height).gather(rows[INDEX]))

    def warn(self, run: Run) -> None:
        topic, log = (self.step.number, "warnings"), logging.getLogger("holdback")
        kept = (row for block in run.engine.notes.blocks[topic] for row in block.load().iter_rows())
        for row, message in islice(kept, MAX_WARNINGS):
            log.warning("%s, row %d: %s", self.step.label, row, message)
        if (more := run.engine.notes.counts[topic] - MAX_WARNINGS) > 0:
            log.warning("%s: %d more rows did not pass a `warn` check", self.step.label, more)
