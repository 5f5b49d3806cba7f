"""Closures, comprehensions and `emit each`: explode the lists, run the body on their elements, and regroup."""

from collections.abc import Iterable
from typing import cast

import polars as pl
from msgspec import Struct

from holdback.cxl.machine.run import ROW, TEMPORARY, Crowded, Run, in_pieces
from holdback.cxl.machine.steps import Nested, Write, every_step
from holdback.values.series import listed, spread

MAX_ELEMENTS = 100_000  # that are worked on at once

_PARENT = TEMPORARY + "parent"  # the row that an element came from
_ITEM = TEMPORARY + "item"


class Expansion(Struct, frozen=True):
    """The most rows that `emit each` may make of one."""

    limit: int
    category: str = "expansion_limit_exceeded"

    @property
    def detail(self) -> str:
        return f"`emit each` makes more than {self.limit} rows of this one, which is its `max_expansion`"


class Loop(Nested, frozen=True, kw_only=True):
    """Sets `result` to the list of each row's items. It is null where `source` is."""

    source: str
    element: str
    item: str
    guard: str | None = None
    keep: str | None = None  # the condition under which an element gives its item
    last: str | None = None  # the condition under which the elements after it are not evaluated
    splice: bool = False  # each item is a list of items
    expansion: Expansion | None = None

    def reads(self) -> Iterable[str]:
        return (self.source, *filter(None, [self.guard]), *self.captured)

    def given(self) -> Iterable[str]:
        return (self.element,)

    def taken(self) -> Iterable[str]:
        return (self.item, *filter(None, [self.keep, self.last]))

    def run(self, run: Run) -> None:
        lists = run.frame[self.source]
        rows = (run.living(self.guard) & lists.is_not_null()).arg_true()
        self._refuse_crowd(run, int(lists.list.len().gather(rows).sum()))
        elements = pl.DataFrame({_PARENT: rows, self.element: lists.gather(rows)}).explode(self.element)
        progress = _Progress(self, run)
        pieces = self._pieces(run, elements) or [elements]  # an empty piece still gives the items' type
        for _ in in_pieces(progress.add, *pieces):
            self._refuse_crowd(run, sum(items.height for items in progress.items))
        items = pl.concat(progress.items)
        items = items if items[_PARENT].is_sorted() else items.sort(_PARENT, maintain_order=True)
        result = listed(items[_ITEM], items[_PARENT], lists.len())
        filled = pl.when(lists.is_not_null()).then(pl.lit(result).fill_null(pl.lit([], result.dtype)))
        run.frame = run.frame.with_columns(filled.alias(self.result))

    def _pieces(self, run: Run, elements: pl.DataFrame) -> list[pl.DataFrame]:
        if any(isinstance(step, Write) for step in every_step(self.body)):
            # An element sees what those before it wrote, so all first elements go first, then all second ones.
            places = elements.with_columns(pl.int_range(pl.len()).over(_PARENT).alias(ROW))
            return places.partition_by(ROW, include_key=False)
        # Each element gets its own copy of the lists that the body reads.
        captured = (run.frame[name] for name in self.captured)
        copied = sum(_longest(column) for column in captured if column.dtype == pl.List)
        return list(elements.iter_slices(max(1, MAX_ELEMENTS // (1 + copied // 8))))

    def _refuse_crowd(self, run: Run, count: int) -> None:
        if self.expansion and count > MAX_ELEMENTS and run.frame.height > 1:
            raise Crowded(count // MAX_ELEMENTS + 1)


def _longest(lists: pl.Series) -> int:
    return cast(int | None, lists.list.len().max()) or 0


class _Progress:
    """The items found so far, and the rows that need no more elements."""

    def __init__(self, loop: Loop, run: Run) -> None:
        self.loop, self.run = loop, run
        self.height = run.frame.height
        self.items: list[pl.DataFrame] = []
        self.finished = pl.repeat(False, self.height, eager=True)
        self.counts = pl.zeros(self.height, pl.Int64, eager=True)

    def add(self, piece: pl.DataFrame) -> None:
        loop, run = self.loop, self.run
        if self.finished.any():
            piece = piece.filter(~self.finished.gather(piece[_PARENT]))
        if piece.is_empty() and self.items:
            return
        parents = piece[_PARENT]
        frame = run.gather(loop.captured, parents).hstack([piece[loop.element]])
        body = Run(frame, run.field, run.read).execute(loop.body)
        kept, failed = body.living(loop.keep), ~body.living()
        reached = self._reached(parents, failed | body.living(loop.last) if loop.last else failed)
        items = pl.DataFrame({_PARENT: parents, _ITEM: body.frame[loop.item]}).filter(kept & reached)
        self.items.append(items.explode(_ITEM, keep_nulls=False) if loop.splice else items)
        run.messages += body.messages
        self._pass_on_writes(body, parents)
        if loop.expansion:
            self._count(loop.expansion)
        if body.failures:
            failures = pl.concat(body.failures)
            owners = parents.gather(failures[ROW])
            first = reached.gather(failures[ROW]) & run.living().gather(owners)
            if first.any():
                run.fail_as(failures.with_columns(owners.alias(ROW)).filter(first))

    def _reached(self, parents: pl.Series, stops: pl.Series) -> pl.Series:
        """Marks each row's elements up to its first stop. Those after it count as never evaluated."""
        if not stops.any():
            return ~stops
        places = stops.arg_true()
        places = places.filter(parents.gather(places).is_first_distinct())
        last = spread(places, parents.gather(places), self.height)
        self.finished |= last.is_not_null()
        return (pl.int_range(parents.len(), eager=True) <= last.gather(parents)).fill_null(True)

    def _count(self, expansion: Expansion) -> None:
        counts = self.items[-1][_PARENT].value_counts()
        self.counts += spread(counts["count"], counts[_PARENT], self.height).fill_null(0)
        if (over := (self.counts > expansion.limit) & self.run.living()).any():
            self.run.fail(over, pl.lit(expansion.detail), pl.lit(None, pl.String), expansion.category)
            self.finished |= over

    def _pass_on_writes(self, body: Run, parents: pl.Series) -> None:
        for variable, parts in body.writes.items():
            written = pl.concat(parts).unique(ROW, keep="last")
            rows, values = parents.gather(written[ROW]), written[variable.column]
            self.run.write(variable, rows, values)
            if variable.column in self.run.frame:
                untouched = spread(rows, rows, self.height).is_null()
                current = self.run.frame[variable.column].zip_with(untouched, spread(values, rows, self.height))
                self.run.frame = self.run.frame.with_columns(current)
