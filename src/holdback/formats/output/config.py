"""The keys of a Sink that say what is written, and where."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from holdback.config import Model, Positive
from holdback.formats.registry import MISPLACED_OPTIONS
from holdback.formats.schema import Column

type IfExists = Literal["overwrite", "error", "unique_suffix"]


class JoinValues(Model, frozen=True):
    field: str
    delimiter: str | None = None
    on_conflict: str | None = None
    escape: str | None = None
    repeat_as: str | None = None
    wrap_in: str | None = None

    @property
    def marks(self) -> tuple[str, str]:
        """The delimiter and the escape in a cell."""
        return self.delimiter or ";", self.escape or "\\"


class Split(Model, frozen=True):
    max_records: Positive | None = None
    max_bytes: Positive | None = None
    group_key: str | None = None
    oversize_group: Literal["warn", "allow", "error"] = "warn"
    naming: str = "{stem}_{seq:04}.{ext}"
    repeat_header: bool = True


class SinkFormat(Model, frozen=True, kw_only=True):
    MISTAKEN_KEYS = MISPLACED_OPTIONS

    path: str
    type: str | None = None
    options: dict[str, Any] | None = None
    storage_options: dict[str, Any] | None = None
    name: Any = None
    notes: Any = field(default=None, name="_notes")

    include_unmapped: bool = True
    exclude: list[str] | None = None
    mapping: Any = None  # its shape is checked with its other faults, under one code
    schema: list[Column] | str | None = None

    include_header: bool = True
    preserve_nulls: bool = False
    join_values: list[str | JoinValues] | None = None

    split: Split | None = None
    if_exists: IfExists = "overwrite"
    unique_suffix_width: Annotated[int, Meta(ge=0, le=20)] = 0
    write_meta: bool = False
