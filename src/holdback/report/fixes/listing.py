"""What is left to correct after a run: a row for each failed line and each column that its check read."""

from functools import partial
from typing import NamedTuple

import polars as pl

from holdback.commit.execution import Execution
from holdback.commit.ledger import Ledger
from holdback.cxl import READ
from holdback.formats import BROKEN_TEXT
from holdback.nodes.failures import ROLE, STEP, Role
from holdback.nodes.origin import ORIGIN, number_of
from holdback.nodes.source import Source
from holdback.plan import Plan
from holdback.report.fixes.cells import digests
from holdback.report.fixes.entries import IS_FILLED, located
from holdback.report.fixes.lineage import Check, fields_behind
from holdback.report.fixes.overlay import Fixes
from holdback.report.fixes.patch import CHECK, LINES
from holdback.report.fixes.sheet import COLUMNS, WHOLE_LINE, write_sheet
from holdback.report.streams import count_origins, rows_of
from holdback.runtime import Rows, SortKey, Table, concat, first_rows, lookup, park, sort, without
from holdback.values import CATEGORY, DETAIL, EXTRAS, FIELD, FILE, LINE, MAP, hidden

_FIELD, _RANK = hidden("field to fix"), hidden("rank")
_CHECK_COLUMNS = [STEP, CATEGORY, READ, FIELD]
_BLANK = pl.DataFrame(schema={**dict.fromkeys(COLUMNS, pl.String), EXTRAS: MAP.dtype})


class Listing(NamedTuple):
    path: str
    added: int  # rows that the file has gained
    kept: int  # rows that it had
    blank: int  # rows whose `now` is still to be filled in
    failed_lines: int  # with the file's fixes applied
    failed_totals: int  # which have no cell to correct


def write_listing(fixes: Fixes, execution: Execution, ledger: Ledger) -> Listing:
    plan, engine = execution.plan, ledger.engine
    found = [rows for source in plan.sources if (rows := _cells_to_fix(source, execution, ledger))]
    failed_lines = sum(map(count_origins, found))
    old, kept = (fixes.sheet.stream(engine), fixes.sheet.height) if fixes.sheet else (rows_of(_BLANK, engine), 0)
    known = park(old.map(lambda frame: located(frame, plan.sources).select(ORIGIN, "check", column="field")))
    unchecked = park(known.stream(engine).map(lambda frame: frame.filter(pl.col("check").is_null())))
    cell = [ORIGIN, "column"]
    new = [park(without(without(rows, known, [*cell, "check"]), unchecked, cell)) for rows in found]
    added = sum(table.height for table in new)
    if added or not fixes.sheet:
        rows = concat([old, *(table.stream(engine) for table in new)])
        write_sheet(fixes.path, rows.map(lambda frame: frame[_BLANK.columns]), execution)
    blank = added + sum(old.map(lambda frame: frame.filter(~IS_FILLED).height))
    totals = ledger.count(lambda topic: bool(plan.steps[topic.origin].feeds))
    return Listing(fixes.path, added, kept, blank, failed_lines, totals)


def _cells_to_fix(source: Source, execution: Execution, ledger: Ledger) -> Rows | None:
    """Rows of the file, in order and with ORIGIN. They can be read again."""
    engine = ledger.engine
    if (failures := ledger.table(lambda topic: topic.origin == source.number and not topic.witnesses)) is None:
        return None
    cells = failures.stream(engine).map(partial(_fields, execution.plan, source))
    cells = first_rows(sort(cells, [SortKey(pl.col(STEP))]), [ORIGIN, _FIELD])
    failed = park(first_rows(cells.map(lambda frame: frame.select(ORIGIN, pl.lit(True).alias(_RANK))), [ORIGIN]))
    blocks = engine.notes.blocks[*LINES, source.number]
    lines = lookup(Table(blocks).stream(engine), failed, [ORIGIN]).map(partial(_with_checks, source))
    cells = sort(lookup(cells, park(lines), [ORIGIN]), [SortKey(pl.col(ORIGIN)), SortKey(pl.col(_RANK))])
    return cells.map(partial(_shown, source, [file.path for *_, file in execution.files]))


def _fields(plan: Plan, source: Source, failures: pl.DataFrame) -> pl.DataFrame:
    failures = failures.filter(pl.col(ROLE) <= Role.GROUP_CHECK.value)[[ORIGIN, DETAIL, *_CHECK_COLUMNS]]
    checks = failures[_CHECK_COLUMNS].unique()
    fields = [fields_behind(Check(plan.steps[step], *rest), source) for step, *rest in checks.iter_rows()]
    checks = checks.with_columns(pl.Series(_FIELD, fields, pl.List(pl.String)))
    cells = failures.join(checks, on=_CHECK_COLUMNS, nulls_equal=True, maintain_order="left").explode(_FIELD)
    places = {str(column.field): place for place, column in enumerate(source.input.schema)}
    return cells.select(ORIGIN, STEP, DETAIL, _FIELD, pl.col(_FIELD).replace_strict(places, default=-1).alias(_RANK))


def _with_checks(source: Source, lines: pl.DataFrame) -> pl.DataFrame:
    lines = lines.drop_nulls(_RANK)
    check = pl.coalesce(CHECK, digests(lines, source.input.schema))
    return lines.select(*source.input.columns, ORIGIN, FILE, LINE, BROKEN_TEXT, check)


def _shown(source: Source, paths: list[str], cells: pl.DataFrame) -> pl.DataFrame:
    holders = {WHOLE_LINE: BROKEN_TEXT} | {str(column.field): column.name for column in source.input.schema}
    key = [pl.col(name).fill_null("") for name in source.config.key_fields]
    return cells.select(
        ORIGIN,
        pl.lit(None, MAP.dtype).alias(EXTRAS),
        source=pl.lit(str(source.name)),
        row=number_of().cast(pl.String),
        column=_FIELD,
        file=pl.lit(pl.Series(paths, dtype=pl.String)).gather(pl.col(FILE)),
        line=pl.col(LINE).cast(pl.String),
        key=pl.concat_str(key, separator=", ") if key else pl.lit(None, pl.String),
        reason=DETAIL,
        was=pl.coalesce(pl.when(pl.col(_FIELD) == field).then(name) for field, name in holders.items()),
        now=pl.lit(None, pl.String),
        check=CHECK,
    )
