"""A Transform: runs a CXL program on each row."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

import polars as pl
from msgspec import structs

from holdback.cxl import Outcome, Stage, compile_program
from holdback.nodes.declarations import Declaration
from holdback.nodes.evaluation import INDEX
from holdback.nodes.run import Run
from holdback.nodes.step import ONLY_PORT, Feed, OneInputNode, Site, Step
from holdback.nodes.transform.config import TransformConfig
from holdback.nodes.transform.distinct import first_of_each
from holdback.nodes.transform.events import Events
from holdback.nodes.transform.row_by_row import row_by_row
from holdback.nodes.transform.validations import Validations
from holdback.nodes.transform.window import Window
from holdback.nodes.variables import note_writes
from holdback.runtime import Notes, Rows, rebatch, settled, sort
from holdback.values import literal


class TransformNode(OneInputNode, frozen=True, kw_only=True):
    config: TransformConfig

    def source_refs(self) -> Sequence[str]:
        window = self.config.analytic_window
        return [window.source] if window and window.source else []

    def declarations(self) -> Sequence[Declaration]:
        return self.config.declares

    def runs_first(self) -> bool:
        return self.config.phase == "init"

    def plan(self, site: Site, feeds: Sequence[Feed]) -> Step:
        return Transform(self, site, feeds)


class Transform(Step):
    def __init__(self, node: TransformNode, site: Site, feeds: Sequence[Feed]) -> None:
        config, (feed, *others) = node.config, feeds
        window = config.analytic_window
        if window and others and window.on is None and others[0].step.number in feed.steps:
            others = []  # the Source is upstream, so this is the ordinary window
        super().__init__(node, site, [feed, *(structs.replace(other, side=True) for other in others)])
        self.config = config
        self.layout = layout = feed.layout
        declared = [self.variables.stored[one.scope, one.name] for one in config.declares]
        for stored in declared:
            stored.step = self.number

        partitioned = self.feeds[-1].layout.visible if window else None
        self.program = program = compile_program(
            config.cxl, self.scope(layout), window=partitioned, max_expansion=config.max_expansion
        )
        self.window = Window(window, program.windows, self) if window else None
        self.written = [variable for variable in program.writes if variable.namespace != "record"]
        of_records = [stored for stored in declared if stored.variable.namespace == "record"]
        on_row = {stored.variable.column: literal(stored.default, stored.variable.type) for stored in of_records}
        self.defaults = [default.alias(column) for column, default in on_row.items()]
        output = layout.but(
            columns={**layout.columns, **program.emitted},
            baggage={**layout.baggage, **on_row},
            order=() if self.written else layout.order,
            emitted=tuple(program.emitted) or None,
            concealed=layout.concealed - program.emitted.keys(),
            multiple=layout.multiple - program.emitted.keys(),
        )
        self.validations = Validations(config.validations, output, program, self)
        self.events = Events(config.log, self)
        self.ports = {ONLY_PORT: output}

        self.windowed = window is not None
        if window and len(self.feeds) == 1 and not feed.step.feeds:
            self.ignored_keys = [name for key in layout.keys for name in key.fields if name not in window.group_by]
        self.cross_row = self.windowed or len(program.stages) > 1 or bool(self.written)
        self.multiplies = program.expands
        self.sequential = "a variable feeds its own next value" if program.feeds_itself else ""

    def run(self, inputs: Sequence[Rows], run: Run) -> Mapping[str, Rows]:
        if (self.number, "begun") not in run.memory:
            run.memory[self.number, "begun"] = True
            self.events.log("before_transform")
        rows, layout = inputs[0], self.layout
        if self.written:
            rows, layout = sort(rows, layout.order_keys), layout.but(order=())
        if added := self.variable_columns(self.ports[ONLY_PORT], run) + self.defaults:
            rows = rows.with_columns(added)
        rows = self.events.watch(rows)
        if self.window:
            rows = self.window.annotate(rows, inputs[1:], run)

        if self.program.feeds_itself:
            rows = row_by_row(rows, self.program.stages, self.written, self._apply, self)
        else:
            for index, stage in enumerate(self.program.stages):
                rows = run.tap(self.number, f"stage {index}", rows).expand(partial(self._apply_to_batch, stage))
                if stage.distinct:
                    rows = first_of_each(rows, stage.distinct, layout, self)
        if self.multiplies or self.program.swells or (self.window and self.window.shared):
            rows = rebatch(rows, run.engine.limits.batch_bytes)
        # Later nodes see the last value written, so every row must have passed before any goes on.
        return {ONLY_PORT: settled(rows) if self.written else rows}

    def conclude(self, run: Run) -> None:
        self.validations.warn(run)
        self.events.log("after_transform")

    def reads_for(self, column: str) -> Collection[str]:
        return self.program.reads_for(column)

    def _apply_to_batch(self, stage: Stage, frame: pl.DataFrame, notes: Notes) -> Iterator[pl.DataFrame]:
        for outcome in self._apply(stage, frame, notes):
            for variable, writers in outcome.writes.items():
                note_writes(notes, self.number, variable, writers)
            yield outcome.rows

    def _apply(self, stage: Stage, frame: pl.DataFrame, notes: Notes) -> Iterator[Outcome]:
        last = stage is self.program.stages[-1]
        indexed = last and (self.validations.checks or self.multiplies)
        frame = frame.with_row_index(INDEX) if indexed else frame
        for outcome in stage.run(frame):
            self.drop(notes, "filtered", outcome.filtered)
            self.reject(notes, outcome.failed)
            rows = outcome.rows
            if last:
                rows = self.validations.sift(rows, frame, notes, self.reject)
                if self.multiplies:
                    self.create(notes, rows.height - rows[INDEX].n_unique())
                rows = self.ports[ONLY_PORT].trim(rows)
            yield Outcome(rows, None, 0, outcome.writes)

    def reject(self, notes: Notes, failed: pl.DataFrame | None) -> None:
        if failed is not None:
            self.fail(notes, failed)
            self.events.log_rows("on_error", failed)
