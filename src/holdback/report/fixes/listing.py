"""What is left to correct after a run: a row for each failed line and each column that its check read."""

from collections.abc import Sequence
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
from holdback.report.fixes.lineage import fields_behind
from holdback.report.fixes.overlay import Fixes
from holdback.report.fixes.patch import CHECK, LINES
from holdback.report.fixes.sheet import COLUMNS, WHOLE_LINE, write_sheet
from holdback.report.streams import count_origins, rows_of
from holdback.runtime import Rows, SortKey, Table, concat, first_rows, lookup, noted, park, sort, without
from holdback.values import CATEGORY, DETAIL, EXTRAS, FIELD, FILE, LINE, MAP, hidden

_FIELD, _RANK = hidden("field to fix"), hidden("rank")
_STILL, _NOW = hidden("reason that remains"), hidden("check of the failing line")
_STILL_FAILS = pl.col(_STILL).is_not_null()
_CELL = [ORIGIN, _FIELD]
_CHECK_COLUMNS = [STEP, CATEGORY, READ, FIELD]
_BLANK = pl.DataFrame(
    schema={ORIGIN: pl.Int64, EXTRAS: MAP.dtype, **dict.fromkeys([_FIELD, CHECK, *COLUMNS], pl.String)}
)


class Listing(NamedTuple):
    path: str
    added: int  # rows that the file has gained
    kept: int  # rows that it had
    blank: int  # rows whose `now` is still to be filled in
    failed_lines: int  # with the file's fixes applied
    failed_totals: int  # which have no cell to correct
    failed_answers: int  # rows whose cell still fails with its `now`


def write_listing(fixes: Fixes, execution: Execution, ledger: Ledger) -> Listing:
    plan, engine = execution.plan, ledger.engine
    found = [rows for source in plan.sources if (rows := _cells_to_fix(source, execution, ledger))]
    failing = park(concat([rows_of(_BLANK, engine), *found]))
    sheet = fixes.sheet.stream(engine) if fixes.sheet else rows_of(_BLANK, engine)
    old = park(_with_reasons_that_remain(sheet.map(partial(_with_cells, plan.sources)), failing))
    unchecked = park(old.stream(engine).filter(pl.col(CHECK).is_null()))
    new = park(without(without(failing.stream(engine), old, [*_CELL, CHECK]), unchecked, _CELL))

    def count(rows: pl.Expr) -> int:
        return sum(old.stream(engine).map(lambda frame: frame.filter(rows).height))

    if new.height or not fixes.sheet or count(pl.col(_STILL).ne_missing(pl.col("reason")) & _STILL_FAILS):
        kept = old.stream(engine).with_columns(reason=pl.coalesce(_STILL, "reason"))
        rows = concat([kept, new.stream(engine)]).select(*COLUMNS, EXTRAS)
        write_sheet(fixes.path, rows, execution)
    return Listing(
        fixes.path,
        added=new.height,
        kept=old.height,
        blank=new.height + count(~IS_FILLED),
        failed_lines=count_origins(failing.stream(engine)),
        failed_totals=ledger.count(lambda topic: bool(plan.steps[topic.origin].feeds)),
        failed_answers=count(_STILL_FAILS),
    )


def _with_cells(sources: Sequence[Source], sheet: pl.DataFrame) -> pl.DataFrame:
    """The rows stay as they were written."""
    return sheet.with_columns(located(sheet, sources).select(ORIGIN, **{_FIELD: "field", CHECK: "check"}))


def _with_reasons_that_remain(sheet: Rows, failing: Table) -> Rows:
    """An answered row gets the reason for which its cell fails now, unless it is about an earlier delivery's line."""
    reasons = failing.stream(sheet.engine).select(*_CELL, **{_STILL: "reason", _NOW: CHECK})
    applies = IS_FILLED & (pl.col(CHECK) == pl.col(_NOW)).fill_null(True)
    return lookup(sheet, park(reasons), _CELL).with_columns(pl.when(applies).then(_STILL))


def _cells_to_fix(source: Source, execution: Execution, ledger: Ledger) -> Rows | None:
    """Rows of the file, in order, each with its cell and CHECK."""
    engine = ledger.engine
    failures = ledger.table(lambda topic: topic.origin == source.number and not topic.witnesses)
    if not (failures and (read := noted(engine, (*LINES, source.number)))):
        return None
    cells = failures.stream(engine).map(partial(_fields, execution.plan, source))
    cells = first_rows(sort(cells, [SortKey(pl.col(STEP))]), [ORIGIN, _FIELD])
    failed = park(first_rows(cells.select(ORIGIN, pl.lit(True).alias(_RANK)), [ORIGIN]))
    lines = lookup(read.stream(engine), failed, [ORIGIN]).map(partial(_with_checks, source))
    cells = sort(lookup(cells, park(lines), [ORIGIN]), [SortKey(pl.col(ORIGIN)), SortKey(pl.col(_RANK))])
    return cells.map(partial(_shown, source, [file.path for *_, file in execution.files]))


def _fields(plan: Plan, source: Source, failures: pl.DataFrame) -> pl.DataFrame:
    failures = failures.filter(pl.col(ROLE) <= Role.GROUP_CHECK.value)[[ORIGIN, DETAIL, *_CHECK_COLUMNS]]
    checks = failures[_CHECK_COLUMNS].unique()
    fields = [fields_behind(source, plan.steps[step], *rest) for step, *rest in checks.iter_rows()]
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
        _FIELD,
        CHECK,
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
