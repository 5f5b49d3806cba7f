"""Collecting steps, and knowing for which rows the current piece of the program counts as evaluated."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import NamedTuple

import polars as pl
from msgspec.structs import replace

from holdback.cxl.lowering.value import Value, null
from holdback.cxl.machine.loop import Expansion, Loop
from holdback.cxl.machine.run import TEMPORARY
from holdback.cxl.machine.steps import Apply, Assign, Check, Log, Reserve, Step, Warn
from holdback.cxl.syntax.source import Source, mismatch
from holdback.errors import Refused
from holdback.values import STRING, Kind

MAX_LOOP_DEPTH = 100
MAX_COLUMNS = 60_000  # of intermediate results; an operation on Any values takes a few for each type
_SHOWN_CHARACTERS = 60


class Item(NamedTuple):
    """What the body of a loop makes of an element."""

    value: pl.Expr
    keep: pl.Expr | None = None  # whether it goes into the result; None for always
    last: pl.Expr | None = None  # whether the loop ends with it


class Builder:
    """Polars computes every step for every row. So a step must never raise, and only `fail` has an effect on a row."""

    def __init__(self, *, lenient: bool = False) -> None:
        self.steps: list[Step] = []
        self.guard: pl.Expr | None = None  # a column that is true for the rows that reach this point; None for all
        self.known: dict[int, Value] = {}  # values that every row at this point has already evaluated
        self.lenient = lenient  # around aggregate calls, dividing by zero and ordering a null are harmless
        self._spot = Source(""), 0  # of the node that is being lowered
        self._numbers = count()
        self._loops = 0

    def fresh(self) -> str:
        if (number := next(self._numbers)) > MAX_COLUMNS:
            raise too_large()
        return f"{TEMPORARY}{number}"

    def assign(self, expr: pl.Expr) -> str:
        name = self.fresh()
        self.steps.append(Assign((expr.alias(name),)))
        return name

    def name(self, expr: pl.Expr) -> str:
        return expr.meta.output_name() if expr.meta.is_column() else self.assign(expr)

    def column(self, expr: pl.Expr) -> pl.Expr:
        """`expr`, computed once however often the result is used."""
        return pl.col(self.name(expr))

    def stored(self, value: Value) -> Value:
        if value.literal is not None:
            return value
        return replace(value, expr=self.column(value.expr), unboxed=value.unboxed and self.stored(value.unboxed))

    def reached(self, expr: pl.Expr) -> pl.Expr:
        """`expr`, but null for the rows that do not reach this point: for work that is too costly to waste."""
        return expr if self.guard is None else pl.when(self.guard).then(expr)

    @contextmanager
    def at(self, source: Source, offset: int) -> Iterator[None]:
        """Points warnings, and the refusals that have no place yet, at this spot."""
        before, self._spot = self._spot, (source, offset)
        try:
            yield
        except Refused as refusal:
            refusal.place = refusal.place or source.place(offset)
            raise
        self._spot = before

    @contextmanager
    def only_if(self, condition: pl.Expr) -> Iterator[str]:
        """Gives the column that is true for the rows that get inside."""
        before, inside = (self.guard, self.known), self.name(self._guarded(condition))
        self.guard, self.known = pl.col(inside), dict(self.known)
        yield inside
        self.guard, self.known = before

    @contextmanager
    def apart(self) -> Iterator[list[Step]]:
        """Collects steps in a list of their own."""
        before = self.steps, self.known
        self.steps, self.known = [], dict(self.known)
        yield self.steps
        self.steps, self.known = before

    def fail(
        self,
        condition: pl.Expr,
        *message: str | Value | pl.Expr,
        category: str | None = None,
        blame: Value | None = None,
    ) -> None:
        """Fails the rows that reach this point with the condition true, and blames the message's first value."""
        culprit = next((part.text() for part in (blame, *message) if isinstance(part, Value)), null(STRING).expr)
        detail = pl.concat_str(map(_shown, message))
        self.steps.append(Check(self.name(self._guarded(condition)), detail, culprit, category))

    def warn(self, message: str, remedy: str, *, where: pl.Expr | None = None) -> None:
        """Of what the language allows but nobody means. With `where`, only once a row gets here with that true."""
        source, offset = self._spot
        if where is None:
            source.warn(offset, message, remedy)
        else:
            self.steps.append(Warn(self.name(self._guarded(where)), partial(source.warn, offset, message, remedy)))

    def log(self, level: int, message: pl.Expr) -> None:
        self.steps.append(Log(level, self._name_of(self.guard), message))

    def apply(self, function: Callable[..., pl.Series], *arguments: pl.Expr, cheap: bool = False) -> pl.Expr:
        """Unless it is `cheap`, the function gets nulls for the rows that do not reach this point."""
        result = self.fresh()
        names = tuple(self.name(each if cheap else self.reached(each)) for each in arguments)
        self.steps.append(Apply(function, names, result))
        return pl.col(result)

    def reserve(self, size: pl.Expr) -> None:
        """For a step that may take far more bytes for a row than its operands do."""
        self.steps.append(Reserve(self.name(size)))

    def loop(
        self,
        lists: pl.Expr,
        body: Callable[[pl.Expr], Item],
        *,
        splice: bool = False,
        expansion: Expansion | None = None,
    ) -> pl.Expr:
        """The list of each row's items."""
        if self._loops == MAX_LOOP_DEPTH:
            raise mismatch(f"loops are nested more than {MAX_LOOP_DEPTH} deep", "name the inner ones with `let`")
        source, element, guard, outer_guard = self.name(lists), self.fresh(), self._name_of(self.guard), self.guard
        self.guard, self._loops = None, self._loops + 1
        with self.apart() as steps:
            made = body(pl.col(element))
            item, keep, last = self.name(made.value), self._name_of(made.keep), self._name_of(made.last)
        self.guard, self._loops = outer_guard, self._loops - 1
        result = self.fresh()
        self.steps.append(Loop(
            body=steps, result=result, source=source, element=element, guard=guard, item=item, keep=keep, last=last,
            splice=splice, expansion=expansion,
        ))  # fmt: skip
        return pl.col(result)

    def _guarded(self, condition: pl.Expr) -> pl.Expr:
        return condition if self.guard is None else self.guard & condition

    def _name_of(self, condition: pl.Expr | None) -> str | None:
        return None if condition is None else self.name(condition)


def too_large() -> Refused:
    return mismatch("this is too large once it is written out", "compute its parts in separate transforms")


def _shown(value: str | Value | pl.Expr) -> pl.Expr:
    if not isinstance(value, Value):
        return pl.lit(value) if isinstance(value, str) else value
    text = value.text()
    cut = pl.when(text.str.len_chars() > _SHOWN_CHARACTERS).then(text.str.head(_SHOWN_CHARACTERS) + "…").otherwise(text)
    if value.kind in (Kind.STRING, Kind.ANY):
        cut = pl.when(value.holds(Kind.STRING)).then('"' + cut + '"').otherwise(cut)
    return cut.fill_null("null")
