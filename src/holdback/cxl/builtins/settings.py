"""Methods that Polars can do only with fixed settings, such as a pattern or a format, which CXL may compute."""

from collections.abc import Callable
from functools import partial

import polars as pl

from holdback.cxl.lowering.builder import Builder
from holdback.cxl.lowering.value import Value, null
from holdback.values import Type

type Specialise = Callable[..., pl.Expr | None]  # from the receiver and the settings; None if those are invalid


def with_settings(
    build: Builder, specialise: Specialise, receiver: Value, settings: list[Value], type_: Type, fault: str = ""
) -> pl.Expr:
    """Invalid settings give null. With a `fault`, which says what the first of them is not, they fail the row."""
    if all(setting.is_fixed for setting in settings):
        result = specialise(receiver.expr, *(setting.literal for setting in settings))
        if result is not None:
            return result
        result, invalid = null(type_).expr, receiver.expr.is_not_null()
    else:
        columns = [receiver.expr, *(setting.expr for setting in settings)]
        both = build.apply(partial(_by_settings, specialise, type_.dtype), *columns).struct
        result, invalid = both.field("result"), both.field("invalid")
    if fault:
        build.fail(invalid, settings[0], fault)
    return result


def _by_settings(specialise: Specialise, dtype: pl.DataType, receiver: pl.Series, *settings: pl.Series) -> pl.Series:
    """One call into Polars for each different setting in the batch."""
    named = {f"setting{index}": setting for index, setting in enumerate(settings)}
    frame = pl.DataFrame({"receiver": receiver, **named}).with_row_index()
    nothing = pl.lit(None, dtype)
    parts = [frame.filter(receiver.is_null()).select("index", result=nothing, invalid=False)]
    for chosen, rows in frame.drop_nulls("receiver").partition_by(list(named), as_dict=True).items():
        result = specialise(pl.col("receiver"), *chosen)
        parts.append(rows.select("index", result=nothing if result is None else result, invalid=result is None))
    return pl.concat(parts).sort("index").drop("index").to_struct()
