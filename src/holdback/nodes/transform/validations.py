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
from holdback.runtime import Notes, noted, stack
from holdback.values import CATEGORY, DETAIL, FIELD, VALUE, Sifted, hidden, text
from holdback.values.series import flags

MAX_WARNINGS = 100  # of one node in the log; the rest are counted
_HOLDS, _PLACE = hidden("holds"), hidden("output row")
log = logging.getLogger("holdback")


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
        self.topic = step.number, "warnings"
        self.checks = [self._compile(config) for config in configs]

    def _compile(self, config: Validation) -> _Check:
        field, value = config.field, pl.lit(None, pl.String)
        if field:
            value = cell(pl.col(field), self.output.type_of(field, self.step.label, "E203"))
        test = self._test(config)
        read = {field} if isinstance(test, pl.Expr) else test.columns
        inputs = {column for name in read if name for column in self.program.reads_for(name)}
        name = config.name or (f"{field}:{config.check}" if field else config.check)
        stock = pl.lit(f"the row does not pass the check `{name}`")
        why = {
            CATEGORY: pl.lit("validation_failure"),
            DETAIL: self._message(config.message) if config.message else stock,
            FIELD: pl.lit(field and str(field), pl.String),
            VALUE: value,
            READ: pl.lit(READ_SEPARATOR.join(sorted(inputs))),
            ROLE: pl.lit((Role.GROUP_CHECK if config.scope == "group" else Role.TRIGGER).value, pl.UInt8),
        }
        return _Check(config, test, why)

    def _test(self, config: Validation) -> Expression | pl.Expr:
        """A module's function, `not_empty`, or a condition."""
        scope, check, field, imports = self.step.scope(self.output), config.check, config.field, self.program.imports
        is_dotted = re.fullmatch(r"\w+\.\w+", check)
        arguments = list(plain(config.args).values())
        if field and is_dotted and (call := compile_call(check, field, arguments, scope, imports)):
            return call
        if config.args:
            raise Refused("only a module's function takes `args`", at=check, remedy="write the values in the check")
        if check != "not_empty":
            return compile_expression(check, scope, condition=True, imports=imports)
        if field is None:
            raise Refused("the check `not_empty` needs a `field`", at=check, remedy="name the column to check")
        return (text(pl.col(field), self.output.columns[field]) != "").fill_null(False)

    def _message(self, template: str) -> pl.Expr:
        columns = self.output.columns
        return pl.concat_str(
            cell(pl.col(name), columns[name]).fill_null("null")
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
                cause = check.why[DETAIL]
                if check.config.message is None:
                    cause = pl.format("{} ({})", cause, pl.col(DETAIL))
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
            notes.count(self.topic, sum(map(len, warnings)))
            notes.put(self.topic, stack(warnings).sort("row", maintain_order=True).head(MAX_WARNINGS))
        if not faults:
            return rows
        first = stack(faults).sort(_PLACE).unique(INDEX, keep="first", maintain_order=True)
        reject(notes, entered[first[INDEX]].hstack(first[[*WHY, ROLE]]))
        return rows.filter(~flags(first[INDEX], entered.height).gather(rows[INDEX]))

    def warn(self, run: Run) -> None:
        if not (warnings := noted(run.engine, self.topic)):
            return
        kept = (row for block in warnings.blocks for row in block.load().iter_rows())
        for row, message in islice(kept, MAX_WARNINGS):
            log.warning("%s, row %d: %s", self.step.label, row, message)
        if (more := run.engine.notes.counts[self.topic] - MAX_WARNINGS) > 0:
            log.warning("%s: %d more rows did not pass a `warn` check", self.step.label, more)
