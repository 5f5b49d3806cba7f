"""The answer to a question. Its lists stay in tables, and are read only as far as they are shown."""

import json
from collections.abc import Callable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import polars as pl

from holdback.commit.execution import Execution
from holdback.errors import Refused
from holdback.nodes.origin import ORIGIN, step_of
from holdback.report.streams import count_origins
from holdback.report.why.events import Event
from holdback.report.why.evidence import Evidence
from holdback.report.why.journey import Fields, Journey, cause, place
from holdback.report.why.prose import as_text
from holdback.report.why.question import Group, Line, Total
from holdback.report.why.tracer import Tracer
from holdback.runtime import Table, park


class Listed(NamedTuple):
    length: int
    entries: Callable[[], Iterator[Fields]]


class Story:
    """`str(story)` is what `holdback why` prints, and `to_dict()` what it prints with `--json`."""

    def __init__(self, tracer: Tracer, execution: Execution, stop: str | None) -> None:
        """`stop` says why a real run would publish nothing."""
        self._tracer, self._document = tracer, execution.plan.document
        question, evidence = tracer.question, Evidence(tracer, execution)
        if isinstance(question, Line) and (rows := question.source.rows_read(tracer.run)) < question.row:
            raise Refused(f"there is no {question}", remedy=f"it has {rows} row(s), not counting a header")
        events = evidence.of_followed().stream(evidence.engine)
        is_line = step_of().is_in([source.number for source in execution.plan.sources])
        lines, totals = (park(events.map(_where(choice))) for choice in (is_line, ~is_line))
        if not (lines.height or totals.height):
            raise Refused(f"there is no {question}", remedy="check its spelling; letter case counts")
        self._head: Fields = {"about": str(question), "stopped": stop and self._document.redact(stop)}
        self._lists = {"lines": self._journeys(lines), "totals": self._journeys(totals)}
        if isinstance(question, Total):
            del self._lists["lines"]
            self._lists |= {name: self._members(table) for name, table in evidence.behind(question).items()}
        else:
            for name, event in (("lines_written", Event.WRITTEN), ("lines_held_back", Event.DEAD_LETTER)):
                having = lines.stream(evidence.engine).map(_where(pl.col("event") == event.value))
                self._head[name] = count_origins(having)

    def to_dict(self) -> Fields:
        """Everything, in memory."""
        return self._head | {name: list(listed.entries()) for name, listed in self._lists.items()}

    def json_pieces(self) -> Iterator[str]:
        """The same as the text of one JSON object, a little at a time."""
        yield json.dumps(self._head).removesuffix("}")
        for name, listed in self._lists.items():
            yield f',\n "{name}": ['
            for index, entry in enumerate(listed.entries()):
                yield f"{',' * bool(index)}\n  {json.dumps(entry)}"
            yield "]"
        yield "}\n"

    def __repr__(self) -> str:
        lists = {name: (one.length, one.entries()) for name, one in self._lists.items()}
        return as_text(self._head, lists, is_group=isinstance(self._tracer.question, Group))

    def _journeys(self, events: Table) -> Listed:
        def entries() -> Iterator[Fields]:
            for _, own in groupby(_each(events), itemgetter(ORIGIN)):
                yield self._redacted(Journey(self._tracer, own).told())

        return Listed(count_origins(events.stream(self._tracer.run.engine)), entries)

    def _members(self, events: Table) -> Listed:
        def entries() -> Iterator[Fields]:
            for event in _each(events):
                fields = place(self._tracer, [event]) | {"total": event["other name"]}
                if event["event"] in (Event.FAILED, Event.CONDEMNED):
                    fields |= {"outcome": event["event"]} | cause(self._tracer, event)
                yield self._redacted(fields)

        return Listed(events.height, entries)

    def _redacted(self, fields: Fields) -> Fields:
        return self._document.redact_all(fields) if self._document.secrets else fields


def _where(condition: pl.Expr) -> Callable[[pl.DataFrame], pl.DataFrame]:
    return lambda frame: frame.filter(condition)


def _each(table: Table) -> Iterator[Fields]:
    return (row for block in table.blocks for row in block.load().iter_rows(named=True))
