"""The answer to a question. Its lists stay in tables, and are read only as far as they are shown."""

import json
from collections.abc import Callable, Iterator
from itertools import chain, groupby, islice
from operator import itemgetter

import polars as pl

from holdback.commit.execution import Execution
from holdback.errors import Refused
from holdback.nodes.origin import ORIGIN, step_of
from holdback.report.streams import count_origins
from holdback.report.why.events import Event
from holdback.report.why.evidence import Evidence
from holdback.report.why.journey import Fields, Journey, member
from holdback.report.why.prose import MAX_ENTRIES, as_text
from holdback.report.why.question import Group, Line, Total
from holdback.report.why.tracer import Tracer
from holdback.runtime import park

_LINE_COUNTS = {
    "lines_written": Event.WRITTEN,
    "lines_written_in_total": Event.WRITTEN_IN_TOTAL,
    "lines_held_back": Event.DEAD_LETTER,
}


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
        self._lists = {"lines": lines, "totals": totals}  # of events
        self._lengths = {name: count_origins(table.stream(evidence.engine)) for name, table in self._lists.items()}
        if isinstance(question, Total):
            members = evidence.behind(question)
            self._lists = {"totals": totals, **members}
            self._lengths |= {name: table.height for name, table in members.items()}
        else:
            for name, event in _LINE_COUNTS.items():
                having = lines.stream(evidence.engine).map(_where(pl.col("event") == event.value))
                self._head[name] = count_origins(having)

    def to_dict(self) -> Fields:
        """Everything, in memory."""
        return self._head | {name: list(self._entries(name)) for name in self._lists}

    def json_pieces(self) -> Iterator[str]:
        """The same as the text of one JSON object, a little at a time."""
        yield json.dumps(self._head).removesuffix("}")
        for name in self._lists:
            yield f',\n "{name}": ['
            for index, entry in enumerate(self._entries(name)):
                yield f"{',' * bool(index)}\n  {json.dumps(entry)}"
            yield "]"
        yield "}\n"

    def __repr__(self) -> str:
        lists = {name: (self._lengths[name], self._shown(name)) for name in self._lists}
        return as_text(self._head, lists, is_group=isinstance(self._tracer.question, Group))

    def _shown(self, name: str) -> Iterator[Fields]:
        """A list that will be cut starts with what failed, since that explains the rest."""
        if self._lengths[name] <= MAX_ENTRIES:
            return self._entries(name)
        failures = self._events(name, pl.col("event") == Event.FAILED.value)
        failed = (origin for origin, _ in groupby(failures, itemgetter(ORIGIN)))
        is_first = pl.col(ORIGIN).is_in(list(islice(failed, MAX_ENTRIES)))
        return chain(self._entries(name, is_first), self._entries(name, ~is_first))

    def _events(self, name: str, *conditions: pl.Expr) -> Iterator[Fields]:
        for block in self._lists[name].blocks:
            yield from block.load().filter(True, *conditions).iter_rows(named=True)

    def _entries(self, name: str, *conditions: pl.Expr) -> Iterator[Fields]:
        events = self._events(name, *conditions)
        if name in ("lines", "totals"):
            entries = (Journey(self._tracer, own).told() for _, own in groupby(events, itemgetter(ORIGIN)))
        else:
            entries = (member(self._tracer, event) for event in events)
        return map(self._document.redact_all, entries) if self._document.secrets else entries


def _where(condition: pl.Expr) -> Callable[[pl.DataFrame], pl.DataFrame]:
    return lambda frame: frame.filter(condition)
