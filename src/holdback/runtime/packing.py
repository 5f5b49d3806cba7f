"""Leaving out the columns that say nothing new: empty ones, those of one text, and copies of others.

A key is mostly a copy of its field, and half the columns of a failure are the same for the whole batch. In the place of
such a column stands one that takes no room, and whose name says how to make it again.
"""

import json

import polars as pl

from holdback.values.hidden import hidden

_LEFT_OUT = hidden("left out ")
_FEW_ROWS = 1000  # looking would cost more than it saves
_LONGEST_TEXT = 200


def packed(frame: pl.DataFrame) -> pl.DataFrame:
    if frame.height < _FEW_ROWS:
        return frame
    recipes: dict[str, list[str | None]] = {}
    earlier: dict[tuple[object, ...], pl.Series] = {}
    for name, dtype in frame.schema.items():
        if type(dtype) not in (pl.String, pl.Int64):
            continue
        column = frame[name]
        first, *others = samples = column[0], column[frame.height // 2], column[-1]
        if type(dtype) is pl.String and others == [first, first] and _is_only(first, column):
            recipes[name] = ["text", first]
        elif (twin := earlier.setdefault((type(dtype), *samples), column)) is not column and twin.equals(column):
            recipes[name] = ["copy", twin.name]
    if not recipes:
        return frame
    names = {name: _LEFT_OUT + json.dumps([name, *recipe]) for name, recipe in recipes.items()}
    return frame.with_columns(pl.lit(None).alias(name) for name in recipes).rename(names)


def unpacked(frame: pl.DataFrame) -> pl.DataFrame:
    recipes = {name: json.loads(name.removeprefix(_LEFT_OUT)) for name in frame.columns if name.startswith(_LEFT_OUT)}
    if not recipes:
        return frame
    return frame.rename({stand_in: name for stand_in, (name, *_) in recipes.items()}).with_columns(
        (pl.col(source) if kind == "copy" else pl.lit(source, pl.String)).alias(name)
        for name, kind, source in recipes.values()
    )


def _is_only(text: str | None, column: pl.Series) -> bool:
    if text is None:
        return column.null_count() == len(column)
    return len(text) <= _LONGEST_TEXT and not column.has_nulls() and (column == text).all()
