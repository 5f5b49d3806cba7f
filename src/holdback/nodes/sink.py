"""A Sink: readies rows for writing. Whether they are written is decided when the run commits."""

from collections.abc import Mapping, Sequence

import polars as pl

from holdback.config import SortOrder, sort_fields
from holdback.formats import Output, SinkFormat
from holdback.nodes.layout import FanoutPolicy
from holdback.nodes.run import Run
from holdback.nodes.step import ONLY_PORT, Feed, OneInputNode, Site, Step
from holdback.runtime import Notes, Rows, sort


class SinkConfig(SinkFormat, frozen=True, kw_only=True):
    sort_order: SortOrder = []
    include_correlation_keys: bool = False
    correlation_fanout_policy: FanoutPolicy | None = None


class SinkNode(OneInputNode, frozen=True, kw_only=True):
    config: SinkConfig

    def plan(self, site: Site, feeds: Sequence[Feed]) -> Step:
        return Sink(self, site, feeds)


class Sink(Step):
    def __init__(self, node: SinkNode, site: Site, feeds: Sequence[Feed]) -> None:
        super().__init__(node, site, feeds)
        self.stage = f"output:{self.label}"
        self.config = config = node.config
        self.layout = layout = feeds[0].layout
        fields = sort_fields(config.sort_order)
        self.sort_keys = layout.sort_keys(fields, self.label) + layout.order_keys
        self.required = [field.field for field in fields if field.null_order == "drop"]
        self.output = Output(
            config,
            node=self.label,
            columns=layout.columns_with_keys() if config.include_correlation_keys else layout.columns,
            emitted=layout.emitted,
            may_have_extras=bool(layout.extras_from),
            multiple=layout.multiple,
            sources=layout.sources,
            merged=layout.merged,
        )
        self.ports = {}
        self.can_fail = self.output.can_fail

    def run(self, inputs: Sequence[Rows], run: Run) -> Mapping[str, Rows]:
        """The rows that can be written, in the order to write them."""
        rows = inputs[0].noting(self._screen) if self.required or self.output.can_fail else inputs[0]
        return {ONLY_PORT: sort(rows, self.sort_keys)}

    def shown(self, frame: pl.DataFrame) -> pl.DataFrame:
        return self.layout.show_keys(frame) if self.config.include_correlation_keys else frame

    def _screen(self, frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
        kept = frame.drop_nulls(self.required) if self.required else frame
        self.drop(notes, "null sort key", frame.height - kept.height)
        passed, failed = self.output.sift(self.shown(kept))
        self.fail(notes, failed)
        return self.layout.trim(passed)
