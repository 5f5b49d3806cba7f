"""Exact sums. They add whole numbers only, so no order or batching of the rows can change them."""

import math
from collections.abc import Sequence

import polars as pl

from holdback.values.binding import bind
from holdback.values.series import nulls
from holdback.values.states import Aggregator, Finished, running_max, running_sum, sum_or_null
from holdback.values.types import DECIMAL, FLOAT, INT, Type
from holdback.values.units import checked_decimal, held_scale, power_of_ten, scale_of, units_of, with_scale

# Up to this scale, one Int128 holds the sum of a trillion of the largest decimals. Past it, units are cut in two.
_NARROW_SCALE = 6
_LOW_DIGITS = 18
_LARGEST_HIGH = 15 * 10**19  # beyond every decimal, yet it takes its low digits back without wrapping

_MANTISSA_BITS = 52
_EXPONENT_BIAS = 1075  # a Float is its 53-bit mantissa times 2 ** (exponent field - this)
_BUCKET_BITS = 32  # leaves an Int128 room for 2 ** 42 rows
_BUCKET_OFFSET = 9  # so that everyday values, from 0.004 to 16 million, share one bucket


class ExactSum(Aggregator):
    """Of Ints or Decimals."""

    def start(self, frame: pl.DataFrame, arguments: Sequence[pl.Expr], arrival: pl.Expr) -> list[pl.Expr]:
        units = units_of(arguments[0], self.type)
        if held_scale(self.type) <= _NARROW_SCALE:
            parts = {"low": units}
        else:
            parts = {"high": units // power_of_ten(_LOW_DIGITS), "low": units % power_of_ten(_LOW_DIGITS)}
        if self.type == DECIMAL:
            parts["scale"] = scale_of(arguments[0], self.type)
        return [state.alias(self.prefix + part) for part, state in parts.items()]

    def merge(self, columns: Sequence[str]) -> list[pl.Expr]:
        sums = map(sum_or_null, self._present(columns, "high", "low"))
        return [*sums, *(scale.max() for scale in self._present(columns, "scale"))]

    def running(self, columns: Sequence[str]) -> list[pl.Expr]:
        sums = map(running_sum, self._present(columns, "high", "low"))
        return [*sums, *map(running_max, self._present(columns, "scale"))]

    def finish(self, states: pl.DataFrame) -> Finished:
        units = self.units(states)
        if self.type == INT:
            value = units.cast(pl.Int64, strict=False)
        else:
            value = checked_decimal(units, held_scale(self.type))
        overflow = value.is_null() & self._state(states, "low", pl.Int128).is_not_null()
        if self.type == DECIMAL:
            value = with_scale(value, self._state(states, "scale", pl.UInt8))
        return value, overflow

    def units(self, states: pl.DataFrame) -> pl.Expr:
        """The total as an Int128, which may be too large for its type."""
        low = self._state(states, "low", pl.Int128)
        if held_scale(self.type) <= _NARROW_SCALE:
            return low
        step = power_of_ten(_LOW_DIGITS)
        high = self._state(states, "high", pl.Int128) + low // step
        return pl.when(high.abs() < pl.lit(_LARGEST_HIGH, pl.Int128)).then(high * step + low % step)


class FloatSum(Aggregator):
    """Adds mantissas as Int128s, in a column for each range of exponents that the data has, and rounds once.

    The part `edge` adds the infinities and NaNs. A finite value counts as 0 there, which marks that there was one.
    """

    def start(self, frame: pl.DataFrame, arguments: Sequence[pl.Expr], arrival: pl.Expr) -> list[pl.Expr]:
        value = arguments[0]
        finite = pl.when(value.is_finite() & (value != 0)).then(value)
        bits = finite.abs().reinterpret(dtype=pl.Int64)
        position = (bits // 2**_MANTISSA_BITS).clip(lower_bound=1) + _BUCKET_OFFSET
        buckets = frame.select((position // _BUCKET_BITS).unique().drop_nulls()).to_series()

        def in_bucket(bucket: int) -> pl.Expr:
            # Scaling by a power of two is exact, and leaves a whole number of the bucket's units.
            scaled = _times_power_of_two(finite, pl.lit(-_unit_exponent(bucket)))
            return pl.when(position // _BUCKET_BITS == bucket).then(scaled).cast(pl.Int128)

        edge = pl.when(value.is_finite()).then(0.0).otherwise(value)
        return [edge.alias(self.prefix + "edge"), *(in_bucket(b).alias(f"{self.prefix}{b}") for b in sorted(buckets))]

    def merge(self, columns: Sequence[str]) -> list[pl.Expr]:
        buckets = (state.sum() for state in self._buckets(columns).values())
        return [*map(sum_or_null, self._present(columns, "edge")), *buckets]

    def running(self, columns: Sequence[str]) -> list[pl.Expr]:
        return [running_sum(pl.col(column)) for column in self.state_columns(columns)]

    def finish(self, states: pl.DataFrame) -> Finished:
        edge = self._state(states, "edge", pl.Float64)
        if not (buckets := self._buckets(states.columns)):
            return edge, None
        return pl.when(edge == 0).then(_rounded_total(buckets)).otherwise(edge), None

    def _buckets(self, columns: Sequence[str]) -> dict[int, pl.Expr]:
        parts = (column.removeprefix(self.prefix) for column in self.state_columns(columns))
        return {int(part): pl.col(self.prefix + part) for part in parts if part.isdigit()}


def _unit_exponent[T: (int, pl.Expr)](bucket: T) -> T:
    return bucket * _BUCKET_BITS - _BUCKET_OFFSET - _EXPONENT_BIAS


def _times_power_of_two(value: pl.Expr, exponent: pl.Expr) -> pl.Expr:
    """In two steps, since the power itself may be outside the range of Floats."""
    half = exponent // 2
    return value * pl.lit(2.0).pow(half) * pl.lit(2.0).pow(exponent - half)


def _rounded_total(buckets: dict[int, pl.Expr]) -> pl.Expr:
    """The Float nearest to the exact total. Totals too wide for an Int128 are left to Python's integers."""

    def total(lowest: pl.Expr, *sums: pl.Expr) -> pl.Expr:
        shifts = [((bucket - lowest) * _BUCKET_BITS).clip(0, 126) for bucket in buckets]
        terms = list(zip(sums, shifts, strict=True))
        size = pl.sum_horizontal(units.abs().cast(pl.Float64) * pl.lit(2.0).pow(shift) for units, shift in terms)
        exact = pl.sum_horizontal(units * pl.lit(2, pl.Int128).pow(shift.cast(pl.UInt8)) for units, shift in terms)
        wide = pl.when(size >= 2.0**126).then(pl.struct(map(pl.Expr.alias, sums, map(str, buckets), strict=True)))
        narrow = _times_power_of_two(exact.cast(pl.Float64), _unit_exponent(lowest))
        return pl.coalesce(wide.map_batches(_wide_totals, pl.Float64, is_elementwise=True), narrow)

    sums = [state.cast(pl.Int128).fill_null(0) for state in buckets.values()]
    lowest = pl.min_horizontal(pl.when(state != 0).then(bucket) for bucket, state in buckets.items()).fill_null(0)
    return bind(total, lowest, *sums)


def _wide_totals(groups: pl.Series) -> pl.Series:
    def total(sums: dict[str, int]) -> float:
        units = sum(units << (int(bucket) * _BUCKET_BITS) for bucket, units in sums.items())
        try:
            return units / (1 << -_unit_exponent(0))
        except OverflowError:
            return math.inf if units > 0 else -math.inf

    totals = nulls(len(groups), pl.Float64)
    return totals.scatter(groups.is_not_null().arg_true(), [total(sums) for sums in groups.drop_nulls().to_list()])


def sum_of(prefix: str, type_: Type) -> ExactSum | FloatSum:
    return (FloatSum if type_ == FLOAT else ExactSum)(prefix, type_)
