"""Several values in one cell: the `join_values` key, and the text of a cell in a format that has only cells."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import polars as pl

from holdback.errors import Refused
from holdback.formats.output.config import JoinValues
from holdback.formats.output.encoder import Fault, Layout
from holdback.formats.output.json_text import NOT_FINITE, JsonValues, not_finite
from holdback.formats.output.series import as_text, by_kind, choose, contents, is_all_text, rejoin
from holdback.formats.output.table import Field
from holdback.values import ARRAY, CONTAINERS, Kind, Type
from holdback.values.series import flags, nulls

_POLICIES = ("error", "escape", "encode_json")


def read_joins(entries: Sequence[str | JoinValues]) -> dict[str, JoinValues]:
    joins: dict[str, JoinValues] = {}
    for entry in entries:
        join = JoinValues(entry) if isinstance(entry, str) else entry
        if join.field in joins:
            raise join_fault(join, "is listed twice", "keep one entry")
        for key, value in (("delimiter", join.delimiter), ("escape", join.escape)):
            if value is not None and len(value) != 1:
                raise join_fault(join, f"has `{value[:20]}` as its `{key}`", "give exactly one character")
        if join.on_conflict not in (None, *_POLICIES):
            raise join_fault(join, f"has `on_conflict: {join.on_conflict}`", f"choose one of: {', '.join(_POLICIES)}")
        delimiter, escape = join.marks
        if (join.escape or join.on_conflict == "escape") and escape == delimiter:
            raise join_fault(join, "has the same character as `delimiter` and `escape`", "change one of them")
        joins[join.field] = join
    return joins


def join_fault(join: JoinValues, what: str, remedy: str) -> Refused:
    return Refused(f"in `join_values`, `{join.field}` {what}", code="E362", at=join.field, remedy=remedy)


def plain_text(values: pl.Series, type: Type) -> pl.Series:
    """A single value as it stands in a cell."""
    return as_text(values, type, before_time="T")


class Cells:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        for join in layout.joins.values():
            if join.repeat_as is not None or join.wrap_in is not None:
                raise join_fault(join, "has `repeat_as` or `wrap_in`, which are for XML", "remove them")

    def text(self, name: str, values: pl.Series, type: Type) -> pl.Series:
        match type.kind:
            case Kind.ANY:
                return by_kind(values, partial(self.text, name))
            case Kind.ARRAY:
                return self._joined(name, values)
            case Kind.MAP if values.count():
                remedy = "emit its entries as columns, convert it with to_string(), `exclude` it, or write JSON"
                raise self._layout.fatal(f"cannot write the map in `{name}` to a cell", remedy)
        return plain_text(values, type)

    def faults(self, field: Field) -> Iterator[Fault]:
        join = self._join(field.name)
        if join.on_conflict == "encode_json":
            yield Fault(_of_arrays(field.values, field.type, not_finite), NOT_FINITE)
        elif join.on_conflict != "escape":
            delimiter, _ = join.marks
            reason = f"an item holds `{delimiter}`, which separates the items in a cell"
            collisions = _of_arrays(field.values, field.type, partial(_collisions, delimiter))
            yield Fault(collisions, reason, "multi_value_join_collision")

    def _join(self, name: str) -> JoinValues:
        return self._layout.joins.get(name) or JoinValues(name)

    def _joined(self, name: str, arrays: pl.Series) -> pl.Series:
        join = self._join(name)
        if join.on_conflict == "encode_json":
            return JsonValues().text(arrays, ARRAY)
        items = contents(arrays)
        texts = by_kind(items["value"], partial(self._item, name)).fill_null("")
        delimiter, escape = join.marks
        if join.on_conflict == "escape":
            texts = texts.str.replace_many([escape, delimiter], [escape * 2, escape + delimiter])
        return choose(arrays.is_null(), None, rejoin(texts, items["row"], len(arrays), delimiter).fill_null(""))

    def _item(self, name: str, values: pl.Series, type: Type) -> pl.Series:
        if type.kind in CONTAINERS:
            remedy = f"add `join_values: [{{field: {name}, on_conflict: encode_json}}]`, or write JSON"
            raise self._layout.fatal(f"cannot join `{name}` into a cell: an item is itself an array or a map", remedy)
        return plain_text(values, type)


def _of_arrays(values: pl.Series, type: Type, test: Callable[[pl.Series, Type], pl.Series]) -> pl.Series:
    if type.kind is Kind.ANY and not is_all_text(values):
        return by_kind(values, partial(_of_arrays, test=test), dtype=pl.Boolean)
    return test(values, type) if type.kind is Kind.ARRAY else nulls(len(values), pl.Boolean)


def _collisions(delimiter: str, arrays: pl.Series, _: Type) -> pl.Series:
    def flat(values: pl.Series, type: Type) -> pl.Series:
        return nulls(len(values)) if type.kind in CONTAINERS else plain_text(values, type)

    items = contents(arrays)
    return flags(items["row"].filter(by_kind(items["value"], flat).str.contains(delimiter, literal=True)), len(arrays))
