"""Collecting steps, and knowing for which rows the current piece of the program counts as evaluated."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import NamedTuple

import polars as pl
from msgspec.structs import replace

from holdback.cxl.lowering.value import CONVERSION_REMEDY, Value, mismatch, null
from holdback.cxl.machine.loop import Expansion, Loop
from holdback.cxl.machine.run import TEMPORARY
from holdback.cxl.machine.steps import Apply, Assign, Case, Check, Log, Reserve, Step, Warn
from holdback.cxl.syntax.source import Source
from holdback.errors import Refused
from holdback.values import ANY, NULL, STRING, Kind, Type, decimals, unbox

MAX_BYTES = 10 * 2**20  # of a string, array or map that a program builds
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
    def only_if(self, condition: pl.Expr) -> Iterator[None]:
        before = self.guard, self.known
        self.guard, self.known = self.column(self._guarded(condition)), dict(self.known)
        yield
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

    def apply(self, function: Callable[..., pl.Series], *arguments: pl.Expr) -> pl.Expr:
        result = self.fresh()
        self.steps.append(Apply(function, tuple(self.name(self.reached(each)) for each in arguments), result))
        return pl.col(result)

    def decimal(self, result: decimals.Result, operands: Sequence[Value], *what: str | Value) -> Value:
        """The result of a decimal operation, whose overflow fails the row."""
        value = self.stored(Value(result.value, result.type))
        if not result.overflow.meta.is_literal():
            lost = pl.all_horizontal(value.expr.is_null(), *(operand.expr.is_not_null() for operand in operands))
            self.fail(lost, *what, " is too large for a decimal, which holds 20 digits before the point")
        return value

    def bounded(self, value: pl.Expr, size: pl.Expr, *what: str | Value) -> pl.Expr:
        """Fails the rows whose new string would have too many bytes, and makes `value` null so that none is built."""
        too_long = self.column(size > MAX_BYTES)
        self.fail(too_long, *what, " makes a string larger than 10 MiB")
        return pl.when(~too_long).then(value)

    def reserve(self, size: pl.Expr) -> None:
        """For a step that may take far more bytes for a row than its operands do."""
        self.steps.append(Reserve(self.name(size)))

    def concatenated(self, *texts: pl.Expr) -> pl.Expr:
        first, *rest = texts = tuple(text if text.meta.is_literal() else self.column(text) for text in texts)
        size = pl.sum_horizontal((text.str.len_bytes().cast(pl.Int64) for text in texts), ignore_nulls=False)
        return pl.concat_str(self.bounded(first, size, "joining these texts"), *rest)

    def dispatch(
        self,
        operands: Sequence[Value],
        cases: Iterable[Sequence[Kind]],
        lower: Callable[..., Value],
        type_: Type,
        futile: str = "",
    ) -> Value:
        """`lower(*operands)` where their kinds are one of the cases, and null elsewhere.

        Each case of an Any is lowered for itself and converted to `type_`. Without one, the result keeps its own type.
        `futile` says what the result always is if no case can apply, for a warning.
        """
        settled = all(operand.type != ANY for operand in operands)
        operands = [operand.known for operand in operands]
        fitting = [case for case in cases if all(v.kind in (k, Kind.ANY) for v, k in zip(operands, case, strict=True))]
        if not fitting:
            if futile and all(operand.type != NULL for operand in operands):
                kinds = " and ".join(operand.kind for operand in operands)
                self.warn(f"with {kinds}, {futile}", CONVERSION_REMEDY)
            return null(type_)
        if any(operand.type == ANY for operand in operands):
            return Value(pl.coalesce([self._case(operands, case, lower, type_) for case in fitting]), type_)
        result = lower(*operands)
        if settled or result.type == type_:
            return result
        result = self.stored(result)
        return Value(result.as_type(type_), type_, unboxed=result if type_ == ANY else None)

    def _case(self, operands: Sequence[Value], case: Sequence[Kind], lower: Callable[..., Value], type_: Type) -> str:
        pairs = list(zip(operands, case, strict=True))
        with self.only_if(pl.all_horizontal([value.holds(kind) for value, kind in pairs if value.type == ANY])):
            condition = self._name_of(self.guard) or ""
            with self.apart() as body:
                unboxed = [
                    self.stored(Value(unbox(value.expr, Type(kind)), Type(kind))) if value.type == ANY else value
                    for value, kind in pairs
                ]
                result = self.assign(self.reached(self.stored(lower(*unboxed)).as_type(type_)))
        self.steps.append(Case(body=body, result=result, condition=condition, dtype=type_.dtype))
        return result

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
