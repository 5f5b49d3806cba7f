"""The type rules that aggregate functions and their window twins share."""

from collections.abc import Sequence

from holdback.cxl.syntax.source import mismatch
from holdback.values import NUMBERS, Aggregator, Kind, Type, aggregator

_ARITHMETIC = ("sum", "avg", "weighted_avg")
_ARGUMENT_COUNTS = {"count": (0, 1), "weighted_avg": (2,)}  # the others take one


def check_count(function: str, given: int, allowed: Sequence[int]) -> None:
    if given not in allowed:
        raise mismatch(f"`{function}` cannot take {given} argument(s)", f"give it {allowed[-1]}")


def checked_aggregator(function: str, types: Sequence[Type], name: str) -> Aggregator:
    check_count(function, len(types), _ARGUMENT_COUNTS.get(function, (1,)))
    kinds = {type_.kind for type_ in types} - {Kind.ANY, Kind.NULL}
    if function in _ARITHMETIC and (wrong := kinds.difference(NUMBERS)):
        raise mismatch(f"`{function}` needs numbers, not {min(wrong)}", "convert it first, as with `.to_decimal()`")
    if kinds == {Kind.DECIMAL, Kind.FLOAT}:
        raise mismatch(f"`{function}` cannot mix decimal and float", "convert the float with `.to_decimal()`")
    if function in ("min", "max") and (wrong := kinds & {Kind.ARRAY, Kind.MAP}):
        raise mismatch(f"`{function}` cannot order a value of type {min(wrong)}", "use a number, string, date or bool")
    return aggregator(function, types, name)
