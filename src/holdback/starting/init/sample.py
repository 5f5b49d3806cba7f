"""What the start of a data file shows."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import polars as pl
from msgspec import Struct

from holdback.formats import Column
from holdback.formats.input.reader import Dialect
from holdback.formats.input.typing.column import ColumnTyper

SAMPLE_ROWS = 20_000
SAMPLE_BYTES = 4 * 2**20
NESTED = {"a", "m"}  # the tags of arrays and maps

type Cell = tuple[str, str]  # the tag and the text of a box


class Field(Struct):
    name: str
    boxes: list[str | None]  # null for no value. A number keeps the digits that it was written with
    source_name: str | None = None
    multiple: bool = False
    layout: dict[str, int] = {}

    @property
    def tags(self) -> set[str]:
        return {box[0] for box in self.boxes if box}

    @property
    def filled(self) -> list[Cell]:
        return [(box[0], text) for box in self.boxes if box and (text := box[1:].strip())]


class Option(NamedTuple):
    value: object
    note: str = ""


class Sample(Struct):
    format: str
    options: dict[str, Option]
    fields: list[Field]
    rows: int


class Proposal(NamedTuple):
    type: str
    keys: Mapping[str, Any] = {}  # others of the column
    note: str = ""
    nullable: bool = False

    def read(self, texts: list[str], dialect: Dialect) -> pl.Series:
        """As a run would, with null for what does not fit."""
        typer = ColumnTyper(Column("value", self.type, **self.keys), dialect, ())
        return typer.typed(pl.Series("value", texts)).values
