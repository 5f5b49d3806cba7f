"""Local names for Polars expressions."""

from collections.abc import Callable

import polars as pl


def bind(body: Callable[..., pl.Expr], *arguments: pl.Expr) -> pl.Expr:
    """`body(*arguments)`, with each argument held and computed once however often the body uses it.

    Without this, an expression that uses its operand twice doubles in size each time it is nested.
    The body must reach other expressions only through its parameters: an inner `bind` hides an outer one's.
    """
    if all(argument.meta.is_column() or argument.meta.is_literal() for argument in arguments):
        return body(*arguments)
    names = [f"argument{index}" for index in range(len(arguments))]
    held = pl.struct(map(pl.Expr.alias, arguments, names, strict=True))
    return held.struct.with_fields(result=body(*map(pl.field, names))).struct.field("result")
