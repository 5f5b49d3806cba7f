"""A Source's keys, beyond those of its files."""

from typing import Annotated, Literal

from msgspec import Meta

from holdback.config import Model, SortOrder
from holdback.formats import SourceFormat


class Watermark(Model, frozen=True):
    column: str
    delay: str = "0s"
    idle_timeout: str = "0s"


class SourceConfig(SourceFormat, frozen=True, kw_only=True):
    sort_order: SortOrder | None = None
    on_unsorted: Literal["warn", "error"] | None = None
    watermark: Watermark | None = None
    unique: list[str] = []
    min_rows: Annotated[int, Meta(ge=0)] = 0
    correlation_key: str | list[str] = []
    correlation_group: str | None = None
    control_totals: list[str] = []

    @property
    def key_fields(self) -> tuple[str, ...]:
        key = self.correlation_key
        return (key,) if isinstance(key, str) else tuple(dict.fromkeys(key))
