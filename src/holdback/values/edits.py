"""Changing a boxed map at a path such as `a.b[0].c`: its text is cut open one step at a time, and joined again."""

import polars as pl

from holdback.values.boxes import ITEM, TAGS, escaped, holds, label_of, unescaped, up_to
from holdback.values.series import spread
from holdback.values.types import Kind

MAX_LEVELS = 64

_SEGMENT = r"[^.\[\]]+(?:\[[0-9]{1,18}\])*"
_HOLDER, _STEPS, _LABEL, _BEFORE, _REST, _CHILD = map(pl.col, ["holder", "steps", "label", "before", "rest", "child"])


def edited(maps: pl.Series, paths: pl.Series, boxes: pl.Series | None = None) -> pl.Series:
    """With `boxes` set at the paths, or else without what is there. Null where a path cannot be followed."""
    path = pl.when(pl.col("path").str.contains(rf"^{_SEGMENT}(?:\.{_SEGMENT})*$")).then("path")
    steps = path.str.replace_all("[", ".[", literal=True).str.split(".")
    rows = pl.DataFrame([maps.alias("holder"), paths.alias("path"), *([] if boxes is None else [boxes.alias("new")])])
    return _edited(rows.with_columns(steps=steps).drop("path"), 0)


def _edited(rows: pl.DataFrame, depth: int) -> pl.Series:
    cut = _cut_open(rows, _STEPS.list.get(depth, null_on_oob=True))
    found, after = _REST != "", _REST.str.strip_prefix(_LABEL + _CHILD)
    arrived = _STEPS.list.len().clip(upper_bound=MAX_LEVELS + 1) == depth + 1  # a level too many will fail the row
    new = _LABEL + escaped(pl.col("new")) if "new" in rows else pl.when(found).then(pl.lit(""))
    if len(further := cut.select(~arrived & _BEFORE.is_not_null()).to_series().arg_true()):
        inner = cut[further].with_columns(
            holder=pl.when(found).then(unescaped(_CHILD)).otherwise(pl.lit(TAGS[Kind.MAP]))
        )
        cut = cut.with_columns(inner=spread(_edited(inner[rows.columns], depth + 1), further, rows.height))
        new = pl.when(arrived).then(new).when(pl.col("inner").is_not_null()).then(_LABEL + escaped(pl.col("inner")))
    return cut.select(_BEFORE + new + after).to_series()


def _cut_open(rows: pl.DataFrame, step: pl.Expr) -> pl.DataFrame:
    """A holder is `before`, then `rest`, which begins with `label` and `child` or is empty if a map lacks the key."""
    rows = rows.with_columns(step=step, is_index=step.str.starts_with("["))
    step, is_index = pl.col("step"), pl.col("is_index")
    index = pl.when(is_index).then(step).str.strip_chars("[]").cast(pl.Int64)
    array = pl.when(is_index, holds(_HOLDER, Kind.ARRAY)).then(_HOLDER)
    long_enough = array.str.count_matches(ITEM, literal=True) > index
    before_element = pl.when(long_enough).then(array).str.split(ITEM).list.head(index.fill_null(0) + 1).list.join(ITEM)
    before_entry = up_to(pl.when(~is_index, holds(_HOLDER, Kind.MAP)).then(_HOLDER), _LABEL)
    return (
        rows.with_columns(label=pl.when(is_index).then(pl.lit(ITEM)).otherwise(label_of(step)))
        .with_columns(before=pl.coalesce(before_entry, before_element))
        .with_columns(rest=_HOLDER.str.strip_prefix(_BEFORE))
        .with_columns(child=up_to(_REST.str.strip_prefix(_LABEL), ITEM))
    )
