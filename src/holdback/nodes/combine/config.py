"""A Combine's keys."""

from typing import Annotated, Literal

from msgspec import Meta

from holdback.config import Model
from holdback.nodes.layout import FanoutPolicy


class NamedKeys(Model, frozen=True):
    named: list[str]


class CombineConfig(Model, frozen=True):
    where: str
    cxl: str | None = None
    propagate_ck: Literal["driver", "all"] | NamedKeys = "driver"
    match: Literal["first", "all", "collect"] = "first"
    expect: Literal["one"] | None = None
    on_miss: Literal["null_fields", "skip", "error"] = "null_fields"
    drive: str | None = None
    max_output_rows: Annotated[int, Meta(ge=0)] | None = None
    strategy: Literal["auto", "grace_hash"] = "auto"
    correlation_fanout_policy: FanoutPolicy | None = None

    @property
    def needs_every_match(self) -> bool:
        """Otherwise a row's first two decide: it takes the first, and the second tells that it has several."""
        return self.match != "first" and not self.expect

    @property
    def multiplies(self) -> bool:
        return self.match == "all" and self.needs_every_match
