"""`why` and `fix`. Both run the pipeline to its end, whatever fails, and publish nothing."""

import os
from collections.abc import Mapping, Sequence

from msgspec import Struct, structs

from holdback.api.options import FilePath, Pipeline, RunOptions
from holdback.api.running import Hooks, engine_for, prepared, watch
from holdback.commit.execution import Execution
from holdback.commit.ledger import Ledger
from holdback.commit.observer import Observer
from holdback.commit.stops import FailFast, exceeded_rates
from holdback.errors import Error, Refused
from holdback.nodes.run import Run
from holdback.plan import Plan
from holdback.report.fixes.listing import Listing, write_listing
from holdback.report.fixes.overlay import Fixes
from holdback.report.fixes.sheet import format_of
from holdback.report.why.question import Question, group_question, line_question, total_question
from holdback.report.why.story import Story
from holdback.report.why.tracer import Tracer
from holdback.runtime import Engine


class Asked(Struct, kw_only=True):
    key: Sequence[str] | None = None
    row: str | None = None
    total: str | None = None
    where: Mapping[str, str] = {}
    source: str | None = None

    def __post_init__(self) -> None:
        if sum(one is not None for one in (self.key, self.row, self.total)) != 1:
            raise Refused("ask about one thing", remedy="give exactly one of --key, --row and --total")
        if (self.where and self.total is None) or (self.source is not None and self.total is not None):
            raise Refused("a total is chosen by its columns, a group or line by its Source", remedy="remove the other")

    def question(self, plan: Plan) -> Question:
        if self.key is not None:
            return group_question(plan, self.key, self.source)
        if self.row is not None:
            return line_question(plan, self.row, self.source)
        return total_question(plan, self.total or "", self.where)


def tell(pipeline: Pipeline, asked: Asked, options: RunOptions, hooks: Hooks) -> Story:
    with prepared(pipeline, options | {"write": False}, hooks) as execution:
        watch(execution, tracer := Tracer(execution.plan, asked.question(execution.plan)))
        with engine_for(execution.plan, options, hooks) as engine:
            _perform_to_the_end(execution, engine)
            return Story(tracer, execution, _stop(execution, tracer))


def list_fixes(pipeline: Pipeline, output: FilePath, options: RunOptions, hooks: Hooks) -> Listing:
    format_of(path := os.fspath(output))
    with prepared(pipeline, options | {"write": False}, hooks) as execution:
        execution.request.corrections = fixes = Fixes(path, listing=True)
        watch(execution, failures := _Failures())
        with engine_for(execution.plan, options, hooks) as engine:
            _perform_to_the_end(execution, engine)
            return write_listing(fixes, execution, failures.ledger)


class _Failures(Observer):
    def start(self, run: Run, ledger: Ledger) -> None:
        self.ledger = ledger


def _perform_to_the_end(execution: Execution, engine: Engine) -> None:
    plan, handling = execution.plan, execution.plan.error_handling
    dlq = structs.replace(handling.dlq, max_rate=None, per_source={})
    plan.error_handling = structs.replace(handling, strategy="continue", type_error_threshold=None, dlq=dlq)
    execution.perform(engine)
    plan.error_handling = handling


def _stop(execution: Execution, tracer: Tracer) -> str | None:
    """What would have ended a real run."""
    try:
        FailFast(execution.plan, tracer.ledger).check(tracer.run)
    except Error as error:
        return error.message
    return next((fault for _, fault in exceeded_rates(execution.plan, tracer.run, execution.accounts)), None)
