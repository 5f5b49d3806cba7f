"""A total's index, which it keeps however often its Aggregate runs again."""

from collections.abc import Sequence
from operator import add

import polars as pl

from holdback.nodes.run import Run
from holdback.runtime import Rows, Table, concat, lookup, numbered, park
from holdback.values import hidden

TOTAL = hidden("total")


def indexed(groups: Rows, keys: Sequence[str], step: int, run: Run) -> Rows:
    """Groups that have no index yet get the next ones, in their order."""
    if step not in run.revisable:
        return numbered(groups, TOTAL)
    earlier: Table | None = run.memory.get((step, "indexes"))
    taken = earlier.height if earlier else 0
    if earlier:
        groups = lookup(groups, earlier, keys).scan(lambda frame: frame[TOTAL].null_count(), add, taken).map(_fill)
    else:
        groups = numbered(groups, TOTAL)
    groups = park(groups).stream(run.engine)
    new = groups.only(*keys, TOTAL).filter(pl.col(TOTAL) >= taken)
    run.memory[step, "indexes"] = park(concat([earlier.stream(run.engine), new]) if earlier else new)
    return groups


def _fill(batch: tuple[pl.DataFrame, int]) -> pl.DataFrame:
    frame, taken = batch
    index = pl.col(TOTAL)
    return frame.with_columns(index.fill_null(index.is_null().cast(pl.Int64).cum_sum() + (taken - 1)))
