"""An Aggregate: folds rows into totals."""

from collections.abc import Mapping, Sequence
from functools import partial

import polars as pl

from holdback.config import parse_duration
from holdback.cxl import compile_totals
from holdback.errors import Refused
from holdback.nodes.aggregate.config import AggregateConfig
from holdback.nodes.aggregate.identity import TOTAL, indexed
from holdback.nodes.aggregate.keys import TotalKeys
from holdback.nodes.aggregate.time_windows import WINDOW, TimeWindows
from holdback.nodes.evaluation import ARRIVAL, Grouping
from holdback.nodes.layout import Layout
from holdback.nodes.origin import BAGGAGE, LEAST_LINE, WEIGHT, line_of, origin_of
from holdback.nodes.run import Run
from holdback.nodes.step import ONLY_PORT, Feed, OneInputNode, Site, Step
from holdback.runtime import Notes, Rows, SortKey, fold, numbered, park, sort
from holdback.values import ANY, DECIMAL, FILE, FLOAT, LINE, Kind, comparable, hidden

_POSITION = hidden("folded at")


class AggregateNode(OneInputNode, frozen=True, kw_only=True):
    config: AggregateConfig

    def plan(self, site: Site, feeds: Sequence[Feed]) -> Step:
        return Aggregate(self, site, feeds)


class Aggregate(Step):
    category = "aggregate_finalize"
    cross_row = True

    def __init__(self, node: AggregateNode, site: Site, feeds: Sequence[Feed]) -> None:
        super().__init__(node, site, feeds)
        self.config = config = node.config
        self.input = layout = feeds[0].layout
        self.group_by = {name: layout.type_of(name, self.label) for name in config.group_by}
        self.grouping = Grouping(list(self.group_by), layout.columns)
        self.totals = compile_totals(config.cxl, self.scope(layout), list(self.group_by))
        lateness = parse_duration(config.allowed_lateness)
        self.windows = TimeWindows(config.time_window, lateness, self) if config.time_window else None
        self.sequential = "lateness depends on the rows that came before" if self.windows else ""
        self.keys = TotalKeys(self.name, layout, config.group_by, self.windows is not None)
        self.relaxed = self.keys.relaxed
        self.correlation = "relaxed" if self.relaxed else "strict" if layout.keys else "plain"
        self._check()

        self.grouped = self.grouping.keys | self.keys.grouped
        if config.per_document:
            self.grouped[hidden("document")] = pl.col(FILE)
        self.identity = [*self.grouped, *([WINDOW] if self.windows else [])]
        # Equal values of these types can look different, so the first row's is kept.
        self.sampled = self.keys.sampled | {
            name: pl.col(name)
            for name, type_ in self.group_by.items()
            if type_ in (DECIMAL, FLOAT, ANY) or type_.kind in (Kind.ARRAY, Kind.MAP, Kind.NULL)
        }
        columns = self.group_by | dict(self.totals.emitted)
        counts = dict.fromkeys((LEAST_LINE, WEIGHT), pl.lit(None, pl.Int64))
        self.layout = Layout(
            columns=columns,
            baggage=BAGGAGE | counts | {part: blank for key in self.keys.keys for part, blank in key.blanks.items()},
            origins=frozenset([self.number]),
            keys=self.keys.keys,
            key_names=self.keys.names,
            keys_after=len(columns),
            fanout_policy=layout.fanout_policy,
            sources=layout.sources,
            merged=True,
            untimed=f"the Aggregate `{self.label}` lies between",
            joined_inputs=layout.joined_inputs,
        )
        self.ports = {ONLY_PORT: self.layout}

    def _check(self) -> None:
        config, name = self.config, self.label
        if self.windows and self.input.untimed:
            fault = f"the Aggregate `{name}` has a `time_window`, but its rows have no event time: {self.input.untimed}"
            raise Refused(fault, code="E156", at=name, remedy="feed it lines of Sources that declare a `watermark`")
        if self.windows and config.per_document:
            raise Refused(f"`{name}` has both `per_document` and `time_window`", at=name, remedy="remove one of them")
        if self.relaxed and config.strategy == "streaming":
            fault = f"the Aggregate `{name}` omits the correlation key, so it cannot have `strategy: streaming`"
            raise Refused(fault, code="E15Y", at=config.strategy, remedy="remove `strategy`, or group by the key")
        if config.retract == "group" and not self.relaxed:
            fault = f"`retract: group` has no meaning on `{name}`, which is not a relaxed Aggregate"
            raise Refused(fault, at=config.retract, remedy="remove it: only totals that omit a correlation key retract")

    def run(self, inputs: Sequence[Rows], run: Run) -> Mapping[str, Rows]:
        variables = self.variable_columns(self.input, run)
        rows = inputs[0].noting(partial(self._key, variables))
        if self.windows:
            rows = self.windows.admit(rows, list(self.grouped))
        rows = numbered(run.tap(self.number, "stage 0", rows), _POSITION).noting(self._contribute)
        if self.windows:
            rows = self.windows.spread(rows)
        states = run.tap(self.number, "folded", rows).map(self._states)
        groups = fold(states, self.identity, self._merge, first_by=ARRIVAL)
        if not (self.group_by or self.windows or self.config.per_document):
            groups = park(groups).stream(run.engine).map(self._never_empty)
        repeated = (self.number, "indexes") in run.memory
        groups = indexed(sort(groups.map(self._named), self._order()), self.identity, self.number, run)
        if self.relaxed and repeated:
            groups = sort(groups, [SortKey(pl.col(TOTAL))])
        groups = run.tap(self.number, "totals", groups)
        return {ONLY_PORT: groups.noting(partial(self._finish, self.variables.of_groups(variables)))}

    def _key(self, variables: list[pl.Expr], frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
        passed, failed = self.grouping.sift(frame)
        self.fail(notes, failed)
        return passed.with_columns(*variables, **self.grouped)

    def _contribute(self, frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
        outcome = self.totals.contribute(frame, self.input.arrival(_POSITION))
        self.fail(notes, outcome.failed)
        self.drop(notes, "filtered", outcome.filtered)
        self.absorb(notes, outcome.rows.height)
        return outcome.rows

    def _states(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.select(
            *self.identity,
            *self.totals.state_columns(frame.columns),
            self.input.arrival(_POSITION).alias(ARRIVAL),
            line_of(frame).alias(LEAST_LINE),
            pl.repeat(1, pl.len(), dtype=pl.Int64).alias(WEIGHT),
            *(value.alias(name) for name, value in self.sampled.items()),
        )

    def _merge(self, columns: Sequence[str]) -> list[pl.Expr]:
        return [*self.totals.merge(columns), pl.min(LEAST_LINE), pl.sum(WEIGHT)]

    def _never_empty(self, groups: pl.DataFrame) -> pl.DataFrame:
        if groups.height:
            return groups
        return groups.clear(1).with_columns(pl.col(LEAST_LINE, WEIGHT).fill_null(0), **self.grouping.keys)

    def _named(self, groups: pl.DataFrame) -> pl.DataFrame:
        columns = zip(self.group_by, self.grouping.keys, strict=False)
        return groups.with_columns(pl.col(key).alias(name) for name, key in columns if name not in self.sampled)

    def _order(self) -> list[SortKey]:
        arrival = self.input.arrival_keys(ARRIVAL, _POSITION)
        if not self.windows:
            return arrival
        by_key = [SortKey(comparable(pl.col(name), type_)) for name, type_ in self.group_by.items()]
        return [*(by_key if self.windows.gap else []), SortKey(pl.col(WINDOW)), *arrival]

    def _finish(self, variables: list[pl.Expr], groups: pl.DataFrame, notes: Notes) -> pl.DataFrame:
        self.create(notes, groups.height)
        groups = groups.with_columns(origin_of(self.number, pl.col(TOTAL)), **{n: BAGGAGE[n] for n in (FILE, LINE)})
        passed, failed = self.totals.finish(groups.with_columns(*variables, **self.keys.parts))
        self.fail(notes, failed, self.layout.but(columns=self.group_by))
        return self.layout.trim(passed)
