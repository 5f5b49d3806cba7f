"""A Transform's log events. They change nothing, and cost nothing below the log's level."""

import logging
import re
from collections.abc import Sequence

import polars as pl

from holdback.cxl import compile_expression
from holdback.errors import Refused
from holdback.nodes.step import Step
from holdback.nodes.transform.config import LogEvent
from holdback.runtime import Notes, Rows, numbered
from holdback.values import hidden, text

_LEVELS = {"trace": 5, "debug": logging.DEBUG, "info": logging.INFO, "warn": logging.WARNING, "error": logging.ERROR}
_NAME = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*", re.ASCII)
_POSITION, _MET = hidden("logged at"), hidden("met")
log = logging.getLogger("holdback")


class Events:
    def __init__(self, events: Sequence[LogEvent], step: Step) -> None:
        self.events, self.node = events, step.label
        layout = step.feeds[0].layout
        for index, event in enumerate(events):
            self._check(event, events[:index])
        self.fields = {
            event.name: [
                pl.lit(f" {name}=") + text(pl.col(name), layout.type_of(name, self.node, "E374")).fill_null("null")
                for name in event.fields or []
            ]
            for event in events
        }
        self.conditions = {
            event.name: compile_expression(event.condition, step.scope(layout), condition=True)
            for event in events
            if event.condition is not None
        }

    def _check(self, event: LogEvent, earlier: Sequence[LogEvent]) -> None:
        per_record, has_row = event.when == "per_record", event.when in ("per_record", "on_error")
        rules = {
            "its `name` must be identifiers joined by dots": _NAME.fullmatch(event.name),
            "its `name` must be unique in the node": all(other.name != event.name for other in earlier),
            "`every` goes with `when: per_record`, always and only": per_record == (event.every is not None),
            "`fields` goes only with `per_record` or `on_error`": event.fields is None or has_row,
            "`condition` goes only with `per_record`": event.condition is None or per_record,
        }
        for rule, kept in rules.items():
            if not kept:
                raise Refused(f"the log event `{event.name}` of `{self.node}` is not valid", at=event.name, remedy=rule)

    def _enabled(self, when: str) -> list[LogEvent]:
        return [event for event in self.events if event.when == when and log.isEnabledFor(_LEVELS[event.level])]

    def log(self, when: str) -> None:
        for event in self._enabled(when):
            log.log(_LEVELS[event.level], "%s %s: %s", self.node, event.name, event.message)

    def watch(self, rows: Rows) -> Rows:
        def log_batch(frame: pl.DataFrame, _: Notes) -> pl.DataFrame:
            self.log_rows("per_record", frame)
            return frame.drop(_POSITION)

        return numbered(rows, _POSITION).noting(log_batch) if self._enabled("per_record") else rows

    def log_rows(self, when: str, frame: pl.DataFrame) -> None:
        for event in self._enabled(when):
            rows = frame.filter(pl.col(_POSITION) % event.every == 0) if event.every else frame
            if event.name in self.conditions:
                rows = self.conditions[event.name].evaluate(rows, _MET).passed.filter(_MET)
            line = pl.concat_str(pl.lit(f"{self.node} {event.name}: {event.message}"), *self.fields[event.name])
            for entry in rows.with_columns(line.alias(_MET))[_MET]:
                log.log(_LEVELS[event.level], "%s", entry)
