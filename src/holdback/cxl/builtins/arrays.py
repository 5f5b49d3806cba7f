"""Arrays. A closure is written `it => …`, where `it` is each element in turn."""

import polars as pl

from holdback.cxl.builtins.calls import Closure
from holdback.cxl.builtins.strings import joined
from holdback.cxl.builtins.table import builtin
from holdback.cxl.lowering.builder import Builder, Item
from holdback.cxl.lowering.limits import within_limits
from holdback.cxl.lowering.value import Value
from holdback.values import ANY, ARRAY, text


@builtin("array.join(separator: string) -> string", '[1, null, "a"].join("-")', "1--a")
def join(build: Builder, array: Value, separator: Value) -> pl.Expr:
    """The elements' text, with the separator between. A null is empty."""
    return joined(build, array.expr.list.eval(text(pl.element(), ANY).fill_null("")), separator)


@builtin("array.remove(i: int) -> array", "[7, 8, 9].remove(1)", "[7, 9]")
def remove(build: Builder, array: Value, position: Value) -> pl.Expr:
    """Without element `i`, if it has one."""
    lists, length = array.expr, array.expr.list.len().cast(pl.Int64)
    at = build.column(pl.when(position.expr.is_between(0, length)).then(position.expr).otherwise(length).fill_null(0))
    return pl.when(position.expr.is_not_null()).then(pl.concat_list(lists.list.head(at), lists.list.slice(at + 1)))


@builtin("array.filter(test: closure) -> array", "[4, 9, 1].filter(it => it > 3)", "[4, 9]")
def filter_(build: Builder, array: Value, test: Closure) -> pl.Expr:
    """The elements for which the test is `true`."""
    return build.loop(array.expr, lambda element: Item(element, test(element).is_true()))


@builtin("array.map(change: closure) -> array", "[1, 2].map(it => it * 2)", "[2, 4]")
def map_(build: Builder, array: Value, change: Closure) -> Value:
    """The result for each element."""
    return within_limits(build, Value(build.loop(array.expr, lambda element: Item(change(element).boxed())), ARRAY))


@builtin("array.flat_map(change: closure) -> array", '["a b", "c"].flat_map(it => it.split(" "))', "[a, b, c]")
def flat_map(build: Builder, array: Value, change: Closure) -> Value:
    """As `map`, but an array result gives its elements, and a null gives nothing."""

    def body(element: pl.Expr) -> Item:
        result = change(element)
        return Item(pl.coalesce(result.only(ARRAY), pl.list(result.boxed())), result.expr.is_not_null())

    return within_limits(build, Value(build.loop(array.expr, body, splice=True), ARRAY))


@builtin("array.find(test: closure) -> any", "[1, 4, 9].find(it => it > 3)", "4")
def find(build: Builder, array: Value, test: Closure) -> pl.Expr:
    """The first element for which the test is `true`, or null. Later ones are not tested."""
    return _first(build, array, test).list.first()


@builtin("array.any(test: closure) -> bool", '["EUR", "USD"].any(it => it == "USD")', "true")
def any_(build: Builder, array: Value, test: Closure) -> pl.Expr:
    """Whether the test is `true` for some element. It stops at the first."""
    return _first(build, array, test).list.len() > 0


def _first(build: Builder, array: Value, test: Closure) -> pl.Expr:
    def body(element: pl.Expr) -> Item:
        hit = build.column(test(element).is_true())
        return Item(element, keep=hit, last=hit)

    return build.loop(array.expr, body)
