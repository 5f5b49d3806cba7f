"""The first held groups, read from the dead letters, in which each group's rows are adjacent."""

from collections.abc import Iterator
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import Any

import polars as pl
from msgspec import Struct, structs

from holdback.commit.causes import CAUSE
from holdback.commit.dead_letters import TRIGGER, name_of, record_columns
from holdback.commit.execution import Execution
from holdback.cxl import READ, READ_SEPARATOR
from holdback.nodes.failures import HOME, ROLE, SHOWN_ORIGIN, STEP, Role
from holdback.nodes.origin import step_of
from holdback.report.page.totals import LONGEST_READ
from holdback.runtime import Table
from holdback.values import CATEGORY, DETAIL, FIELD, FILE, LINE, NUMBERS, VALUE, hidden

MOST_GROUPS = 500
MOST_LINES = 40  # of one group
MOST_COLUMNS = 30
ROOM = 2_500_000  # characters
_CELL = 40  # what one takes besides its text
_SLICE = 20_000
_SIZE, _MAKER, _NODE = hidden("size"), hidden("maker"), hidden("node")

type Letter = dict[str, Any]


class Line(Struct):
    maker: str  # the Source or Aggregate
    file: str | None
    line: int | None
    cells: dict[str, str]
    failed: bool
    witness: bool
    node: str | None
    category: str
    detail: str | None
    value: str | None
    marked: list[str]


class Group(Struct):
    key: list[tuple[str, str | None]]  # empty for a row that is held alone
    columns: list[str]
    numeric: set[str]
    columns_left_out: int
    lines: list[Line]
    size: int


def held_groups(execution: Execution) -> list[Group]:
    if execution.letters is None:
        return []
    plan, groups, used = execution.plan, list[Group](), 0
    names = record_columns(plan)
    layouts = [layout for step in plan.steps for layout in step.ports.values()]
    numeric = {name for one in layouts for name, type_ in one.columns.items() if type_.kind in NUMBERS}
    keys = {key.domain: key.fields for source in reversed(plan.sources) for key in source.layout.keys}
    added = [name_of(step_of(SHOWN_ORIGIN), plan.steps).alias(_MAKER), name_of(pl.col(STEP), plan.steps).alias(_NODE)]
    for _, same in groupby(_leading_rows(execution.letters, added), itemgetter(CAUSE)):
        letters = list(islice(same, MOST_LINES))
        size = sum(letter[_SIZE] for letter in chain(letters, same))
        lines = [_line(letter, names, execution) for letter in letters]
        if letters[0][ROLE] == Role.GROUP_CHECK:  # no one line is at fault
            lines = [structs.replace(line, marked=[n for n in lines[0].marked if n in line.cells]) for line in lines]
        marked = {name for line in lines for name in line.marked}
        filled = [name for name in names if name in marked or any(name in line.cells for line in lines)]
        kept = set(sorted(filled, key=lambda name: name not in marked)[:MOST_COLUMNS])
        columns = [name for name in filled if name in kept]
        key = _key(letters[0], keys.get(letters[0][HOME], ()), names)
        groups.append(Group(key, columns, numeric, len(filled) - len(columns), lines, size))
        used += sum(_CELL + len(text) for line in lines for text in line.cells.values())
        if len(groups) == MOST_GROUPS or used >= ROOM:
            break
    return groups


def _leading_rows(letters: Table, added: list[pl.Expr]) -> Iterator[Letter]:
    """The first rows of each group in each slice. The very first has the number of that group's rows in the slice."""
    place = pl.int_range(pl.len()).over(CAUSE)
    size = pl.when(place == 0).then(pl.len().over(CAUSE)).otherwise(0).alias(_SIZE)
    for block in letters.blocks:
        for frame in block.load().iter_slices(_SLICE):
            first = frame.with_columns(size).filter(place < MOST_LINES)
            first = first.with_columns(pl.col(pl.String).str.head(LONGEST_READ), *added)
            yield from first.iter_rows(named=True, buffer_size=MOST_LINES)


def _key(letter: Letter, fields: tuple[str, ...], names: list[str]) -> list[tuple[str, str | None]]:
    """Sources that share their groups may each have their own names for the key."""
    own = [name for name in names if name.startswith("$ck.") and letter[name] is not None]
    if fields and not any(f"$ck.{field}" in own for field in fields):
        fields = tuple(name.removeprefix("$ck.") for name in own)
    return [(field, letter.get(f"$ck.{field}")) for field in fields]


def _line(letter: Letter, names: list[str], execution: Execution) -> Line:
    return Line(
        maker=letter[_MAKER],
        file=None if letter[FILE] is None else execution.files[letter[FILE]].file.path,
        line=letter[LINE],
        cells={name: letter[name] for name in names if letter[name] is not None and not name.startswith("$ck.")},
        failed=letter[TRIGGER],
        witness=letter[ROLE] == Role.WITNESS,
        node=letter[_NODE],
        category=letter[CATEGORY],
        detail=letter[DETAIL],
        value=letter[VALUE],
        marked=[name for name in _at_fault(letter) if name in names] if letter[TRIGGER] else [],
    )


def _at_fault(letter: Letter) -> list[str]:
    """The cells that the failing check read. An expression's field is the one it was making, not a cell of the row."""
    read: list[str] = letter[READ].split(READ_SEPARATOR) if letter[READ] else []
    is_named = letter[CATEGORY] == "validation_failure" and letter[FIELD] in read
    return [letter[FIELD]] if is_named or not read else read
