"""A Transform's keys."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from holdback.config import Model, Positive, SortOrder
from holdback.nodes.declarations import Declaration


class WindowConfig(Model, frozen=True):
    group_by: list[str]
    sort_by: SortOrder = []
    source: str | None = None
    on: str | None = None
    requires_buffer_recompute: bool = False


class Validation(Model, frozen=True):
    check: str
    field: str | None = None
    severity: Literal["error", "warn"] = "error"
    message: str | None = None
    name: str | None = None
    args: dict[str, Any] = {}
    scope: Literal["row", "group"] = "row"


class LogEvent(Model, frozen=True):
    name: str
    level: Literal["trace", "debug", "info", "warn", "error"]
    when: Literal["before_transform", "after_transform", "per_record", "on_error"]
    message: str
    every: Positive | None = None
    fields: list[str] | None = None
    condition: str | None = None


class TransformConfig(Model, frozen=True):
    cxl: str
    max_expansion: Annotated[int, Meta(ge=0)] = 10_000
    analytic_window: WindowConfig | None = None
    validations: list[Validation] = []
    log: list[LogEvent] = []
    declares: list[Declaration] = []
    phase: Literal["runtime", "init"] = "runtime"
    batch_size: Positive | None = None
