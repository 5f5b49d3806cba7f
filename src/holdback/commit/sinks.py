"""The Sinks of a run. Rows that a later failure could condemn or change are held until the flush."""

import polars as pl

from holdback.commit.delivery import Delivery
from holdback.commit.groups import Groups
from holdback.commit.observer import Observer
from holdback.nodes.counts import Count
from holdback.nodes.origin import line_of
from holdback.nodes.run import Run
from holdback.nodes.sink import Sink
from holdback.plan import Plan
from holdback.runtime import Notes, Rows, first_rows, settled, taken

_LINES = ("written lines",)


class Sinks:
    def __init__(self, plan: Plan, run: Run, delivery: Delivery, observer: Observer) -> None:
        self.plan, self.run, self.delivery, self.observer = plan, run, delivery, observer
        self.held: dict[Sink, Rows] = {}
        self.written: dict[str, int] = {}
        lines = {source.number for source in plan.sources}
        # Unless a line can be written twice, the rows written are distinct lines.
        self.repeats = any(
            not sink.layout.origins <= lines or sink.number in plan.regions.copied for sink in plan.sinks
        )

    def deliver(self, sink: Sink, rows: Rows) -> None:
        if sink.layout.live_keys or sink.number in self.plan.regions.revisable:
            self.held[sink] = settled(rows)
        else:
            self._write(sink, rows)

    def flush(self, groups: Groups) -> None:
        for sink in [sink for sink in self.plan.sinks if sink in self.held]:
            self._write(sink, groups.sift(sink, self.held.pop(sink), self.plan.fanout_policy(sink)))

    def distinct_lines(self) -> int:
        if not (lines := taken(self.run.engine, _LINES)):
            return sum(self.written.values())
        return sum(first_rows(lines.stream(self.run.engine), ["line"]).map(len))

    def _write(self, sink: Sink, rows: Rows) -> None:
        rows = self.observer.writing(sink, rows.noting(_note_lines) if self.repeats else rows)
        count = self.delivery.write(sink.name, sink.output, rows.map(sink.shown), self.run.has_extras(sink.layout))
        self.written[sink.name] = count
        self.run.engine.notes.count((sink.number, Count.WRITTEN), count)


def _note_lines(frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
    notes.put(_LINES, frame.select(line=line_of(frame)))
    return frame
