"""Aggregates that keep values as they are: the least, the greatest, the first, or all of them."""

from collections.abc import Sequence
from typing import Literal

import polars as pl

from holdback.values.boxes import box
from holdback.values.keys import comparable, unkeyable
from holdback.values.states import Aggregator, Finished
from holdback.values.types import ARRAY, DECIMAL, FLOAT, Type

_HEX_DIGITS = list("0123456789abcdef")


class Extreme(Aggregator):
    """`min` or `max` of a type that Polars orders itself, and whose equal values look alike."""

    def __init__(self, prefix: str, type_: Type, function: Literal["min", "max"]) -> None:
        super().__init__(prefix, type_)
        self._function = function

    def start(self, frame: pl.DataFrame, arguments: Sequence[pl.Expr], arrival: pl.Expr) -> list[pl.Expr]:
        return [arguments[0].alias(self.prefix + "value")]

    def merge(self, columns: Sequence[str]) -> list[pl.Expr]:
        return [state.min() if self._function == "min" else state.max() for state in self._present(columns, "value")]

    def finish(self, states: pl.DataFrame) -> Finished:
        value = self._state(states, "value", self.type.dtype)
        if self.type == FLOAT:  # Polars picks between 0 and -0 by chance, so a zero loses its sign, as in a sum
            value = pl.when(value == 0).then(0.0).otherwise(value)
        return value, None


class First(Aggregator):
    """The first value to arrive, or the first of the least or greatest: 2.5 and 2.50 are equal but not alike."""

    def __init__(self, prefix: str, type_: Type, function: Literal["min", "max", "any"]) -> None:
        super().__init__(prefix, type_)
        self._function = function

    def start(self, frame: pl.DataFrame, arguments: Sequence[pl.Expr], arrival: pl.Expr) -> list[pl.Expr]:
        value = arguments[0]
        rank = pl.struct(value.is_null().alias("missing"), *self._preference(value), arrival=arrival)
        return [value.alias(self.prefix + "value"), rank.alias(self.prefix + "rank")]

    def merge(self, columns: Sequence[str]) -> list[pl.Expr]:
        return [state.min_by(self.prefix + "rank") for state in self._present(columns, "value", "rank")]

    def finish(self, states: pl.DataFrame) -> Finished:
        return self._state(states, "value", self.type.dtype), None

    def _preference(self, value: pl.Expr) -> list[pl.Expr]:
        if self._function == "any":
            return []
        key = comparable(value, self.type)
        if self._function == "max":
            key = -key if self.type == DECIMAL else _reversed_order(key)
        unordered = unkeyable(value, self.type)
        return [key.alias("key")] if unordered is None else [unordered.alias("unordered"), key.alias("key")]


class Collect(Aggregator):
    def __init__(self, prefix: str, element_type: Type) -> None:
        super().__init__(prefix, ARRAY)
        self._element_type = element_type

    def start(self, frame: pl.DataFrame, arguments: Sequence[pl.Expr], arrival: pl.Expr) -> list[pl.Expr]:
        item = pl.struct(arrival=arrival, value=box(arguments[0], self._element_type))
        return [pl.concat_list(item).alias(self.prefix + "items")]

    def merge(self, columns: Sequence[str]) -> list[pl.Expr]:
        return [state.list.explode(empty_as_null=False, keep_nulls=False) for state in self._present(columns, "items")]

    def finish(self, states: pl.DataFrame) -> Finished:
        nothing = pl.lit([], ARRAY.dtype)
        if not isinstance(states.schema.get(self.prefix + "items"), pl.List):
            return nothing, None
        # A struct sorts by its first field, which is the arrival.
        in_order = pl.col(self.prefix + "items").list.sort()
        return in_order.list.eval(pl.element().struct.field("value")).fill_null(nothing), None


def _reversed_order(key: pl.Expr) -> pl.Expr:
    """Text that sorts the other way. The closing "~" puts a prefix after what it begins."""
    return key.str.encode("hex").str.replace_many(_HEX_DIGITS, _HEX_DIGITS[::-1]) + "~"
