"""The order in which a Combine joins its inputs, and what must hold at each step."""

import operator
from collections.abc import Iterator, Sequence

import polars as pl
from msgspec import Struct

from holdback.cxl import Conjunct, Expression
from holdback.errors import Refused
from holdback.nodes.combine.inputs import Side
from holdback.runtime import stack
from holdback.values import ANY, DATE, DATETIME, FLOAT, Kind, Sifted, Type, comparable, convert, hidden, unify

_MIRRORED = {"==": "==", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Comparison(Struct, frozen=True):
    """`build <operator> joined`. Each side's value goes in `column`, and is null where it can match nothing."""

    column: str
    operator: str
    build: Expression
    joined: Expression

    @property
    def common(self) -> Type:
        types = self.build.type, self.joined.type
        return unify(*types) or (DATETIME if {*types} == {DATE, DATETIME} else ANY)

    @property
    def exact(self) -> bool:
        """Otherwise equal keys only narrow the search, and CXL's own comparison decides."""
        if self.operator != "==" and self.common.kind in (Kind.BOOL, Kind.ARRAY, Kind.MAP):
            return False
        return self.common != ANY and (self.common != FLOAT or self.build.type == self.joined.type)

    def key(self, type_: Type) -> pl.Expr:
        common, value = self.common, pl.col(self.column)
        value = value.cast(common.dtype) if common == DATETIME else convert(value, type_, common)
        if common == FLOAT:
            value = pl.when(value.is_not_nan() if self.operator == "==" else value.is_finite()).then(value)
        key = comparable(value, common)
        return (key.cast(pl.UInt8) if common.kind in (Kind.BOOL, Kind.NULL) else key).alias(self.column)


class Link(Struct, frozen=True):
    side: Side
    comparisons: list[Comparison]
    residuals: list[Expression]

    @property
    def columns(self) -> list[str]:
        return [one.column for one in self.comparisons]

    @property
    def equalities(self) -> list[str]:
        return [one.column for one in self.comparisons if one.operator == "=="]

    @property
    def ranges(self) -> dict[str, str]:
        return {one.column: one.operator for one in self.comparisons if one.operator != "=="}

    def keyed(self, frame: pl.DataFrame, build: bool) -> Sifted:
        """With one side's value of each comparison. A row stops at its first failure."""
        faults = []
        for one in self.comparisons:
            expression = one.build if build else one.joined
            frame, failed = expression.evaluate(frame, one.column)
            frame = frame.with_columns(one.key(expression.type))
            if failed is not None:
                faults.append(failed.drop(self.columns, strict=False))
        return Sifted(frame, stack(faults) if faults else None)

    def relevant(self, firsts: bool, build: pl.DataFrame, bounds: pl.DataFrame) -> pl.DataFrame:
        """The build rows that can matter to some rows, of which only the least and greatest values are known.

        With `firsts`, nothing of a key matters after two rows that are in range for all.
        """

        def in_range(for_all: bool) -> pl.Expr:
            tests = []
            for name, symbol in self.ranges.items():
                values = pl.lit(bounds[name])
                bound = values.min() if for_all == ("<" in symbol) else values.max()
                tests.append(_COMPARE[symbol](pl.col(name), bound))
            return pl.all_horizontal(pl.repeat(True, pl.len()), *tests)

        build = build.filter(in_range(for_all=False))
        if not firsts:
            return build
        earlier = in_range(for_all=True).cum_sum().shift(fill_value=0)
        return build.filter((earlier.over(self.equalities) if self.equalities else earlier) < 2)


def links(conjuncts: Sequence[Conjunct], driver: Side, builds: Sequence[Side], at: str) -> Iterator[Link]:
    """Each takes the earliest listed input that a comparison links to those already joined."""
    joined, waiting, pending = {driver.qualifier}, list(builds), list(conjuncts)
    while waiting:
        reachable = {name for one in pending if one.operator and one.qualifiers & joined for name in one.qualifiers}
        side = next((side for side in waiting if side.qualifier in reachable), None)
        if side is None:
            fault = f"`where` does not link `{waiting[0].qualifier}` to the other inputs by an equality or a range"
            raise Refused(fault, code="E305", at=at, remedy="compare a column of each input, as in `a.id == b.id`")
        waiting.remove(side)
        joined.add(side.qualifier)
        comparisons: list[Comparison] = []
        residuals = []
        for conjunct in [one for one in pending if one.qualifiers <= joined]:
            pending.remove(conjunct)
            comparison = _comparison(conjunct, side.qualifier, hidden(f"join key {len(comparisons)}"))
            if comparison:
                comparisons.append(comparison)
            if not (comparison and comparison.exact):
                residuals.append(conjunct.condition)
        yield Link(side, comparisons, residuals)


def _comparison(conjunct: Conjunct, build: str, column: str) -> Comparison | None:
    if not (conjunct.operator and conjunct.left and conjunct.right):
        return None
    if conjunct.left_qualifier == build:
        return Comparison(column, conjunct.operator, conjunct.left, conjunct.right)
    return Comparison(column, _MIRRORED[conjunct.operator], conjunct.right, conjunct.left)
