"""Matching the field names of one file to the declared columns."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from unicodedata import normalize

import polars as pl

from holdback.errors import Fatal, did_you_mean
from holdback.formats.schema import MAX_COLUMNS, Column
from holdback.values import MAP
from holdback.values.hidden import EXTRAS

MAX_TITLE_LINES = 50
_TOTAL = re.compile(r"(?i)(grand )?(totals?|totale|totaal|sum|summe|gesamt) ?:?")


class Binding(NamedTuple):
    declared: dict[str, int | None]  # each column's position in the file, by `name`
    extras: dict[str, int]


def unnamed(position: int) -> str:
    """What a field is called if no header names it."""
    return f"col_{position}"


def without_trailing_blanks(names: Sequence[str]) -> list[str]:
    return list(names[: max((at + 1 for at, name in enumerate(names) if name.strip()), default=0)])


def too_wide(path: str) -> Fatal:
    return Fatal(f"{path} has more than the limit of {MAX_COLUMNS:,} columns", remedy="check its line ends")


def bind(names: Sequence[str], columns: Sequence[Column], path: str, remedy: str = "") -> Binding:
    """`remedy` is offered for a missing column in place of the nearest name."""
    if len(names) > MAX_COLUMNS:
        raise too_wide(path)
    found = _positions(names, columns)
    taken = {position for positions in found.values() for position in positions}
    others = {
        position: name.strip() or unnamed(position) for position, name in enumerate(names) if position not in taken
    }
    repeats = Counter([*others.values(), *found])
    for name, count in repeats.items():
        if count > 1 or len(found.get(name, ())) > 1:
            raise Fatal(f"the header of {path} has `{name[:80]}` more than once", remedy="rename or remove one of them")
    for column in columns:
        if column.field not in found and not column.may_be_absent:
            nearest = did_you_mean(column.field, (name[:80] for name in others.values())) if others else ""
            advice = "correct the name, set `source_name`, or make the column nullable"
            raise Fatal(f"{path} has no column `{column.field}`", remedy=remedy or f"{advice}; {nearest}".rstrip("; "))
    refuse_shadowed(others.values(), columns, path)
    declared = {column.name: found[column.field][0] if column.field in found else None for column in columns}
    return Binding(declared, {name: position for position, name in others.items()})


def refuse_shadowed(undeclared: Iterable[str], columns: Sequence[Column], path: str) -> None:
    fields = {column.name: column.field for column in columns}
    if (name := next((name for name in undeclared if name in fields), None)) is not None:
        fault = f"{path} has a field `{name}`, but the column of that name is read from `{fields[name]}`"
        raise Fatal(fault, remedy=f"declare the field under another name, with `source_name: {name}`")


def _positions(names: Sequence[str], columns: Sequence[Column]) -> dict[str, list[int]]:
    """Where each declared field stands. Letter case and outer spaces count only if they tell names apart."""
    fields = {column.field for column in columns}
    found: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        if name in fields:
            found.setdefault(name, []).append(position)
    loose = Counter(map(_folded, fields - found.keys()))
    wanted = {_folded(field): field for field in fields - found.keys() if loose[_folded(field)] == 1}
    for position, name in enumerate(names if wanted else ()):
        if name not in fields and (field := wanted.get(_folded(name))):
            found.setdefault(field, []).append(position)
    return found


def _folded(name: str) -> str:
    return " ".join(normalize("NFC", name).replace("\ufeff", "").split()).casefold()


class Fit(NamedTuple):
    """How well a row would do as the header. Better fits compare greater."""

    usable: bool
    matches: int


def fit(names: Sequence[str], columns: Sequence[Column]) -> Fit:
    found = _positions(names, columns)
    return Fit(bool(found) and all(column.field in found or column.may_be_absent for column in columns), len(found))


def header_below_title(
    rows: Sequence[Sequence[str]], lines: Sequence[int], columns: Sequence[Column], path: str
) -> int:
    """The index of the first row that will do as the header, or 0. Rows above it that could be data are not skipped."""
    index = next((index for index, row in enumerate(rows) if fit(row, columns).usable), 0)
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows[: index + 1]]
    if index and max(filled[:index]) >= max(2, filled[index]):
        line = lines[index]
        remedy = f"if the lines above it are a title, set `skip_rows: {line - 1}` in the Source's `options`"
        raise Fatal(f"{path} has its header on line {line}, below lines that could be rows", remedy=remedy)
    return index


def note_unmatched(binding: Binding, path: str) -> None:
    """Where every column may be absent, a wrong file would otherwise pass for rows of nulls."""
    if binding.declared and all(position is None for position in binding.declared.values()):
        logging.getLogger("holdback").warning("%s has none of the declared columns; check its header", path)


def note_title(path: str, lines_above: int) -> None:
    message = "%s has a title above its header, which was not read; `skip_rows: %d` says so"
    logging.getLogger("holdback").warning(message, path, lines_above)


def total_label(row: Sequence[str]) -> str | None:
    """The row's first word, if that calls it a total."""
    label = next((cell.strip() for cell in row if cell.strip()), "")
    return label if _TOTAL.fullmatch(label) else None


def note_total(path: str, last_row: Sequence[str]) -> None:
    """Such a row may well be data, so it is read all the same."""
    if label := total_label(last_row):
        message = (
            "the last row of %s starts with `%s`; if it is a total, set `skip_footer: 1` in the Source's `options`"
        )
        logging.getLogger("holdback").warning(message, path, label)


def extras_column(boxed: dict[str, pl.Expr]) -> pl.Expr:
    """EXTRAS, from each undeclared field's boxed value."""
    if not boxed:
        return pl.lit(None, MAP.dtype).alias(EXTRAS)
    entries = [pl.struct(key=pl.lit(name), value=value) for name, value in boxed.items()]
    return pl.concat_arr(entries).arr.to_list().alias(EXTRAS)
