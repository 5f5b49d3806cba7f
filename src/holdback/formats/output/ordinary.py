"""Rows in the types that other programs know, for a Parquet file or a data frame."""

import polars as pl

from holdback.formats.output.json_text import JsonValues
from holdback.formats.output.series import as_text, by_kind, contents, refilled
from holdback.formats.output.table import Table
from holdback.values import CONTAINERS, Kind, Type


def ordinary_frame(table: Table) -> pl.DataFrame:
    """The types follow from the plan alone, so that every batch and every day's file has the same ones."""
    return pl.DataFrame({name: _ordinary(values, type) for name, type, values in table.fields}, height=table.height)


def _ordinary(values: pl.Series, type: Type) -> pl.Series:
    match type.kind:
        case Kind.DECIMAL if type.scale is None:
            return values.struct.field("value")
        case Kind.NULL:
            return values.cast(pl.String)
        case Kind.ANY:
            return by_kind(values, _text)
        case Kind.ARRAY | Kind.MAP:
            inside = contents(values)
            items = by_kind(inside["value"], _text)
            if type.kind is Kind.MAP:
                items = pl.DataFrame({"key": inside["key"], "value": items}).to_struct()
            lists = refilled(values, items, inside["row"])
            return lists.list.to_map() if type.kind is Kind.MAP else lists
    return values


def _text(values: pl.Series, type: Type) -> pl.Series:
    return JsonValues().text(values, type) if type.kind in CONTAINERS else as_text(values, type)
