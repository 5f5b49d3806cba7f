"""The type rules that aggregate functions and their window twins share."""

from collections.abc import Sequence

from holdback.cxl.lowering.value import mismatch
from holdback.values import NUMBERS, Kind, Type
from holdback.values.aggregators import Aggregator, aggregator

_ARITHMETIC = ("sum", "avg", "weighted_avg")


def checked_aggregator(function: str, types: Sequence[Type], name: str) -> Aggregator:
    counts = {"count": (0, 1), "weighted_avg": (2,)}.get(function, (1,))
    if len(types) not in counts:
        raise mismatch(f"`{function}` cannot take {len(types)} argument(s)", f"give it {counts[-1]}")
    kinds = {type_.kind for type_ in types} - {Kind.ANY, Kind.NULL}
    if function in _ARITHMETIC and (wrong := kinds.difference(NUMBERS)):
        raise mismatch(f"`{function}` needs numbers, not {min(wrong)}", "convert it first, as with `.to_decimal()`")
    if kinds == {Kind.DECIMAL, Kind.FLOAT}:
        raise mismatch(f"`{function}` cannot mix decimal and float", "convert the float with `.to_decimal()`")
    if function in ("min", "max") and (wrong := kinds & {Kind.ARRAY, Kind.MAP}):
        raise mismatch(f"`{function}` cannot order a value of type {min(wrong)}", "use a number, string, date or bool")
    return aggregator(function, types, name)
