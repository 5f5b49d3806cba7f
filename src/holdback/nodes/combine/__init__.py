"""A Combine: joins each driver row with its matches in the other inputs."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import polars as pl
from msgspec import structs

from holdback.cxl import Expression, Program, Scope, compile_program, split_predicate
from holdback.errors import Refused, did_you_mean
from holdback.nodes.combine.choice import COLLECTED, Choice
from holdback.nodes.combine.config import CombineConfig
from holdback.nodes.combine.inputs import Side, propagated_keys
from holdback.nodes.combine.links import links
from holdback.nodes.combine.matching import Matching
from holdback.nodes.counts import Count
from holdback.nodes.failures import WHY, Role, note_failures, witnesses
from holdback.nodes.layout import Key, Layout
from holdback.nodes.origin import ORIGIN
from holdback.nodes.run import Run
from holdback.nodes.step import ONLY_PORT, Feed, Node, Site, Step, joined_inputs
from holdback.runtime import Notes, Rows, first_rows, noted, numbered, park, rebatch, taken, without
from holdback.values import ARRAY, hidden

_DRIVER = hidden("driver row")


class CombineNode(Node, frozen=True, kw_only=True):
    input: dict[str, str]
    config: CombineConfig

    def refs(self) -> Sequence[str]:
        if len(self.input) < 2:
            fault = f"the Combine `{self.name}` has fewer than two inputs"
            raise Refused(fault, code="E300", at=self.name, remedy="write `input: {a: one_node, b: another}`")
        for qualifier in self.input:
            if qualifier.startswith("$") or "." in qualifier:
                fault = f"`{qualifier}` cannot be a qualifier in `{self.name}`"
                raise Refused(fault, code="E301", at=qualifier, remedy="choose a name without `$` and `.`")
        if self.driver not in self.input:
            fault = f"the `drive` of `{self.name}` is `{self.driver}`, which is not one of its inputs"
            raise Refused(fault, code="E306", at=self.driver, remedy=did_you_mean(self.driver, self.input))
        return [self.input[qualifier] for qualifier in self.qualifiers]

    @property
    def driver(self) -> str:
        return self.config.drive or next(iter(self.input))

    @property
    def qualifiers(self) -> list[str]:
        return list(dict.fromkeys([self.driver, *self.input]))

    def plan(self, site: Site, feeds: Sequence[Feed]) -> Step:
        return Combine(self, site, [feeds[0], *(structs.replace(feed, side=True) for feed in feeds[1:])])


class Combine(Step):
    category = "combine_output_row"

    def __init__(self, node: CombineNode, site: Site, feeds: Sequence[Feed]) -> None:
        super().__init__(node, site, feeds)
        self.config = config = node.config
        self.multiplies = config.multiplies
        self.sides = [Side(name, feed.layout, not feed.side) for name, feed in zip(node.qualifiers, feeds, strict=True)]
        self.driver, *builds = self.sides
        behind = joined_inputs(node.qualifiers, feeds)
        columns = {side.column(name): type_ for side in self.sides for name, type_ in side.layout.visible.items()}
        self.joined = self.driver.layout.but(columns=columns, concealed=frozenset(), joined_inputs=behind)
        scope = structs.replace(self.scope(self.joined), qualifiers=tuple(node.input))
        conjuncts = split_predicate(config.where, structs.replace(scope, unknown_column_code="E304"))
        self.program = self._compile(config.cxl or "", structs.replace(scope, unknown_column_code="E308"))
        chain = list(links(conjuncts, self.driver, builds, config.where))
        # These decide what a driver row gets from the other inputs.
        self.join_columns = {name for link in chain for one in link.comparisons for name in one.joined.columns}
        keys, self.key_parts = propagated_keys(config, [self.driver, *(link.side for link in chain)])
        self.layout = self._output(keys)
        self.ports = {ONLY_PORT: self.layout}

        compiled: list[Expression | Program] = [*(one.condition for one in conjuncts), *filter(None, [self.program])]
        self.may_fail = bool(config.expect) or any(part.can_fail for part in compiled)
        needed = {column for part in compiled for column in part.columns}
        needed.update(*(value.meta.root_names() for value in self.key_parts.values()))
        if self.may_fail or not self.program:  # a dead letter shows the whole build row, and so does `collect`
            needed.update(*(side.names.values() for side in builds))
        self.matchings = [Matching(link, Choice(config, link.side, self), needed, self._reject) for link in chain]

    def _compile(self, source: str, scope: Scope) -> Program | None:
        if self.config.match == "collect":
            if source.strip() or len(self.sides) > 2:
                fault = f"`match: collect` in `{self.label}` takes two inputs and no `cxl`"
                raise Refused(fault, code="E311", at=self.config.match, remedy="shape its rows in a Transform after it")
            return None
        program = compile_program(source, scope, simple=True)
        if not program.emitted:
            fault = f"the `cxl` of the Combine `{self.label}` emits nothing"
            raise Refused(fault, code="E309", at=self.label, remedy="emit each column that the output should have")
        return program

    def _output(self, keys: tuple[Key, ...]) -> Layout:
        own = self.driver.layout
        if self.program:
            emitted = self.program.emitted
            own = own.but(columns=emitted, keys_after=len(emitted), multiple=frozenset(), concealed=frozenset())
        else:
            own = own.but(columns={**own.columns, self.sides[1].qualifier: ARRAY})
        return own.but(
            baggage={**{part: blank for key in keys for part, blank in key.blanks.items()}, **own.baggage},
            keys=keys,
            key_names=tuple(dict.fromkeys(field for key in keys for field in key.fields)),
            fanout_policy=self.config.correlation_fanout_policy or own.fanout_policy,
            sources={name: path for side in self.sides for name, path in side.layout.sources.items()},
            emitted=None,
            joined_inputs=self.joined.joined_inputs,
        )

    def run(self, inputs: Sequence[Rows], run: Run) -> Mapping[str, Rows]:
        variables = self.variable_columns(self.joined, run)
        rows = inputs[0].map(lambda frame: self.driver.qualified(frame, variables))
        rows = numbered(rows, _DRIVER) if self.multiplies else rows
        # In a pass that may be run again, some of the rows may yet be retracted.
        is_capped = self.multiplies and self.config.max_output_rows is not None and self.number not in run.revisable
        for matching in self.matchings:
            watch = self._end_runaway if is_capped and matching is self.matchings[-1] else None
            rows = matching.join(rows, inputs[self.sides.index(matching.link.side)], variables, watch)
        rows = run.tap(self.number, "stage 0", rows).expand(self._build_rows)
        if self.multiplies and self.may_fail:
            rows = self._whole_drivers(rows)
        elif self.multiplies or (self.program and self.program.swells):
            rows = rebatch(rows, run.engine.limits.batch_bytes)
        return {ONLY_PORT: rows.map(self.layout.trim).counted((self.number, "joined"))}

    def conclude(self, run: Run) -> None:
        if misses := noted(run.engine, (self.number, "misses")):
            first = misses.load().sort(ORIGIN).row(0, named=True)
            fault = f"`{self.label}` found no match for {run.describe(first)}, and has `on_miss: error`"
            raise Refused(fault, code="E319", at=self.config.on_miss, remedy="add the missing row, or change `on_miss`")
        most = self.config.max_output_rows
        if most is not None and run.engine.notes.counts[self.number, "joined"] > most:
            raise self._too_many()

    def reads_for(self, column: str) -> Collection[str]:
        read = self.program.reads_for(column) if self.program else [self.driver.column(column)]
        is_own = read and all(self.in_feed(0, name) for name in read)
        return read if is_own else {*read, *self.join_columns}

    def in_feed(self, index: int, name: str) -> Collection[str]:
        side = self.sides[index]
        return [column for column in side.layout.columns if side.column(column) == name]

    def _too_many(self) -> Refused:
        fault = f"`{self.label}` gives more rows than its `max_output_rows` of {self.config.max_output_rows}"
        return Refused(fault, code="E325", at=self.label, remedy="check `where` for a missing key, or raise the limit")

    def _end_runaway(self, joined: pl.DataFrame, whole: bool, notes: Notes) -> None:
        """Counts only rows that are sure to be output: a driver row's failure elsewhere would take its others too."""
        assert self.program is not None and self.config.max_output_rows is not None
        if self.may_fail and not (whole and len(self.matchings) == 1):
            return
        passed, failed = [], []
        for outcome in self.program.stages[0].run(joined, logs=False):
            passed.append(outcome.rows[[_DRIVER]])
            failed.append(passed[-1].clear() if outcome.failed is None else outcome.failed[[_DRIVER]])
        sure = pl.concat(passed).join(pl.concat(failed), on=_DRIVER, how="anti")
        notes.count_up_to((self.number, "sure"), sure.height, self.config.max_output_rows, self._too_many())

    def _build_rows(self, frame: pl.DataFrame, notes: Notes) -> Iterator[pl.DataFrame]:
        frame = frame.with_columns(**self.key_parts)
        if self.program is None:
            collected = frame[COLLECTED].alias(self.sides[1].qualifier)
            yield self.driver.restored(frame, *self.key_parts).with_columns(collected)
            return
        for outcome in self.program.stages[0].run(frame):
            self.drop(notes, "filtered", outcome.filtered)
            self._reject(notes, outcome.failed)
            yield self.layout.trim(outcome.rows, _DRIVER) if self.multiplies else self.layout.trim(outcome.rows)

    def _reject(self, notes: Notes, failed: pl.DataFrame | None) -> None:
        """Under `match: all` the driver row's other matches must go too, so the failure waits for them."""
        if failed is not None and self.multiplies:
            notes.put((self.number, "faults"), failed)
            self.create(notes, -failed.height)
        elif failed is not None:
            self._report(failed, notes)

    def _report(self, failed: pl.DataFrame, notes: Notes) -> None:
        """Fails the driver rows, and shows beside each the build rows that it had met."""
        drivers = self.driver.restored(failed, *WHY)
        self.fail(notes, drivers)
        for side in self.sides[1:]:
            if side.column(ORIGIN) in failed:
                matched = failed[side.column(ORIGIN)].is_not_null()
                shown = witnesses(side.restored(failed), side.layout, drivers, self.driver.layout).filter(matched)
                note_failures(notes, self.number, shown, self.category, self.stage, Role.WITNESS, tolerated=False)

    def _whole_drivers(self, rows: Rows) -> Rows:
        """Without any row of a driver row that has failed, which is reported once."""
        engine = rows.engine
        rows = park(rows).stream(engine)
        if not (faults := taken(engine, (self.number, "faults"))):
            return rows
        failed = park(first_rows(faults.stream(engine), [_DRIVER]))
        failed.stream(engine).noting(self._report).drain()
        self.create(engine.notes, failed.height)
        created = (self.number, Count.CREATED)
        return without(rows.counted(created, -1), failed, [_DRIVER]).counted(created)
