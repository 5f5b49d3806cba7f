"""The columns that a Source or a Sink declares."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from holdback.config import Model, Positive, convert, load_yaml, read_text
from holdback.errors import Refused, did_you_mean
from holdback.values import DATES, NUMBERS
from holdback.values.types import ARRAY, MAX_SCALE, Kind, Type

MAX_COLUMNS = 10_000

Count = Annotated[int, Meta(ge=0, le=2**31 - 1)]

_KINDS = {("date_time" if kind is Kind.DATETIME else kind.value): kind for kind in Kind}


class Nullable(Model, frozen=True):
    nullable: str


class Column(Model, frozen=True):
    MISTAKEN_KEYS = dict.fromkeys(("nullable", "optional"), "write it in the type, as in `type: {nullable: int}`")

    name: str
    type: str | Nullable
    source_name: str | None = None
    format: str | None = None
    scale: Annotated[int, Meta(ge=0, le=MAX_SCALE)] | None = None
    precision: Positive | None = None
    multiple: bool = False
    default: Any = None
    required: bool = False
    enum: list[str] | None = None

    start: Count | None = None
    width: Count | None = None
    end: Count | None = None
    justify: Literal["left", "right"] | None = None
    pad: str = " "
    trim: bool = True
    truncation: Literal["error", "warn", "silent"] | None = None

    long_unique: Any = None
    coerce: Any = None
    path: Any = None

    @property
    def field(self) -> str:
        """What the input calls this column."""
        return self.name if self.source_name is None else self.source_name

    @property
    def nullable(self) -> bool:
        """Whether the type is declared so. `accepts_null` also weighs `any` and `required`."""
        return isinstance(self.type, Nullable) or self.type.startswith("nullable(")

    @property
    def type_name(self) -> str:
        """The declared type, less `nullable`."""
        if isinstance(self.type, Nullable):
            return self.type.nullable
        wrapped = re.fullmatch(r"nullable\((.*)\)", self.type)
        return wrapped[1].strip() if wrapped else self.type

    @property
    def kind(self) -> Kind:
        """Of the value, or of each item if the column is `multiple`."""
        return _KINDS[self.type_name]

    @property
    def item_type(self) -> Type:
        return Type(self.kind, self.scale if self.kind is Kind.DECIMAL else None)

    @property
    def value_type(self) -> Type:
        return ARRAY if self.multiple else self.item_type

    @property
    def accepts_null(self) -> bool:
        return not self.required and (self.nullable or self.kind in (Kind.ANY, Kind.NULL))

    @property
    def may_be_absent(self) -> bool:
        return self.accepts_null or self.default is not None

    @property
    def right_justified(self) -> bool:
        return self.kind in NUMBERS if self.justify is None else self.justify == "right"

    def span(self, default_start: int | None = None) -> tuple[int, int]:
        """The first byte of a fixed-width field, and the one after its last."""
        start = default_start if self.start is None else self.start
        if start is None:
            raise self.refused("has no `start`", "give the byte at which it starts, counting from 0")
        if (self.width is None) == (self.end is None):
            raise self.refused("needs exactly one of `width` and `end`", "give its `width` in bytes")
        end = start + (self.width or 0) if self.end is None else self.end
        if end <= start:
            raise self.refused("has no width", "make `width` at least 1, or `end` greater than `start`")
        if len(self.pad) != 1 or not self.pad.isascii():
            raise self.refused("needs one ASCII character as its `pad`", 'write it in quotes, as in pad: "0"')
        return start, end

    def refused(self, fault: str, remedy: str = "", code: str = "") -> Refused:
        return Refused(f"the column `{self.name}` {fault}", at=self.name, remedy=remedy, code=code)


def load_schema(schema: Sequence[Column] | str | dict[str, Any]) -> list[Column]:
    """The checked columns of a `schema` key: a list, or the path of a YAML file that holds one."""
    if isinstance(schema, str | dict):
        at = schema if isinstance(schema, str) else next(iter(schema), None)
        listed = load_yaml(read_text(Path(schema), at=at), str(schema)) if isinstance(schema, str) else schema
        if isinstance(listed, dict):
            multi_record = listed.keys() & {"records", "discriminator"}
            fault = "multi-record flat files are not supported" if multi_record else "a `schema` cannot be a mapping"
            raise Refused(fault, at=at, remedy="declare one list of columns, as in [{name: id, type: int}]")
        schema = convert(listed, list[Column], at=at)
    if len(schema) > MAX_COLUMNS:
        raise Refused(f"the schema has more than {MAX_COLUMNS:,} columns", at=schema[MAX_COLUMNS].name)
    seen: set[str] = set()
    for column in schema:
        if column.name in seen:
            raise column.refused("is declared twice", "remove one, or rename it and give it a `source_name`")
        seen.add(column.name)
        _check(column)
    return list(schema)


def _check(column: Column) -> None:
    name = column.type_name
    if name == "numeric":
        remedy = "declare it int, float or decimal; `holdback guess` proposes one from the data"
        raise column.refused("has the type `numeric`, which leaves its values open", remedy, "E158")
    if name not in _KINDS:
        at = name if hasattr(name, "place") else column.type
        raise Refused(f"`{name}` is not a column type", at=at, remedy=did_you_mean(name, _KINDS))
    for key, kinds in (("format", DATES), ("scale", (Kind.DECIMAL,)), ("precision", (Kind.DECIMAL,))):
        if getattr(column, key) is not None and column.kind not in kinds:
            raise column.refused(f"is of type {name}, which takes no `{key}`", f"remove `{key}`, or change the type")
    if column.precision is not None and (column.scale or 0) > column.precision:
        raise column.refused("has a `scale` above its `precision`", "`precision` counts the fraction digits too")
    for key in ("coerce", "path"):
        if getattr(column, key) is not None:
            logging.getLogger("holdback").warning("`%s` on the column `%s` has no effect", key, column.name)
