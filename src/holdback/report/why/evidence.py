"""Once the run is over: what the tracer saw, joined with the run's failures and verdicts."""

from functools import partial

import polars as pl

from holdback.commit.causes import CAUSE, failure_id
from holdback.commit.execution import Execution
from holdback.cxl import READ
from holdback.nodes.aggregate import Aggregate
from holdback.nodes.failures import ROLE, STEP, Role
from holdback.nodes.origin import MAX_STEPS, ORIGIN, number_of, step_of
from holdback.report.streams import rows_of
from holdback.report.why.events import SCHEMA, Event, as_json, events
from holdback.report.why.question import Group, Total
from holdback.report.why.tracer import BEHIND, EVENTS, NAMES, Tracer
from holdback.runtime import Rows, SortKey, Table, concat, first_rows, fold, lookup, noted, park, settled, sort, without
from holdback.runtime.notes import Topic
from holdback.values import CATEGORY, DETAIL, FIELD, FILE, LINE, PREFIX, VALUE

_REASONS = {"category": CATEGORY, "reason": DETAIL, "field": FIELD, "value": VALUE, "read": READ}
_NO_EVENTS = pl.DataFrame(schema=SCHEMA)
_NO_NAMES = pl.DataFrame(schema={ORIGIN: pl.Int64, "name": pl.String})


class Evidence:
    """Its tables are events. Each also has the `name` of its origin and the `other name`."""

    def __init__(self, tracer: Tracer, execution: Execution) -> None:
        self.tracer, self.execution, self.engine = tracer, execution, tracer.run.engine
        self.nothing = rows_of(_NO_EVENTS, self.engine)
        self.names = park(first_rows(self._noted(NAMES, _NO_NAMES), [ORIGIN]))
        table = tracer.ledger.table(lambda topic: not topic.witnesses)
        # One at a time, so that no failure gets the columns of another step's.
        self.failures = [Table([block]).stream(self.engine) for block in table.blocks] if table else []
        if isinstance(group := tracer.question, Group):
            for source in group.sources:
                if rejected := tracer.ledger.table(lambda topic: topic.step == source.number):  # noqa: B023
                    tracer.follow(source, rejected.stream(self.engine).filter(group.has_key))

    def of_followed(self) -> Table:
        """Sorted by origin."""
        tracer, as_asked = self.tracer, partial(events, event=Event.ASKED)
        asked = [table.stream(self.engine).map(as_asked) for table in tracer.followed.values()]
        letters = [self.execution.letters.stream(self.engine).map(_dead_letters)] if self.execution.letters else []
        verdicts = tracer.among_followed(concat([self._failed(), self._condemned(), *letters]))
        seen = self._noted(EVENTS)
        return self._finished(concat([*asked, seen, verdicts, self._written_in_totals(seen)]))

    def behind(self, total: Total) -> dict[str, Table]:
        """What the total counts, what it no longer does, and what failed before it could."""
        number, last = total.aggregate.number, len(self.tracer.passes[total.aggregate.number])
        links = park(fold(self._noted(BEHIND), [ORIGIN, "other"], lambda _: [pl.all().max()]))
        verdicts = concat([self._failed(), self._condemned().filter(step=number)])
        reasons = first_rows(verdicts, [ORIGIN]).only(ORIGIN, "step", "event", "detail")
        linked = links.stream(self.engine)
        retracted = linked.filter(pl.col("run") < last).drop("step", "event", "detail")
        earlier = concat([self.nothing, *(rows.map(partial(_failed_before, total)) for rows in self.failures)])
        return {
            "counted": self._finished(linked.filter(run=last)),
            "retracted": self._finished(lookup(retracted, park(reasons), [ORIGIN])),
            "failed_earlier": self._finished(without(first_rows(earlier, [ORIGIN]), links, [ORIGIN])),
        }

    def _noted(self, topic: Topic, otherwise: pl.DataFrame = _NO_EVENTS) -> Rows:
        table = noted(self.engine, topic)
        return table.stream(self.engine) if table else rows_of(otherwise, self.engine)

    def _written_in_totals(self, seen: Rows) -> Rows:
        """From the last Aggregate back, since a total may be counted in another."""
        found = self.nothing
        for step in reversed([step for step in self.execution.plan.steps if isinstance(step, Aggregate)]):
            written = first_rows(concat([seen.filter(event=Event.WRITTEN.value), found]), [ORIGIN])
            totals = park(written.select(other=ORIGIN, is_written=True))
            counted = seen.filter(event=Event.COUNTED.value, step=step.number, run=len(self.tracer.passes[step.number]))
            inside = lookup(counted, totals, ["other"]).filter("is_written")
            found = settled(concat([found, inside.map(partial(events, event=Event.WRITTEN_IN_TOTAL))]))
        return found

    def _failed(self) -> Rows:
        return concat([self.nothing, *(rows.map(_failures) for rows in self.failures)])

    def _condemned(self) -> Rows:
        """`detail` has the reasons of the failure at fault, if a failure is."""
        condemned = self.tracer.condemned_by.items()
        narrow = [table.stream(self.engine).map(partial(_causes, step)) for step, table in condemned]
        if not narrow:
            return self.nothing
        causes = self._failed().select("detail", failure_id(step="step").alias(CAUSE))
        fields = {"step": pl.col(STEP), "other": pl.col(CAUSE) // MAX_STEPS, "detail": pl.col("detail")}
        explained = lookup(concat(narrow), park(first_rows(causes, [CAUSE])), [CAUSE])
        return explained.map(lambda frame: events(frame, Event.CONDEMNED, **fields))

    def _finished(self, rows: Rows) -> Table:
        sources = {source.number: f"{source.name}:" for source in self.execution.plan.sources}

        def name(column: str, origin: str) -> pl.Expr:
            source = step_of(origin).replace_strict(sources, default=None, return_dtype=pl.String)
            return pl.coalesce(column, source + number_of(origin).cast(pl.String))

        others = self.names.stream(self.engine).map(lambda frame: frame.rename({ORIGIN: "other", "name": "other name"}))
        rows = lookup(lookup(rows, self.names, [ORIGIN]), park(others), ["other"])
        rows = rows.with_columns(name("name", ORIGIN), name("other name", "other"))
        return park(sort(rows, [SortKey(pl.col(column)) for column in (ORIGIN, "step", "run", "other")]))


def _causes(step: int, condemned: pl.DataFrame) -> pl.DataFrame:
    return condemned.select(ORIGIN, FILE, LINE, CAUSE, pl.lit(step).alias(STEP))


def _failures(frame: pl.DataFrame) -> pl.DataFrame:
    reasons = as_json({"step": pl.col(STEP)} | {name: pl.col(column) for name, column in _REASONS.items()})
    values = as_json({name: pl.col(name) for name in frame.columns if not name.startswith((PREFIX, "$ck."))})
    return events(frame, Event.FAILED, step=pl.col(STEP), detail=reasons, values=values)


def _failed_before(total: Total, frame: pl.DataFrame) -> pl.DataFrame:
    """They never met the Aggregate, so only their cells can tell which total they were bound for."""
    aggregate = total.aggregate
    if not total.values.keys() <= set(frame.columns):
        return _NO_EVENTS
    on_the_way = pl.col(STEP).is_in([*aggregate.upstream, aggregate.number]) & step_of().is_in(aggregate.input.origins)
    return _failures(frame.filter(on_the_way, total.matches({name: pl.col(name) for name in total.values})))


def _dead_letters(frame: pl.DataFrame) -> pl.DataFrame:
    return events(frame.filter(pl.col(ROLE) != Role.WITNESS.value), Event.DEAD_LETTER, detail=pl.col(CATEGORY))
