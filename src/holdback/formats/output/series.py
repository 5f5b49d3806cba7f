"""Steps on whole columns that follow the data: into arrays and maps, and through the kinds that boxes hold.

How deep values nest is not known when a plan is made, so writers work on Series, a level at a time.
Wherever names go along with values, a Series of length one stands for the same name on every row.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

import polars as pl

from holdback import values as boxes
from holdback.values import ANY, CONTAINERS, STRING, Kind, Type
from holdback.values.boxes import TAGS
from holdback.values.series import flags, listed, nulls

_DAY_SECONDS = 86_400
_LOOKUP_ROWS = 10_000  # with fewer, a table of every second costs more than it saves


def through(values: pl.Series, lowering: Callable[..., pl.Expr], *arguments: Any) -> pl.Series:
    """Apply a function that is written for expressions."""
    frame = values.to_frame("v").lazy().with_columns(v=lowering(pl.col("v"), *arguments))
    return frame.collect(engine="in-memory").to_series()


def as_text(values: pl.Series, type: Type, before_time: str = " ") -> pl.Series:
    match type.kind:
        case Kind.STRING:
            return values
        case Kind.DATE:
            return spelled(values, "%Y-%m-%d")
        case Kind.DATETIME if len(values) < _LOOKUP_ROWS or (values.dt.microsecond() != 0).any():
            return values.dt.to_string(f"%Y-%m-%d{before_time}%H:%M:%S%.f")
        case Kind.DATETIME:
            seconds = values.to_physical() // 1_000_000 % _DAY_SECONDS
            return concat(spelled(values.dt.date(), f"%Y-%m-%d{before_time}"), _times_of_day().gather(seconds))
        case Kind.FLOAT if not any_holds(shortest := values.cast(pl.String), "e"):
            return shortest.str.strip_suffix(".0")
    return through(values, boxes.text, type)


def spelled(dates: pl.Series, pattern: str) -> pl.Series:
    """Spelling is slow, and a batch's dates usually span far fewer days than it has rows, so those are looked up."""
    days = dates.to_physical()
    first, last = days.min(), days.max()
    if not isinstance(first, int) or not isinstance(last, int) or last - first > len(days) // 2:
        return dates.cast(pl.Datetime("us")).dt.to_string(pattern)
    span = pl.int_range(first, last + 1, dtype=pl.Int32, eager=True).cast(pl.Date)
    return span.cast(pl.Datetime("us")).dt.to_string(pattern).gather(days - first)


@cache
def _times_of_day() -> pl.Series:
    return (pl.int_range(_DAY_SECONDS, eager=True) * 1_000_000_000).cast(pl.Time).dt.to_string("%H:%M:%S")


def is_all_text(boxed: pl.Series) -> bool:
    """As the extras of a CSV file are."""
    return boxed.str.starts_with(TAGS[Kind.STRING]).all()


def unboxed_text(boxed: pl.Series) -> pl.Series:
    return boxed.str.slice(1)


def any_holds(texts: pl.Series, characters: Iterable[str]) -> bool:
    """One search through the joined column costs a fraction of a search in each text."""
    return texts.str.join().str.contains(f"[{pl.escape_regex(''.join(characters))}]").any()


def holding(texts: pl.Series, characters: Sequence[str]) -> pl.Series:
    """Where a text has one of these rare characters. Null means that it has none."""
    return texts.str.contains_any(list(characters)) if any_holds(texts, characters) else nulls(len(texts), pl.Boolean)


def concat(*parts: pl.Series | str, separator: str = "", skip_nulls: bool = False) -> pl.Series:
    joined = pl.concat_str([pl.lit(part) for part in parts], separator=separator, ignore_nulls=skip_nulls)
    return pl.select(joined.alias("v")).to_series()


def choose(condition: pl.Series, then: pl.Series | str | None, otherwise: pl.Series | str | None) -> pl.Series:
    return pl.select(v=pl.when(pl.lit(condition)).then(pl.lit(then)).otherwise(pl.lit(otherwise))).to_series()


def pick(names: pl.Series, rows: pl.Series) -> pl.Series:
    return names if len(names) == 1 else names.gather(rows)


def by_kind(
    boxed: pl.Series, work: Callable[..., pl.Series], *names: pl.Series, dtype: type[pl.DataType] = pl.String
) -> pl.Series:
    """Call `work(values, type, *names)` on the values of each kind. It must leave nulls null."""
    if is_all_text(boxed):
        return work(unboxed_text(boxed), STRING, *names)
    kinds = through(boxed, boxes.kind_of)
    present = [Type(Kind(kind)) for kind in kinds.unique().sort() if kind != Kind.NULL]
    if len(present) == 1:
        return work(through(boxed, boxes.unbox, present[0]), present[0], *names)
    result = nulls(len(boxed), dtype)
    for held in present:
        rows = (kinds == held.kind.value).arg_true()
        values = through(boxed.gather(rows), boxes.unbox, held)
        result = result.scatter(rows, work(values, held, *(pick(each, rows) for each in names)))
    return result


def contents(containers: pl.Series) -> pl.DataFrame:
    """A line for each item of arrays or entry of maps: its `row`, its `key` if it has one, and its boxed `value`."""
    lines = containers.to_frame("value").with_row_index("row").explode("value", empty_as_null=False, keep_nulls=False)
    return lines.unnest("value") if lines.schema["value"] == pl.Struct else lines


def refilled(containers: pl.Series, items: pl.Series, rows: pl.Series) -> pl.Series:
    """With other items in place of their `contents`. Those that are null or empty stay so."""
    filled = listed(items, rows, len(containers))
    return choose(filled.is_null(), containers, filled)


def rejoin(texts: pl.Series, rows: pl.Series, height: int, separator: str = "") -> pl.Series:
    """Each row's texts as one, or null if it has none."""
    written = texts.is_not_null()
    return listed(texts.filter(written), rows.filter(written), height).list.join(separator)


def anywhere(values: pl.Series, type: Type, kind: Kind, test: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Where a value of this kind meets `test`, at any depth. Null means that none does."""
    if type.kind is kind:
        return test(values)
    if type.kind is Kind.ANY and (kind is Kind.STRING or not is_all_text(values)):
        return by_kind(values, lambda held, its_type: anywhere(held, its_type, kind, test), dtype=pl.Boolean)
    if type.kind in CONTAINERS:
        inside = contents(values)
        return flags(inside["row"].filter(anywhere(inside["value"], ANY, kind, test)), len(values))
    return nulls(len(values), pl.Boolean)
