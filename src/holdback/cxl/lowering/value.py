"""A typed column, and how types meet."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import reduce
from typing import Any

import polars as pl
from msgspec import Struct

from holdback import values
from holdback.cxl.syntax.source import WRONG_TYPE, quoted
from holdback.cxl.syntax.tree import Constant
from holdback.errors import Refused
from holdback.values import ANY, BOOL, FLOAT, MAX_SCALE, MAX_WHOLE_DIGITS, NULL, NUMBERS, Kind, Type

CONDITION_REMEDY = "compare it with something, as in `x > 0` or `not x.is_null()`"
CONVERSION_REMEDY = (
    "convert it first, as with `.to_decimal()` or `.to_string()`; dates have `.add_days(n)` and `.diff_days(other)`"
)
FLOAT_REMEDY = "convert the float with `.to_decimal()`, which keeps amounts exact"

KINDS = tuple(kind for kind in Kind if kind not in (Kind.NULL, Kind.ANY))  # that a value which is present can have


class Value(Struct, frozen=True):
    expr: pl.Expr
    type: Type
    literal: Any = None  # what the program wrote, if this is a literal; a Float is kept as a Decimal
    unboxed: Value | None = None  # of an Any: what it holds, where that is known beforehand
    absent: bool = False  # of an argument: it was left out, or written as `null`

    @property
    def kind(self) -> Kind:
        return self.type.kind

    @property
    def known(self) -> Value:
        """Out of its box, if what that holds is known beforehand, as a module's constant is."""
        return self.unboxed or self

    @property
    def is_fixed(self) -> bool:
        """Whether `literal` is its value on every row."""
        return self.absent or self.literal is not None

    @property
    def operand(self) -> tuple[pl.Expr, Type]:
        return self.expr, self.type

    def where(self, *conditions: pl.Expr) -> Value:
        """Null unless all the conditions are true."""
        unboxed = self.unboxed and self.unboxed.where(*conditions)
        return Value(pl.when(*conditions).then(self.expr), self.type, unboxed=unboxed)

    def as_type(self, type_: Type) -> pl.Expr:
        return values.convert(self.expr, self.type, type_)

    def boxed(self) -> pl.Expr:
        return self.as_type(ANY)

    def text(self) -> pl.Expr:
        return values.text(self.expr, self.type)

    def only(self, type_: Type) -> pl.Expr:
        """The value where it has this type, and null elsewhere."""
        if self.type == ANY:
            return values.unbox(self.expr, type_)
        return self.expr if self.type == type_ else null(type_).expr

    def holds(self, *kinds: Kind) -> pl.Expr:
        if self.type == ANY:
            return values.holds(self.expr, *kinds)
        return self.expr.is_not_null() if self.kind in kinds else pl.lit(False)

    def is_true(self) -> pl.Expr:
        return self.only(BOOL).fill_null(False)


def null(type_: Type = NULL) -> Value:
    return Value(pl.lit(None, type_.dtype), type_)


def constant(written: Constant) -> Value:
    value = float(written) if isinstance(written, Decimal) else written
    type_ = values.type_of(value)
    return Value(values.literal(value, type_), type_, written)


def mismatch(message: str, remedy: str) -> Refused:
    """A type error. The node that is being lowered gives it its place."""
    return Refused(message, code=WRONG_TYPE, remedy=remedy)


def require(value: Value, type_: Type, role: str, remedy: str, code: str = WRONG_TYPE) -> None:
    if value.type not in (type_, ANY, NULL):
        raise Refused(f"{role} must be {type_}, but this is {value.type}", code=code, remedy=remedy)


def beside_decimals(operands: Sequence[Value]) -> Sequence[Value]:
    """Float literals become exact decimals, if that lets the operands unify."""
    kinds = {one.known.kind for one in operands if not _spells_decimal(one.known)}
    if Kind.DECIMAL not in kinds or not kinds <= {Kind.DECIMAL, Kind.INT, Kind.NULL}:
        return operands
    return [_exactly(one) if one.known.type == FLOAT else one for one in operands]


def in_box(value: Value) -> Value:
    return value if value.type == ANY else Value(value.boxed(), ANY, unboxed=value)


def common_type(operands: Sequence[Value]) -> Type | None:
    """For operands that `beside_decimals` has seen."""
    types: list[Type | None] = [operand.type for operand in operands]
    return ANY if ANY in types else reduce(lambda a, b: a and b and values.unify(a, b), types)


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
    raise mismatch(f"{what} cannot mix {' and '.join(kinds)}", CONVERSION_REMEDY)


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
    type_ = values.type_of(number.literal)
    return Value(values.literal(number.literal, type_), type_)
