"""Follows the rows of some origins through a run, and with them the totals that they go into."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial

import polars as pl

from holdback.commit.ledger import Ledger
from holdback.commit.observer import Observer, Phase
from holdback.cxl.machine.steps import Keep
from holdback.nodes.aggregate import Aggregate
from holdback.nodes.aggregate.identity import TOTAL
from holdback.nodes.layout import Layout
from holdback.nodes.origin import NUMBER_BITS, ORIGIN, origin_of
from holdback.nodes.run import Run
from holdback.nodes.step import Step
from holdback.plan import Plan
from holdback.report.streams import rows_of
from holdback.report.why.events import Event, as_json, events, filtered, texts
from holdback.report.why.question import Group, Line, Question, Total
from holdback.report.why.statements import stages
from holdback.runtime import Notes, Rows, Table, concat, first_rows, lookup, park, settled, taken
from holdback.runtime.notes import Topic
from holdback.values import FILE, LINE, hidden

# No step owns these, so that earlier passes are not forgotten.
EVENTS, NAMES, BEHIND = ("why", "events"), ("why", "names"), ("why", "behind")
_FOLDED = ("why", "folded")
_MARK, _INTO = hidden("followed"), hidden("into total")

type _Describe = Callable[[pl.DataFrame], Iterable[pl.DataFrame]]


class Tracer(Observer):
    def __init__(self, plan: Plan, question: Question) -> None:
        self.plan, self.question = plan, question
        self.followed: dict[int, Table] = {}  # origins, by the step that makes them
        self.passes: defaultdict[int, list[int]] = defaultdict(list)  # the pass of each run of each step
        self.current_pass = 0
        self.condemned_by: dict[int, Table] = {}  # by step

    def start(self, run: Run, ledger: Ledger) -> None:
        self.run, self.ledger = run, ledger
        run.tap = self._tap
        if isinstance(line := self.question, Line):
            origin = pl.DataFrame({ORIGIN: [(line.source.number << NUMBER_BITS) + line.row]})
            self.follow(line.source, rows_of(origin, run.engine))

    def phase(self, phase: Phase, number: int) -> None:
        self.current_pass = number

    def running(self, step: Step) -> None:
        self.passes[step.number].append(self.current_pass)

    def entering(self, step: Step, feed: int, rows: Rows) -> Rows:
        return self._show(step, rows, step.feeds[feed].layout, Event.ENTERED, index=feed)

    def leaving(self, step: Step, port: str, rows: Rows) -> Rows:
        if isinstance(group := self.question, Group) and step in group.sources:
            rows, has_key = settled(rows), group.has_key
            self.follow(step, rows.filter(has_key))
        return self._show(step, rows, step.ports[port], Event.LEFT, detail=str(port))

    def writing(self, sink: Step, rows: Rows) -> Rows:
        return self._show(sink, rows, sink.feeds[0].layout, Event.WRITTEN)

    def condemned(self, step: Step, rows: Table) -> None:
        self.condemned_by[step.number] = rows

    def follow(self, maker: Step, rows: Rows) -> None:
        origins = rows.select(ORIGIN, pl.lit(True).alias(_MARK))
        if earlier := self.followed.get(maker.number):
            origins = concat([earlier.stream(rows.engine), origins])
        self.followed[maker.number] = park(first_rows(origins, [ORIGIN]))

    def among_followed(self, rows: Rows) -> Rows:
        marked = self._marked(rows, self.followed)
        return marked.map(lambda frame: frame.drop_nulls(_MARK).drop(_MARK)) if marked else rows.map(pl.DataFrame.clear)

    def _marked(self, rows: Rows, makers: Iterable[int]) -> Rows | None:
        blocks = [block for maker in makers if maker in self.followed for block in self.followed[maker].blocks]
        return lookup(rows, Table(blocks), [ORIGIN]) if blocks else None

    def _watch(self, rows: Rows, layout: Layout, describe: _Describe) -> Rows:
        marked = self._marked(rows, layout.origins)
        return marked.noting(partial(_note, EVENTS, describe)) if marked else rows

    def _stamp(self, step: Step) -> dict[str, int]:
        return {"step": step.number, "run": len(self.passes[step.number])}

    def _show(self, step: Step, rows: Rows, layout: Layout, event: Event, **fields: pl.Expr | int | str) -> Rows:
        all_fields = {"values": as_json(texts(layout.visible)), **fields, **self._stamp(step)}
        return self._watch(rows, layout, lambda frame: [events(frame, event, **all_fields)])

    def _tap(self, number: int, point: str, rows: Rows) -> Rows:
        step = self.plan.steps[number]
        if isinstance(step, Aggregate) and point in ("folded", "totals"):
            return self._folded(step, rows) if point == "folded" else self._totals(step, rows)
        stage, stamp = int(point.removeprefix("stage ")), self._stamp(step)
        programs, columns = stages(step)
        earlier = sum(isinstance(instruction, Keep) for program in programs[:stage] for instruction in program)

        def describe(frame: pl.DataFrame) -> Iterable[pl.DataFrame]:
            yield events(frame, Event.REACHED, index=stage, **stamp)
            for index, dropped, values in filtered(frame, programs[stage], columns):
                yield events(dropped, Event.FILTERED, index=earlier + index, values=values, **stamp)

        return self._watch(rows, step.feeds[0].layout, describe)

    def _asks_for(self, step: Aggregate) -> pl.Expr | None:
        total = self.question
        return total.matches(texts(step.group_by)) if isinstance(total, Total) and total.aggregate is step else None

    def _folded(self, step: Aggregate, rows: Rows) -> Rows:
        """Notes the rows of the total that is asked for, and in any other Aggregate those that are followed."""
        kept = [ORIGIN, FILE, LINE, *step.identity]
        if (asked := self._asks_for(step)) is None:
            marked = self._marked(rows, step.input.origins)
        else:
            marked = rows.with_columns(pl.when(asked).then(True).alias(_MARK))
        return marked.noting(partial(_note, _FOLDED, lambda frame: [frame[kept]])) if marked else rows

    def _totals(self, step: Aggregate, groups: Rows) -> Rows:
        """By now the Aggregate has folded all its rows."""
        engine, stamp, identity, groups = groups.engine, self._stamp(step), step.identity, settled(groups)
        values, asked = texts(step.group_by), self._asks_for(step)
        totals = groups.with_columns(origin_of(step.number, pl.col(TOTAL)))
        if asked is not None:
            self.follow(step, totals.filter(asked))
        if folded := taken(engine, _FOLDED):
            origins = park(totals.select(*identity, pl.col(ORIGIN).alias(_INTO)))
            links = settled(lookup(folded.stream(engine), origins, identity))
            counted = links.map(lambda frame: events(frame, Event.COUNTED, other=pl.col(_INTO), **stamp))
            _keep(counted, EVENTS if asked is None else BEHIND)
            self.follow(step, links.select(pl.col(_INTO).alias(ORIGIN)))
        pairs = (f" {name}=" + value.fill_null("") for name, value in values.items())
        name = pl.concat_str(pl.lit(str(step.name)), *pairs)
        _keep(totals.select(ORIGIN, name=name), NAMES)
        self._show(step, totals, step.layout, Event.MADE, values=as_json(values)).drain()
        return groups


def _keep(rows: Rows, topic: Topic) -> None:
    rows.noting(lambda frame, notes: notes.put(topic, frame)).drain()


def _note(topic: Topic, describe: _Describe, frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
    if (followed := frame.drop_nulls(_MARK)).height:
        for described in describe(followed):
            notes.put(topic, described)
    return frame.drop(_MARK)
