"""How values of different types meet: as operands, and as the branches of a choice."""

from collections.abc import Callable, Sequence
from functools import reduce

import polars as pl

from holdback.cxl.lowering.value import CONVERSION_REMEDY, FLOAT_REMEDY, Value, in_box, null
from holdback.cxl.syntax.source import mismatch, quoted
from holdback.values import (
    ANY,
    DATES,
    FLOAT,
    MAX_SCALE,
    MAX_WHOLE_DIGITS,
    NULL,
    NUMBERS,
    Kind,
    Type,
    literal,
    type_of,
    unify,
)

_DATE_REMEDY = "drop the time of day with `.to_date()`, or make the date its midnight with `.to_datetime()`"


def beside_decimals(operands: Sequence[Value]) -> Sequence[Value]:
    """Float literals become exact decimals, if that lets the operands unify."""
    kinds = {one.known.kind for one in operands if not _spells_decimal(one.known)}
    if Kind.DECIMAL not in kinds or not kinds <= {Kind.DECIMAL, Kind.INT, Kind.NULL}:
        return operands
    return [_exactly(one) if one.known.type == FLOAT else one for one in operands]


def common_type(operands: Sequence[Value]) -> Type | None:
    """For operands that `beside_decimals` has seen."""
    types: list[Type | None] = [operand.type for operand in operands]
    return ANY if ANY in types else reduce(lambda a, b: a and b and unify(a, b), types)


def unified(operands: Sequence[Value], what: str) -> Type:
    operands = beside_decimals(operands)
    known = [operand.known for operand in operands if operand.type != NULL]
    kinds = dict.fromkeys(operand.kind for operand in known)
    if {Kind.DECIMAL, Kind.FLOAT} <= kinds.keys():  # even in boxes, as they would fail every row
        floats = [one for one in known if one.type == FLOAT and not _spells_decimal(one)]
        if any(one.literal is None for one in floats):
            raise mismatch(f"{what} cannot mix {' and '.join(kinds)}", FLOAT_REMEDY)
        if floats:
            remedy = f"a decimal holds {MAX_WHOLE_DIGITS} digits before the point and {MAX_SCALE} after it"
            raise mismatch(f"{quoted(format(floats[0].literal, 'f'))} has too many digits to be a decimal", remedy)
    if type_ := common_type(operands):
        return type_
    remedy = _DATE_REMEDY if kinds.keys() == set(DATES) else CONVERSION_REMEDY
    raise mismatch(f"{what} cannot mix {' and '.join(kinds)}", remedy)


def choose(
    conditions: Sequence[pl.Expr], results: Sequence[Value], store: Callable[[pl.Expr], pl.Expr] = lambda expr: expr
) -> Value:
    """The result beside the first true condition, else the last. They are converted to one type, or boxed."""
    results = beside_decimals(results)
    type_ = common_type(results) or ANY
    if type_ == NULL:
        return null()
    known = [result.known for result in results]
    kinds = {result.kind for result in known} - {Kind.NULL}
    # Left in their boxes, the Int of `else 0` would become a Float where a Decimal stays one, and then fail the row.
    if type_ == ANY and (len(kinds) == 1 or kinds <= set(NUMBERS)) and common_type(known) not in (None, ANY):
        return in_box(choose(conditions, known, store))
    chosen = results[-1].as_type(type_)
    for condition, result in reversed(list(zip(conditions, results, strict=False))):
        chosen = store(pl.when(condition).then(result.as_type(type_)).otherwise(chosen))
    return Value(chosen, type_)


def _spells_decimal(number: Value) -> bool:
    """Whether it is a Float literal with no more digits than a decimal holds."""
    if number.type != FLOAT or number.literal is None:
        return False
    return bool(-number.literal.as_tuple().exponent <= MAX_SCALE and number.literal.copy_abs() < 10**MAX_WHOLE_DIGITS)


def _exactly(number: Value) -> Value:
    if number.unboxed:
        return in_box(_exactly(number.unboxed))
    type_ = type_of(number.literal)
    return Value(literal(number.literal, type_), type_)
