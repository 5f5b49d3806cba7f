"""JSON values, a column at a time.

A value is kept as its text in the file, on one line, so a number has all its digits until its column's type is known.
msgspec takes containers apart, one level at a time.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain
from typing import Any

import msgspec
import polars as pl
from msgspec import Raw

from holdback.formats.input.fields import VALUE
from holdback.formats.input.reader import json_cell
from holdback.formats.schema import Column
from holdback.values import ARRAY, BOXED, FLOAT, INT, MAP, Kind, box, decimals
from holdback.values.boxes import TAGS
from holdback.values.series import evaluate, listed, mended, nulls, one_text

_EXACT_IN_FLOAT = 2.0**53
_TEXT = pl.first()


def members(objects: Sequence[dict[str, Raw]]) -> pl.DataFrame:
    """`row` (a place in `objects`), `key` and `value`."""
    keys = pl.Series(list(chain.from_iterable(objects)), dtype=pl.String)
    values = _texts(chain.from_iterable(map(dict.values, objects)))
    return pl.DataFrame({"row": _owners(objects), "key": keys, "value": values})


def members_of(objects: pl.Series) -> pl.DataFrame:
    return members(_decoded(objects, dict[str, Raw]))


def _items(arrays: pl.Series) -> pl.DataFrame:
    """`row` (a place in `arrays`) and `value`."""
    lists = _decoded(arrays, list[Raw])
    return pl.DataFrame({"row": _owners(lists), "value": _texts(chain.from_iterable(lists))})


def occurrences_in(values: pl.Series) -> pl.DataFrame:
    """As `_items`, where null has no items and any other value that is no array is one."""
    lone = pl.when(_TEXT.eq("null")).then(pl.lit("[]")).otherwise("[" + _TEXT + "]")
    return _items(mended(values, ~values.str.starts_with("["), lambda others: evaluate(others, lone)))


def _texts(values: Iterable[Raw]) -> pl.Series:
    lines = one_text(msgspec.json.Encoder().encode_lines(values))
    return lines.str.split("\n").explode()[:-1]


def cells_of(values: pl.Series, column: Column) -> pl.Series:
    """Where all values are of the plainest kind for their column, they need no boxes."""
    kind, values = column.kind, evaluate(values, pl.when(_TEXT.ne("null")).then(_TEXT))
    if column.multiple or kind in BOXED:
        return evaluate(boxes_of(values, kind, column.multiple), json_cell(_TEXT))
    if kind in (Kind.INT, Kind.FLOAT):
        numbers = values.cast(column.item_type.dtype, strict=False)
        exact = kind is Kind.INT or ((numbers.abs() < _EXACT_IN_FLOAT) & (values != "-0")).all()
        if exact and numbers.null_count() == values.null_count():
            return numbers
    if kind is Kind.BOOL and values.is_in(["true", "false"]).all():
        return values == "true"
    is_string = values.str.starts_with('"')
    if is_string.all() or (kind is Kind.DECIMAL and (values < ":").all()):  # quotes, signs and digits sort lower
        return mended(values, is_string, _strings)
    return evaluate(boxes_of(values, kind), json_cell(_TEXT))


def boxes_of(values: pl.Series, kind: Kind = Kind.ANY, of_items: bool = False) -> pl.Series:
    """`kind` is the type that numbers are meant for; with `of_items`, also those directly inside an array."""
    if (values < "[").all():  # only strings and numbers sort lower
        return _scalars(values, kind)
    levels = []
    while len(values):
        arrays, objects = (values.str.starts_with(opener).arg_true() for opener in "[{")
        items, entries = _items(values.gather(arrays)), members_of(values.gather(objects))
        levels.append((_scalars(values, kind), arrays, items["row"], objects, entries.drop("value")))
        values = pl.concat([items["value"], entries["value"]])
        kind, of_items = kind if of_items else Kind.ANY, False
    while levels:
        boxes, arrays, rows, objects, entries = levels.pop()
        if len(arrays):
            boxed = evaluate(listed(values[: len(rows)], rows, len(arrays)), box(_TEXT, ARRAY))
            boxes = boxes.scatter(arrays, boxed.fill_null(TAGS[Kind.ARRAY]))
        if len(objects):
            pairs = entries.select("key", value=values[len(rows) :]).to_struct()
            boxed = evaluate(listed(pairs, entries["row"], len(objects)), box(_TEXT, MAP))
            boxes = boxes.scatter(objects, boxed.fill_null(TAGS[Kind.MAP]))
        values = boxes
    return values


def _scalars(values: pl.Series, kind: Kind) -> pl.Series:
    """Boxes. Containers are left null, and their text is let go."""
    boxes = nulls(len(values))
    for where, boxed in (
        (values.str.starts_with('"'), lambda quoted: TAGS[Kind.STRING] + _strings(quoted)),
        ((values >= "-") & (values < ":"), lambda digits: _numbers(digits, kind)),
        ((values == "true") | (values == "false"), lambda words: TAGS[Kind.BOOL] + words),
    ):
        if len(places := where.arg_true()) == len(values):
            return boxed(values)
        if len(places):
            boxes.scatter(places, boxed(values.gather(places)))
    return boxes


def _numbers(digits: pl.Series, kind: Kind) -> pl.Series:
    if kind is Kind.DECIMAL:
        return TAGS[Kind.STRING] + digits
    whole = evaluate(digits, box(_TEXT.cast(pl.Int64, strict=False), INT))
    return whole.fill_null(mended(digits, whole.is_null(), lambda others: evaluate(others, _other_number(kind))))


@cache
def _other_number(kind: Kind) -> pl.Expr:
    """One that is not written as a 64-bit integer. If it cannot be held, it is left as text, which no number takes."""
    if kind is Kind.INT:  # a float could round it to a whole number
        held = box(decimals.parse(_TEXT, 0).cast(pl.Int64, strict=False), INT)
    else:
        number = _TEXT.cast(pl.Float64)
        held = box(pl.when(number.is_finite()).then(number), FLOAT)
    return held.fill_null(TAGS[Kind.FLOAT if kind is Kind.STRING else Kind.STRING] + _TEXT)


def _strings(quoted: pl.Series) -> pl.Series:
    bare = quoted.str.slice(1).str.head(-1)
    escaped = quoted.str.contains("\\", literal=True).arg_true()
    return bare.scatter(escaped, pl.Series(_decoded(quoted.gather(escaped), str))) if len(escaped) else bare


def _decoded(values: pl.Series, type_: Any) -> list[Any]:
    if values.is_empty():
        return []
    return list(msgspec.json.Decoder(type_).decode_lines(values.str.join("\n").cast(pl.Binary).item()))


def _owners(containers: Sequence[Any]) -> pl.Series:
    sizes = pl.Series(list(map(len, containers)), dtype=pl.UInt32)
    places = pl.int_range(pl.len(), dtype=pl.UInt32).repeat_by(VALUE).explode(empty_as_null=False)
    return sizes.to_frame("value").select(places).to_series()
