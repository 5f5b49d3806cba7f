"""Plain and weighted averages, as quotients of exact sums."""

from collections.abc import Sequence

import polars as pl

from holdback.values import decimals
from holdback.values.states import Aggregator, Count, Finished
from holdback.values.sums import ExactSum, sum_of
from holdback.values.types import DECIMAL, FLOAT, Kind, Type


class _Quotient(Aggregator):
    def __init__(self, prefix: str, dividend: Aggregator, divisor: Aggregator) -> None:
        super().__init__(prefix, DECIMAL if dividend.type.kind is Kind.DECIMAL else FLOAT)
        self._dividend = dividend
        self._divisor = divisor

    def merge(self, columns: Sequence[str]) -> list[pl.Expr]:
        return self._dividend.merge(columns) + self._divisor.merge(columns)

    def finish(self, states: pl.DataFrame) -> Finished:
        if self.type == FLOAT:
            divisor = _as_float(self._divisor, states)
            return pl.when(divisor != 0).then(_as_float(self._dividend, states) / divisor), None
        (dividend, dividend_overflow), (divisor, divisor_overflow) = (
            part.finish(states) for part in (self._dividend, self._divisor)
        )
        value, _, overflow = decimals.divide((dividend, self._dividend.type), (divisor, self._divisor.type))
        return value, pl.any_horizontal(o for o in (dividend_overflow, divisor_overflow, overflow) if o is not None)


class Average(_Quotient):
    def __init__(self, prefix: str, type_: Type) -> None:
        super().__init__(prefix, sum_of(prefix + "sum:", type_), Count(prefix))

    def start(self, frame: pl.DataFrame, arguments: Sequence[pl.Expr], arrival: pl.Expr) -> list[pl.Expr]:
        return self._dividend.start(frame, arguments, arrival) + self._divisor.start(frame, arguments, arrival)


class WeightedAverage(_Quotient):
    def __init__(self, prefix: str, value_type: Type, weight_type: Type) -> None:
        self._types = (value_type, weight_type)
        self._exact = Kind.DECIMAL in (value_type.kind, weight_type.kind)
        product_type = self._product(pl.col("value"), pl.col("weight")).type
        super().__init__(prefix, sum_of(prefix + "products:", product_type), sum_of(prefix + "weights:", weight_type))

    def start(self, frame: pl.DataFrame, arguments: Sequence[pl.Expr], arrival: pl.Expr) -> list[pl.Expr]:
        value, weight = arguments
        product = self._product(value, weight)
        return [
            *self._dividend.start(frame, [product.value], arrival),
            *self._divisor.start(frame, [pl.when(value.is_not_null()).then(weight)], arrival),
            *([product.overflow.alias(self.prefix + "overflow")] if self._exact else []),
        ]

    def merge(self, columns: Sequence[str]) -> list[pl.Expr]:
        return super().merge(columns) + [state.any() for state in self._present(columns, "overflow")]

    def finish(self, states: pl.DataFrame) -> Finished:
        value, overflow = super().finish(states)
        if overflow is None:
            return value, None
        return value, overflow | self._state(states, "overflow", pl.Boolean).fill_null(False)

    def _product(self, value: pl.Expr, weight: pl.Expr) -> decimals.Result:
        if self._exact:
            return decimals.multiply((value, self._types[0]), (weight, self._types[1]))
        return decimals.Result(value.cast(pl.Float64) * weight.cast(pl.Float64), FLOAT)


def _as_float(total: Aggregator, states: pl.DataFrame) -> pl.Expr:
    """A sum of Ints need not fit an Int on its way to an average."""
    return (total.units(states) if isinstance(total, ExactSum) else total.finish(states)[0]).cast(pl.Float64)
