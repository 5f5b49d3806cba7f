"""Checking a method call against the table, and the rules that all methods share."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial

import polars as pl
from msgspec.structs import replace

from holdback.cxl.builtins.table import Builtin, Parameter, builtins
from holdback.cxl.lowering.builder import Builder
from holdback.cxl.lowering.containers import index
from holdback.cxl.lowering.dispatch import dispatch
from holdback.cxl.lowering.value import Value, constant, null
from holdback.cxl.syntax.source import mismatch, quoted, unknown_name
from holdback.errors import did_you_mean
from holdback.values import ANY, DATE, INT, NULL, Kind, Type, decimals

type Closure = Callable[[pl.Expr], Value]  # lowers the closure's body for a column of boxed elements

_LARGEST_COUNT = 2**62


def takes_no_arguments(name: str) -> bool:
    return any(entry.name == name and all(each.optional for each in entry.parameters) for entry in builtins())


def member(build: Builder, receiver: Value, name: str) -> Value:
    """`receiver.name`: the method, if there is one that needs no arguments, and else the key."""
    if takes_no_arguments(name):
        return call(build, receiver, name, [])
    if not _suits(receiver.known, [Kind.MAP]):
        message = f"this is {receiver.known.type}, which has no keys, so {quoted('.' + name)} is always null"
        build.warn(message, _nearest(name))
        return null(ANY)
    return index(build, receiver, constant(name))


def call(build: Builder, receiver: Value, name: str, given: Sequence[Value | Closure]) -> Value:
    entry = _entry(name, receiver, given)
    arguments: list[Value | Closure] = []
    misfits: list[pl.Expr] = []
    for parameter, argument in _paired(entry, given):
        passed = _passed(build, entry, parameter, argument)
        if isinstance(argument, Value) and isinstance(passed, Value) and passed.type != argument.type != NULL:
            misfits.append(argument.expr.is_not_null() & passed.expr.is_null())
        arguments.append(passed)

    def lower(receiver: Value) -> Value:
        result = entry.lower(build, replace(receiver, expr=build.column(receiver.expr)), *arguments)
        return result if isinstance(result, Value) else Value(result, entry.result or receiver.type)

    # An argument of the wrong type gives null, even where a null argument has a meaning.
    fits = build.column(~pl.any_horizontal(misfits)) if misfits else None
    with nullcontext() if fits is None else build.only_if(fits):
        if entry.receivers:
            cases, type_ = [[kind] for kind in entry.receivers], entry.result or receiver.type
            result = dispatch(build, [receiver], cases, lower, type_, f"`{name}` is always null")
        else:
            result = lower(receiver)
    return result if fits is None else result.where(fits)


def narrowed(build: Builder, argument: Value, kinds: Sequence[Kind], type_: Type) -> Value:
    """An argument of one of these kinds as the one type in which they are passed on, and any other as null."""
    return build.stored(dispatch(build, [argument], [[kind] for kind in kinds], partial(_narrowed, type_), type_))


def _suits(value: Value, kinds: Sequence[Kind]) -> bool:
    return not kinds or value.kind in (*kinds, Kind.ANY, Kind.NULL)


def _nearest(name: str) -> str:
    return did_you_mean(name, dict.fromkeys(entry.name for entry in builtins()))


def _entry(name: str, receiver: Value, given: Sequence[Value | Closure]) -> Builtin:
    named = [entry for entry in builtins() if entry.name == name]
    if not named:
        raise unknown_name(f"unknown method {quoted(name)}", _nearest(name))
    has_closure = any(map(callable, given))
    named.sort(key=lambda entry: entry.takes_closure != has_closure)  # an Any suits every receiver, so this decides
    for entry in named:
        if _suits(receiver, entry.receivers):
            return entry
    remedy = f"it is `{named[0].signature}`: convert the value first"
    raise mismatch(f"`{name}` cannot be called on a value of type {receiver.type}", remedy)


def _paired(entry: Builtin, given: Sequence[Value | Closure]) -> list[tuple[Parameter, Value | Closure]]:
    parameters = list(entry.parameters)
    if parameters and parameters[-1].repeats:
        parameters += parameters[-1:] * (len(given) - len(parameters))
    if not sum(not each.optional for each in parameters) <= len(given) <= len(parameters):
        raise mismatch(f"`{entry.name}` cannot take {len(given)} argument(s)", f"it is `{entry.signature}`")
    return list(zip(parameters, [*given, *[null()] * len(parameters)], strict=False))


def _passed(build: Builder, entry: Builtin, parameter: Parameter, argument: Value | Closure) -> Value | Closure:
    what, remedy = f"the argument `{parameter.name}` of `{entry.name}`", f"it is `{entry.signature}`"
    if (parameter.takes == "closure") == isinstance(argument, Value):
        needed = "must be a closure, `it => …`" if parameter.takes == "closure" else "cannot be a closure"
        raise mismatch(f"{what} {needed}", remedy)
    if not isinstance(argument, Value):
        return argument
    if not _suits(argument, parameter.kinds):
        raise mismatch(f"{what} cannot be of type {argument.type}", remedy)
    if (type_ := parameter.passed_as) is None or argument.type == type_:
        return argument
    if argument.type == NULL:
        return Value(null(type_).expr, type_, absent=True)
    return narrowed(build, argument, parameter.kinds, type_)


def _narrowed(type_: Type, argument: Value) -> Value:
    """A number as a whole number, or a moment as its date."""
    match argument.kind, type_.kind:
        case Kind.FLOAT, Kind.INT:
            whole = argument.expr.fill_nan(None).clip(-_LARGEST_COUNT, _LARGEST_COUNT).cast(pl.Int64)
            return Value(whole, INT)
        case Kind.DECIMAL, Kind.INT:
            saturated = (decimals.to_float(argument.operand).sign() * _LARGEST_COUNT).cast(pl.Int64)
            return Value(decimals.to_int(argument.operand).value.fill_null(saturated), INT)
        case Kind.DATETIME, Kind.DATE:
            return Value(argument.expr.dt.date(), DATE)
    return argument
