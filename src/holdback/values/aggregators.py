"""The aggregate functions by name, for arguments of any type."""

from collections.abc import Callable, Sequence

import polars as pl

from holdback.values.averages import Average, WeightedAverage
from holdback.values.boxes import box, holds, unbox
from holdback.values.hidden import hidden
from holdback.values.number_text import parse_digits
from holdback.values.picks import Collect, Extreme, First
from holdback.values.states import Aggregator, Count, Finished, running_max
from holdback.values.sums import sum_of
from holdback.values.types import ANY, DECIMAL, FLOAT, INT, NULL, NUMBERS, Kind, Type


def aggregator(function: str, argument_types: Sequence[Type], name: str) -> Aggregator:
    """`name` must be unique among the aggregators of one frame. The caller has checked the types."""
    prefix = hidden(name) + ":"
    match function, argument_types:
        case "count", _:
            return Count(prefix)
        case "collect", [type_]:
            return Collect(prefix, type_)
        case "min" | "max", [type_] if type_ not in (DECIMAL, ANY, NULL):
            return Extreme(prefix, type_, function)
        case "min" | "max" | "any", [type_]:
            return First(prefix, type_, "any" if type_ == NULL else function)
        case _ if ANY in argument_types or NULL in argument_types:
            return _OfBoxedNumbers(prefix, function, argument_types)
        case _:
            return _arithmetic(prefix, function, argument_types)


def _arithmetic(prefix: str, function: str, argument_types: Sequence[Type]) -> Aggregator:
    builders: dict[str, Callable[..., Aggregator]] = {"sum": sum_of, "avg": Average, "weighted_avg": WeightedAverage}
    return builders[function](prefix, *argument_types)


class _OfBoxedNumbers(Aggregator):
    """Aggregates as Ints, as Decimals and as Floats at once. Each group takes the last of these that it has met."""

    _TYPES = (INT, DECIMAL, FLOAT)

    def __init__(self, prefix: str, function: str, argument_types: Sequence[Type]) -> None:
        super().__init__(prefix, ANY)
        self._argument_types = tuple(argument_types)
        self._ways = [
            _arithmetic(f"{prefix}{type_}:", function, [type_] * len(argument_types)) for type_ in self._TYPES
        ]

    def start(self, frame: pl.DataFrame, arguments: Sequence[pl.Expr], arrival: pl.Expr) -> list[pl.Expr]:
        boxes = [box(*argument) for argument in zip(arguments, self._argument_types, strict=True)]
        numeric = pl.all_horizontal(holds(boxed, *NUMBERS) for boxed in boxes)
        met = (pl.when(holds(b, type_.kind)).then(way) for b in boxes for way, type_ in enumerate(self._TYPES))
        states = [pl.when(numeric).then(pl.max_horizontal(met)).cast(pl.UInt8).alias(self.prefix + "way")]
        for way, type_ in zip(self._ways, self._TYPES, strict=True):
            states += way.start(frame, [_number_as(boxed, type_) for boxed in boxes], arrival)
        return states

    def merge(self, columns: Sequence[str]) -> list[pl.Expr]:
        merged = [state for way in self._ways for state in way.merge(columns)]
        return merged + [state.max() for state in self._present(columns, "way")]

    def running(self, columns: Sequence[str]) -> list[pl.Expr]:
        sums = [state for way in self._ways for state in way.running(columns)]
        return sums + [running_max(state) for state in self._present(columns, "way")]

    def finish(self, states: pl.DataFrame) -> Finished:
        values, overflows = [], []
        for index, way in enumerate(self._ways):
            taken = self._state(states, "way", pl.UInt8).eq_missing(index)
            value, overflow = way.finish(states)
            values.append(pl.when(taken).then(box(value, way.type)))
            if overflow is not None:
                overflows.append(taken & overflow)
        return pl.coalesce(values), pl.any_horizontal(overflows)


def _number_as(boxed: pl.Expr, type_: Type) -> pl.Expr:
    """The numbers that `type_` can stand for. Their boxes all hold plain digits."""
    if type_ == INT:
        return unbox(boxed, INT)
    if type_ == DECIMAL:
        return parse_digits(pl.when(holds(boxed, Kind.INT, Kind.DECIMAL)).then(boxed.str.slice(1)))
    return pl.when(holds(boxed, *NUMBERS)).then(boxed.str.slice(1)).cast(pl.Float64)
