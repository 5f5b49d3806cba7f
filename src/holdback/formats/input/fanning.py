"""`split_to_rows`: a row for each occurrence of a field. The rows come a slice at a time, however they multiply."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from holdback.formats.input.config import SplitToRows
from holdback.formats.input.fields import KEY, VALUE, Fields
from holdback.formats.input.reader import BROKEN, ReadBlock, Records
from holdback.formats.input.weights import slices
from holdback.formats.schema import Column

MAX_ROWS = 1_000_000  # made from one record

_LEAST_BUDGET = 2**16
_ENTRY_BYTES = 24
_LAST = pl.lit(2**32 - 1, pl.UInt32)


class Occurrences(NamedTuple):
    """Entries have the column `order`, which places them among the others of their row."""

    outer: pl.DataFrame  # the entries that lie outside the field
    rows: pl.Series  # the row of each occurrence
    inner: pl.DataFrame  # the occurrences' own entries, under their new names; their `row` is a place in `rows`


@dataclass(frozen=True)
class Shape(ABC):
    """How one format's entries nest, and how they become cells."""

    columns: Sequence[Column]
    splits: Sequence[SplitToRows]
    extras: bool

    @abstractmethod
    def occurrences(self, fields: Fields, index: int) -> Occurrences:
        """Of the field of the split at `index`."""

    @abstractmethod
    def cells(self, fields: Fields) -> pl.DataFrame: ...


def fanned(parts: Iterable[Fields], shape: Shape, budget: int) -> Iterator[ReadBlock]:
    """The blocks count no lines of their own, so LINE must be that of the file."""
    for fields in parts:
        last, made = -1, 0
        numbered = fields._replace(records=fields.records.with_row_index("record"))
        for records, entries, blame in _split(numbered, shape, 0, max(budget, _LEAST_BUDGET)):
            counts = records.group_by("record", maintain_order=True).len()
            counts = counts.with_columns(pl.col("len") + (pl.col("record") == last) * made)
            for record in counts.filter(pl.col("len") > MAX_ROWS)["record"]:
                fault = f"`split_to_rows` makes more than the limit of {MAX_ROWS:,} rows from one record"
                remedy = "its entries multiply; read each of these fields with a Source of its own"
                raise fields.fault(record, fault, remedy)
            last, made = counts.row(-1)
            yield ReadBlock(Records(shape.cells(Fields(records.drop("record"), entries, blame)), 0))


def _split(fields: Fields, shape: Shape, index: int, budget: int) -> Iterator[Fields]:
    if index == len(shape.splits):
        yield fields
        return
    split, records = shape.splits[index], fields.records
    outer, rows, inner = shape.occurrences(fields._replace(entries=fields.entries.with_row_index("order")), index)
    if split.position_column is not None:
        outer, inner = (entries.filter(KEY.ne(split.position_column)) for entries in (outer, inner))

    items = rows.to_frame("parent").with_row_index("item")
    plan = records.select(pl.int_range(pl.len(), dtype=pl.UInt32).alias("parent"))
    plan = plan.join(items, on="parent", how="left", maintain_order="left_right")
    if not split.keep_empty:
        broken = records[BROKEN].gather(plan["parent"]).is_not_null() if BROKEN in records else False
        plan = plan.filter(plan["item"].is_not_null() | broken)
    plan = plan.with_columns(position=pl.col("item") - pl.col("item").first().over("parent") + 1)
    outer, inner = outer.rename({"row": "parent"}), inner.rename({"row": "item"})
    weights = _weights(plan, outer, "parent") + _weights(plan, inner, "item") + _ENTRY_BYTES

    # An array that a later split takes apart weighs far more then than as text.
    for offset, length in slices(weights, budget if split is shape.splits[-1] else budget // 16):
        part = plan.slice(offset, length).with_row_index("row")
        made = Fields(records[part["parent"]], _entries(part, outer, inner, split), fields.blame)
        yield from _split(made, shape, index + 1, budget)


def _weights(plan: pl.DataFrame, entries: pl.DataFrame, owner: str) -> pl.Series:
    weight = (KEY.str.len_bytes() + VALUE.str.len_bytes().fill_null(0) + _ENTRY_BYTES).cast(pl.Int64)
    totals = entries.group_by(owner).agg(weight=weight.sum())
    return plan.select(owner).join(totals, on=owner, how="left", maintain_order="left")["weight"].fill_null(0)


def _entries(plan: pl.DataFrame, outer: pl.DataFrame, inner: pl.DataFrame, split: SplitToRows) -> pl.DataFrame:
    def copies(entries: pl.DataFrame, owner: str) -> pl.DataFrame:
        near = entries.filter(pl.col(owner).is_between(plan[owner].min() or 0, plan[owner].max() or 0))
        return plan.select("row", owner).join(near, on=owner, maintain_order="left_right").drop(owner)

    own, repeated = copies(inner, "item"), copies(outer, "parent")
    if repeated["key"].is_in(own["key"].unique().implode()).any():
        repeated = repeated.join(own, on=["row", "key"], how="anti", maintain_order="left")
    parts = [repeated, own]
    if split.position_column is not None:
        position = {"key": pl.lit(str(split.position_column)), "value": pl.col("position").cast(pl.String)}
        parts.append(plan.drop_nulls("item").select("row", **position, order=_LAST))
    entries = pl.concat(parts, how="diagonal")
    return entries.sort(pl.col("row").cast(pl.UInt64) * 2**32 + pl.col("order"), maintain_order=True).drop("order")
