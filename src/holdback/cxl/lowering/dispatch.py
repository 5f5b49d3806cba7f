"""Operations on values of type Any: each type that one may hold is lowered as if it were known."""

from collections.abc import Callable, Iterable, Sequence

import polars as pl

from holdback.cxl.lowering.builder import Builder
from holdback.cxl.lowering.value import CONVERSION_REMEDY, Value, null
from holdback.cxl.machine.steps import Case
from holdback.values import ANY, NULL, Kind, Type


def dispatch(
    build: Builder,
    operands: Sequence[Value],
    cases: Iterable[Sequence[Kind]],
    lower: Callable[..., Value],
    type_: Type,
    futile: str = "",
) -> Value:
    """`lower(*operands)` where their kinds are one of the cases, and null elsewhere.

    Each case of an Any is lowered for itself and converted to `type_`. Without one, the result keeps its own type.
    `futile` says what the result always is if no case can apply, for a warning.
    """
    settled = all(operand.type != ANY for operand in operands)
    operands = [operand.known for operand in operands]
    fitting = [case for case in cases if all(v.kind in (k, Kind.ANY) for v, k in zip(operands, case, strict=True))]
    if not fitting:
        if futile and all(operand.type != NULL for operand in operands):
            kinds = " and ".join(operand.kind for operand in operands)
            build.warn(f"with {kinds}, {futile}", CONVERSION_REMEDY)
        return null(type_)
    if any(operand.type == ANY for operand in operands):
        return Value(pl.coalesce([_case(build, operands, case, lower, type_) for case in fitting]), type_)
    result = lower(*operands)
    if settled or result.type == type_:
        return result
    result = build.stored(result)
    return Value(result.as_type(type_), type_, unboxed=result if type_ == ANY else None)


def _case(
    build: Builder, operands: Sequence[Value], case: Sequence[Kind], lower: Callable[..., Value], type_: Type
) -> str:
    pairs = list(zip(operands, case, strict=True))
    holds = pl.all_horizontal([value.holds(kind) for value, kind in pairs if value.type == ANY])
    with build.only_if(holds) as condition, build.apart() as body:
        unboxed = [
            build.stored(Value(value.only(Type(kind)), Type(kind))) if value.type == ANY else value
            for value, kind in pairs
        ]
        result = build.assign(build.reached(build.stored(lower(*unboxed)).as_type(type_)))
    build.steps.append(Case(body=body, result=result, condition=condition, dtype=type_.dtype))
    return result
