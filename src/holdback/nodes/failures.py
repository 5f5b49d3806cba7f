"""A failure is a row of a table: why it failed, whose it is, its keys, and its cells as text."""

from enum import IntEnum
from typing import NamedTuple

import polars as pl

from holdback.cxl import READ
from holdback.nodes.counts import Count
from holdback.nodes.layout import Layout
from holdback.nodes.origin import ORIGIN, ROUTE, WEIGHT, line_of, step_of
from holdback.runtime import Notes
from holdback.runtime.blocks import size_of
from holdback.values import ANY, CATEGORY, DATETIME, DETAIL, EXTRAS, FIELD, FILE, LINE, VALUE, Type, hidden, text

STEP = hidden("step")
STAGE = hidden("stage")
ROLE = hidden("role")
BLAME = hidden("blame")  # the origin at fault, which is the row's own unless its role says otherwise
HOME = hidden("home")  # the domain of the row's first key; null if it belongs to no group
SHOWN_ORIGIN = hidden("shown origin")  # whose Source the dead letter names
SHOWN_LINE = hidden("shown line")
WHY = (CATEGORY, DETAIL, FIELD, VALUE, READ)
_BLOCK_BYTES = 4 * 2**20  # with their reasons, a batch's failures can take several times its size


class Role(IntEnum):
    TRIGGER = 0
    GROUP_CHECK = 1  # a trigger only if it is its group's first and the group has no other failure
    COLLATERAL = 2  # failed by another row's fault
    WITNESS = 3  # a row that is only shown beside the trigger, whose origin and keys it borrows


class FailureTopic(NamedTuple):
    """Failures are filed so that the loop can rank and accept them without reading them."""

    step: int
    origin: int
    grouped: bool
    tolerated: bool
    witnesses: bool


def as_letters(rows: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """What a dead letter shows of any row, with its origin and live keys. Its other hidden columns stay."""
    shown = {name: (type_, pl.col(name)) for name, type_ in layout.columns.items()} | layout.shown_keys()
    first_keys = [key for key in layout.live_keys if key.rank == 0]
    home = pl.coalesce(*(pl.when(key.present).then(pl.lit(key.domain)) for key in first_keys), pl.lit(None, pl.String))
    parts: dict[str, list[str]] = {}
    for key in layout.live_keys:
        for filed, part in zip(key.filed.parts, key.parts, strict=True):
            parts.setdefault(filed, []).append(part)
    unused = layout.baggage.keys() - parts.keys() - {ORIGIN, FILE, LINE, ROUTE, WEIGHT}
    as_written = {name for name, dtype in rows.schema.items() if dtype == pl.String}  # by a Source that rejects them
    return rows.with_columns(
        *(
            cell(value, type_).alias(name)
            for name, (type_, value) in shown.items()
            if name not in as_written or type_ == ANY
        ),
        *(pl.coalesce(ranks).alias(filed) for filed, ranks in parts.items()),
        home.alias(HOME),
        pl.col(ORIGIN).alias(SHOWN_ORIGIN),
        line_of(rows).alias(SHOWN_LINE),
    ).drop(unused, strict=False)


def cell(value: pl.Expr, type_: Type) -> pl.Expr:
    written = text(value, type_)
    return written.str.replace(" ", "T", literal=True) if type_ == DATETIME else written


def trimmed(rows: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Failed rows with the layout's columns and what they say of their failure, and nothing else."""
    given = [name for name in (*layout.baggage, *WHY, BLAME, STAGE, ROLE, EXTRAS) if name in rows]
    return rows[list(dict.fromkeys([*layout.columns, *given]))]


def witnesses(rows: pl.DataFrame, layout: Layout, triggers: pl.DataFrame, own: Layout) -> pl.DataFrame:
    """Rows to show beside the triggers, one for each. They borrow the triggers' origins, keys and reasons."""
    theirs = {part for key in layout.live_keys for part in key.filed.parts}
    borrowed = [
        ORIGIN,
        HOME,
        *{part for key in own.live_keys for part in key.filed.parts},
        *(n for n in WHY if n in triggers),
    ]
    return as_letters(rows, layout).drop(theirs).with_columns(as_letters(triggers, own)[borrowed])


def note_failures(
    notes: Notes, step: int, rows: pl.DataFrame, category: str, stage: str, role: Role, tolerated: bool
) -> None:
    """`rows` come from `as_letters`. What they already say of the failure wins over the arguments."""
    defaults = dict.fromkeys(WHY, pl.lit(None, pl.String)) | {
        CATEGORY: pl.lit(category),
        STAGE: pl.lit(stage),
        ROLE: pl.lit(role.value, pl.UInt8),
        BLAME: pl.col(ORIGIN),
        STEP: pl.lit(step, pl.Int64),
    }
    rows = rows.with_columns(
        (pl.coalesce(name, value) if name in rows else value).alias(name) for name, value in defaults.items()
    )
    for (origin, grouped), filed in rows.group_by(
        step_of().alias(hidden("by")), pl.col(HOME).is_not_null().alias(hidden("in")), maintain_order=True
    ):
        for piece in filed.iter_slices(max(filed.height * _BLOCK_BYTES // size_of(filed), 1)):
            notes.put(FailureTopic(step, origin, grouped, tolerated, role is Role.WITNESS), piece)
        notes.count((step, Count.FAILED, origin), 0 if role is Role.WITNESS else filed.height)
