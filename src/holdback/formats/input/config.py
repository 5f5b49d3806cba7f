"""The keys of a Source that say which files it reads, and how."""

from typing import Any, Literal

from holdback.config import Model
from holdback.formats.registry import MISPLACED_OPTIONS
from holdback.formats.schema import Column, Count


class FileChoice(Model, frozen=True):
    sort_by: Literal["name", "created", "modified"] = "name"
    sort_order: Literal["asc", "desc"] = "asc"
    take_first: Count | None = None
    take_last: Count | None = None
    recursive: bool = True
    on_no_match: Literal["error", "warn", "skip"] = "error"


class OnUnmapped(Model, frozen=True):
    mode: Literal["auto_widen", "drop", "reject"] = "auto_widen"


class SplitValues(Model, frozen=True):
    field: str
    delimiter: str = ";"
    escape: str | None = None
    json: bool = False


class SplitToRows(Model, frozen=True):
    field: str
    mode: Literal["extract", "split"] = "extract"
    keep_empty: bool = True
    position_column: str | None = None


class SourceFormat(Model, frozen=True, kw_only=True):
    MISTAKEN_KEYS = MISPLACED_OPTIONS

    schema: list[Column] | str | dict[str, Any]  # a mapping is only known so that it can be refused by name
    type: str | None = None
    options: dict[str, Any] | None = None
    storage_options: dict[str, Any] | None = None
    name: Any = None
    _notes: Any = None

    path: str | None = None
    paths: list[str] | None = None
    glob: str | None = None
    regex: str | None = None
    exclude: list[str] = []
    min_size: str | None = None
    max_size: str | None = None
    modified_after: str | None = None
    modified_before: str | None = None
    files: FileChoice = FileChoice()

    on_unmapped: OnUnmapped = OnUnmapped()
    split_values: list[str | SplitValues] = []
    split_to_rows: list[str | SplitToRows] = []

    # Known so that they can be refused by name.
    array_paths: Any = None
    envelope: Any = None
    transport: Any = "file"
    dlq_granularity: str = "record"
