"""A typed column."""

from decimal import Decimal
from typing import Any

import polars as pl
from msgspec import Struct

from holdback import values
from holdback.cxl.syntax.source import WRONG_TYPE
from holdback.cxl.syntax.tree import Constant
from holdback.errors import Refused
from holdback.values import ANY, BOOL, NULL, Kind, Type

CONDITION_REMEDY = "compare it with something, as in `x > 0` or `not x.is_null()`"
CONVERSION_REMEDY = (
    "convert it first, as with `.to_decimal()` or `.to_string()`; dates have `.add_days(n)` and `.diff_days(other)`"
)
FLOAT_REMEDY = "convert the float with `.to_decimal()`, which keeps amounts exact"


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


def require(value: Value, type_: Type, role: str, remedy: str, code: str = WRONG_TYPE) -> None:
    if value.type not in (type_, ANY, NULL):
        raise Refused(f"{role} must be {type_}, but this is {value.type}", code=code, remedy=remedy)


def in_box(value: Value) -> Value:
    return value if value.type == ANY else Value(value.boxed(), ANY, unboxed=value)
