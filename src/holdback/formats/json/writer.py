"""Writing JSON: an array of objects, or an object a line."""

from collections.abc import Iterator
from typing import Literal

import polars as pl

from holdback.config import Model
from holdback.formats.output.encoder import Fault, Frame, Layout, TextEncoder
from holdback.formats.output.json_text import NOT_FINITE, JsonValues, not_finite
from holdback.formats.output.nesting import Members, Nesting
from holdback.formats.output.series import as_text, concat
from holdback.formats.output.table import Field, Table
from holdback.values import BOXED, Kind, Type

_NATIVE = (Kind.NULL, Kind.BOOL, Kind.INT, Kind.FLOAT, Kind.STRING)  # Polars encodes these as we do


class Options(Model, frozen=True):
    format: Literal["array", "ndjson"] = "array"
    pretty: bool = False


class JsonEncoder(TextEncoder):
    keys = ("preserve_nulls", "max_bytes")

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        options = layout.options_as(Options)
        self._in_array = options.format == "array"
        self._values = JsonValues(options.pretty)
        self._nesting = Nesting(layout, self)

    def can_fail(self, name: str, type: Type) -> bool:
        return type.kind in (Kind.FLOAT, *BOXED)

    def faults(self, field: Field) -> Iterator[Fault]:
        yield Fault(not_finite(field.values, field.type), NOT_FINITE)

    def frame(self, blank: Table, with_header: bool) -> Frame:
        return Frame(b"[\n", b"\n]\n", separator=b",\n", empty=b"[]\n") if self._in_array else Frame()

    def lines(self, table: Table) -> pl.Series:
        objects = self._objects(table.flattened())
        return concat(",\n", objects) if self._in_array else concat(objects, "\n")

    def _objects(self, table: Table) -> pl.Series:
        if table.fields and table.extras is None and not self._values.pretty and all(map(self._is_plain, table.fields)):
            columns = {
                name: values if type.kind in _NATIVE else as_text(values, type) for name, type, values in table.fields
            }
            return pl.DataFrame(columns).to_struct().struct.json_encode()
        return self._values.enclosed(self._nesting.members(table).content, "{}", 0).fill_null("{}")

    def _is_plain(self, field: Field) -> bool:
        """Whether Polars would write it as we do."""
        omits = not self.layout.config.preserve_nulls and field.values.has_nulls()
        return not omits and field.type.kind not in BOXED and self._nesting.parts(field.name) == [field.name]

    def separator(self, depth: int) -> str:
        return self._values.separator(depth)

    def is_attribute(self, keys: pl.Series) -> pl.Series:
        return pl.repeat(False, len(keys), eager=True)

    def leaf(self, names: pl.Series, keys: pl.Series, values: pl.Series, type: Type, depth: int) -> pl.Series:
        texts = self._values.text(values, type, depth + 1)
        return self._values.member(keys, texts.fill_null("null") if self.layout.config.preserve_nulls else texts)

    def branch(self, keys: pl.Series, members: Members, depth: int) -> pl.Series:
        return self._values.member(keys, self._values.enclosed(members.content, "{}", depth + 1))


ENCODER = JsonEncoder
