"""The cells of one sheet as a long table, a run of rows at a time."""

import re
from collections.abc import Iterator

import polars as pl

from holdback.errors import Fatal, did_you_mean
from holdback.formats.xlsx.markup import elements, texts_in
from holdback.formats.xlsx.parts import MAX_ROWS
from holdback.formats.xlsx.values import EMPTY, boxes_of
from holdback.formats.xlsx.workbook import MIB, Workbook
from holdback.values import Kind
from holdback.values.boxes import TAGS

MAX_HELD_TEXT_BYTES = 128 * MIB  # a workbook lists its distinct texts apart from the cells, so they stay in memory

_INDEX, _ROW = pl.int_range(pl.len()), pl.col("row")


def cells_of(book: Workbook, sheet: str | None, size: int) -> Iterator[pl.DataFrame]:
    """Those that are not empty, in order, from about `size` bytes of XML at a time.

    Each has its `line`, its `position` in that row, its boxed value as `exact` and as `shown`, and whether it is
    `uncalculated`: a formula that was saved without its result.
    """
    name = next(iter(book.sheets)) if sheet is None else sheet
    if name not in book.sheets:
        raise Fatal(f"{book.path} has no sheet `{name}`", at=name, remedy=did_you_mean(name, book.sheets))
    shared, last_line = _shared_texts(book), 0
    for run in elements(book, book.sheets[name], ["row", "c"], size):
        is_row = run.str.starts_with("row")
        stated = _attribute("r").cast(pl.Int64).fill_null(0)
        lines = run.filter(is_row).to_frame().select((stated - _INDEX).cum_max().clip(last_line + 1) + _INDEX)
        if (last_line := lines.item(-1, 0)) > MAX_ROWS:
            raise book.too_large(f"over {MAX_ROWS:,} rows")
        cells = _written_cells(run.filter(~is_row), (is_row.cum_sum() - 1).filter(~is_row), book)
        exact, shown = boxes_of(cells, shared, book.day_zero)
        line = lines.to_series().cast(pl.UInt32).gather(cells["row"])
        cells = cells.select("position", "uncalculated", line=line, exact=exact, shown=shown)
        yield cells.filter((pl.col("exact") != EMPTY) | pl.col("uncalculated"))


def rows_of(cells: pl.DataFrame) -> Iterator[tuple[int, list[str]]]:
    """Each line with its boxes, for the few rows that are looked at one by one."""
    for line, positions, boxes in cells.group_by("line", maintain_order=True).agg("position", "shown").iter_rows():
        row = dict(zip(positions, boxes, strict=True))
        yield line, [row.get(position, EMPTY) for position in range(max(row) + 1)]


def texts_of(cells: pl.DataFrame) -> Iterator[tuple[int, list[str]]]:
    return ((line, [box[1:] for box in boxes]) for line, boxes in rows_of(cells))


def _written_cells(markup: pl.Series, rows: pl.Series, book: Workbook) -> pl.DataFrame:
    """`row`, `position`, the `type` that the cell states, its style's `display`, `text` and `uncalculated`."""
    tags, contents = markup.str.splitn(">", 2).struct.unnest()
    cells = _attributes(tags, book).with_columns(row=rows, text=texts_in(contents))
    formulas = contents.str.contains("<f", literal=True)
    # A cell that does not state its place follows the one before it.
    stated = pl.col("position").fill_null(pl.when(_ROW.ne_missing(_ROW.shift())).then(0))
    cells = cells.with_columns(
        position=(stated - _INDEX).forward_fill() + _INDEX,
        uncalculated=pl.col("text").is_null() & ~pl.col("type").is_in(["str", "inlineStr"]) & formulas,
    )
    if cells.select(((_ROW.cast(pl.Int64) * 2**32 + pl.col("position")).diff() <= 0).any()).item():
        return cells.unique(["row", "position"], keep="last").sort("row", "position")
    return cells


def _attributes(tags: pl.Series, book: Workbook) -> pl.DataFrame:
    """Less the number of their row, few tags differ, so only those are taken apart."""
    tags = tags.str.replace("([A-Z])[0-9]+", "$1")
    distinct = tags.unique()
    letters, styles, types = distinct.to_frame().select(_attribute(name).alias(name) for name in "rst")
    found = {
        "position": pl.Series([each and _position(each) for each in letters], dtype=pl.Int64),
        "display": pl.Series([book.displays.get(int(style or 0), "number") for style in styles], dtype=pl.String),
        "type": types.fill_null("n"),
    }
    return pl.DataFrame(found)[tags.cast(pl.Enum(distinct)).to_physical().cast(pl.UInt32)]


def _attribute(name: str) -> pl.Expr:
    return pl.first().str.extract(rf"""^[^>]*?\s{name}\s*=\s*["']([^"']+)""")


def _position(letters: str) -> int:
    if not re.fullmatch("[A-Z]{1,3}", letters):
        raise ValueError(f"a cell has {letters!r} as its column")
    return sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters))) - 1


def _shared_texts(book: Workbook) -> pl.Series:
    """As boxes."""
    texts, held = pl.Series(dtype=pl.String), 0.0
    for run in elements(book, book.texts_part, ["si"], MIB) if book.texts_part else ():
        texts.append(own := TAGS[Kind.STRING] + texts_in(run))
        if (held := held + own.estimated_size() + 16 * len(own)) > MAX_HELD_TEXT_BYTES:
            raise book.too_large(f"distinct texts that take over {MAX_HELD_TEXT_BYTES // MIB} MiB")
    return texts.rechunk()
