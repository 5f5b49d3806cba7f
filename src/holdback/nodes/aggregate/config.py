"""An Aggregate's keys."""

from typing import Literal

from holdback.config import Model


class Tumbling(Model, frozen=True):
    size: str


class Hopping(Model, frozen=True):
    size: str
    slide: str


class Session(Model, frozen=True):
    gap: str


class TimeWindow(Model, frozen=True):
    tumbling: Tumbling | None = None
    hopping: Hopping | None = None
    session: Session | None = None


class AggregateConfig(Model, frozen=True):
    group_by: list[str]
    cxl: str
    per_document: bool = False
    strategy: Literal["auto", "hash", "streaming"] = "auto"
    time_window: TimeWindow | None = None
    allowed_lateness: str = "0s"
    retract: Literal["line", "group"] = "line"
