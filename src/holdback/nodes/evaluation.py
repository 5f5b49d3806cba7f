"""Small steps that several kinds of node share."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

import polars as pl

from holdback.runtime import Notes, Rows, Stream, Table
from holdback.runtime.blocks import Block, size_of
from holdback.values import DETAIL, FIELD, VALUE, Columns, Sifted, convert, group_key, hidden, text, unkeyable

INDEX = hidden("index")  # a row's place in its batch
ARRIVAL = hidden("arrival")  # as `Layout.arrival` gives it


def sift(frame: pl.DataFrame, failing: pl.Expr | pl.Series, why: Mapping[str, pl.Expr]) -> Sifted:
    """`failing` is never null."""
    mask = frame.select(failing).to_series() if isinstance(failing, pl.Expr) else failing
    if not mask.any():
        return Sifted(frame)
    return Sifted(frame.filter(~mask), frame.filter(mask).with_columns(**why))


def widened(columns: Columns, common: Columns) -> list[pl.Expr]:
    """Those of the columns whose common type is another than their own, converted to it."""
    changed = {name: type_ for name, type_ in columns.items() if type_ != common[name]}
    return [convert(pl.col(name), type_, common[name]).alias(name) for name, type_ in changed.items()]


def deal(branches: Stream[list[pl.DataFrame]]) -> list[Rows]:
    """Each item has a frame for each branch. They are parked apart, so that none reads the rows of the others."""
    size = branches.engine.limits.batch_bytes

    def keep(items: Iterable[list[pl.DataFrame]], notes: Notes) -> list[list[list[Block]]]:
        return [[[notes.store.keep(piece) for piece in cut(frame, size)] for frame in frames] for frames in items]

    by_branch = zip(*chain.from_iterable(branches.results(keep)), strict=True)
    return [Table(list(chain.from_iterable(blocks))).stream(branches.engine) for blocks in by_branch]


def cut(frame: pl.DataFrame, size: int) -> list[pl.DataFrame]:
    """One or more even slices, each of at most about `size` bytes."""
    count = size_of(frame) // size + 1
    return list(frame.iter_slices(-(-frame.height // count))) if frame.height else [frame]


class Grouping:
    """The hidden flat columns by which rows group."""

    def __init__(self, names: Sequence[str], columns: Columns) -> None:
        self.types = {name: columns[name] for name in names}
        self.keys = {hidden(f"group {name}"): group_key(pl.col(name), type_) for name, type_ in self.types.items()}
        self.keys = self.keys or {hidden("group"): pl.repeat(True, pl.len())}
        unfit = {name: unkeyable(pl.col(name), type_) for name, type_ in self.types.items()}
        self.unfit = {name: condition for name, condition in unfit.items() if condition is not None}

    def sift(self, frame: pl.DataFrame) -> Sifted:
        """Fails the rows whose key is NaN, an array or a map."""
        if not self.unfit:
            return Sifted(frame)
        field = pl.coalesce(pl.when(unfit).then(pl.lit(name)) for name, unfit in self.unfit.items())
        shown = {name: text(pl.col(name), self.types[name]) for name in self.unfit}
        value = pl.coalesce(pl.when(unfit).then(shown[name]) for name, unfit in self.unfit.items())
        detail = pl.format("rows cannot be grouped by `{}` where it is NaN, an array or a map", field)
        return sift(frame, pl.any_horizontal(self.unfit.values()), {FIELD: field, VALUE: value, DETAIL: detail})
