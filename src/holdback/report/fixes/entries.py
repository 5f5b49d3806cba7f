"""The rows of a fixes file, matched to the cells that they name."""

from collections.abc import Iterable, Sequence

import polars as pl

from holdback.errors import Place, Refused, did_you_mean
from holdback.nodes.origin import NUMBER_BITS, ORIGIN
from holdback.nodes.source import Source
from holdback.report.fixes.sheet import DROP, EMPTY, WHOLE_LINE
from holdback.runtime import Rows, fold
from holdback.values import ANY, LINE, text

MAX_NAMED = 20

IS_FILLED = (text(pl.col("now"), ANY).str.strip_chars() != "").fill_null(False)
_GROUPED_DIGITS = r"^[0-9]{1,3}([.,'’\s][0-9]{3})+([.,]0{1,2})?$"  # noqa: RUF001 (the Swiss separator)


def located(rows: pl.DataFrame, sources: Sequence[Source]) -> pl.DataFrame:
    """Adds ORIGIN, and `field`: the column as its Source spells it. They are null where the row names no such thing."""
    numbers = {str(source.name): source.number for source in sources}
    step = _one_of("source", list(numbers)).replace_strict(numbers, default=None, return_dtype=pl.Int64)
    field = pl.coalesce(pl.when(step == one.number).then(_one_of("column", _fields(one))) for one in sources)
    check = pl.col("check").str.strip_chars().str.to_lowercase().replace("", None)
    return rows.with_columns((step * (1 << NUMBER_BITS) + _row_number()).alias(ORIGIN), check, field=field)


def answers(rows: pl.DataFrame, sources: Sequence[Source], path: str) -> pl.DataFrame:
    """The rows whose `now` is filled in, as ORIGIN, `field`, `now`, `check` and LINE."""
    rows = located(rows.filter(IS_FILLED), sources)
    for row in rows.filter(pl.col(ORIGIN).is_null() | pl.col("field").is_null()).head(1).iter_rows(named=True):
        raise _misdirected(row, sources, path)
    word = pl.col("now").str.slice(1).str.strip_chars().str.to_lowercase()
    now = pl.when(word.is_in([DROP, EMPTY])).then(pl.col("now").str.head(1) + word).otherwise("now")
    return rows.select(ORIGIN, "field", now.alias("now"), "check", LINE)


def refuse_conflicts(fixes: Rows, cell: Sequence[str], path: str) -> None:
    """`fixes` can be read again."""
    spans = fixes.select(*cell, LINE, least="now", most="now")
    spans = fold(spans, cell, lambda _: [pl.min("least"), pl.max("most"), pl.min(LINE)])
    firsts = spans.map(lambda frame: frame.filter(pl.col("least") != pl.col("most")).bottom_k(MAX_NAMED, by=LINE))
    if (cells := pl.concat(firsts).bottom_k(MAX_NAMED, by=LINE)).height:
        rivals = fixes.map(lambda frame: frame.join(cells, on=cell, how="semi", nulls_equal=True)[LINE])
        raise refusal(path, rivals, "different fixes are given for one cell", "keep one of them")


def refusal(path: str, lines: Iterable[pl.Series], fault: str, remedy: str) -> Refused:
    """There is at least one line."""
    count, first = 0, list[int]()
    for some in lines:
        count, first = count + len(some), sorted([*first, *some.bottom_k(MAX_NAMED)])[:MAX_NAMED]
    named = ", ".join(f"line {line}" for line in first) + (f" and {count - MAX_NAMED} more" * (count > MAX_NAMED))
    return Refused(f"{path} {named}: {fault}", at=Place(path, first[0]), remedy=remedy)


def _fields(source: Source) -> list[str]:
    return [WHOLE_LINE, *dict.fromkeys(str(column.field) for column in source.input.schema)]


def _one_of(column: str, names: Sequence[str]) -> pl.Expr:
    """A spreadsheet may keep or shed the apostrophe that marks a text, and a person may change a letter's case."""
    loose = {name.strip().lower(): name for name in names}
    if len(loose) < len(names):
        loose = {}
    written = pl.col(column)
    bare = written.str.strip_prefix("'")
    folded = bare.str.strip_chars().str.to_lowercase().replace_strict(loose, default=None, return_dtype=pl.String)
    return pl.coalesce(*(pl.when(name.is_in(names)).then(name) for name in (written, bare)), folded)


def _row_number() -> pl.Expr:
    """As a spreadsheet may show it: 17.0, 17,00, 1,700 or 1.7E+03."""
    written = pl.col("row").str.strip_chars().str.strip_prefix("'")
    digits = written.str.replace(r"[.,]0{1,2}$", "").str.replace_all("[^0-9]", "")
    plain = pl.when(written.str.contains(_GROUPED_DIGITS)).then(digits).otherwise(written.str.replace(",", "."))
    number = plain.cast(pl.Float64, strict=False)
    is_row = number.is_between(1, (1 << NUMBER_BITS) - 1) & (number == number.floor())
    return pl.when(is_row).then(number).cast(pl.Int64)


def _misdirected(row: dict[str, str], sources: Sequence[Source], path: str) -> Refused:
    name, column = row["source"] or "", row["column"] or ""
    source = next((one for one in sources if one.name.lower() == name.strip().lstrip("'").lower()), None)
    if source is None:
        fault, remedy = f"`{name[:80]}` is not a Source", did_you_mean(name, (one.name for one in sources))
    elif row["field"] is None:
        fault, remedy = f"`{source.name}` declares no column `{column[:80]}`", did_you_mean(column, _fields(source))
    else:
        fault, remedy = f"`{(row['row'] or '')[:80]}` is not a row number", "restore what `holdback fix` wrote"
    return refusal(path, [pl.Series([row[LINE]])], fault, remedy)
