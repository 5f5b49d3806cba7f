"""`why` and `fix`. Both run the pipeline to its end, whatever fails, and publish nothing."""

import os
from typing import Any

from msgspec import structs

from holdback.api.options import FilePath, Pipeline, RunOptions
from holdback.api.running import Hooks, engine_for, prepared, watch
from holdback.commit.execution import Execution
from holdback.commit.ledger import Ledger
from holdback.commit.observer import Observer
from holdback.commit.stops import FailFast, exceeded_rates
from holdback.errors import Error
from holdback.nodes.run import Run
from holdback.report.fixes.listing import Listing, write_listing
from holdback.report.fixes.overlay import Fixes
from holdback.report.fixes.sheet import format_of
from holdback.report.why.question import question
from holdback.report.why.story import Story
from holdback.report.why.tracer import Tracer
from holdback.runtime import Engine


def tell(pipeline: Pipeline, options: RunOptions, hooks: Hooks, **asked: Any) -> Story:
    """`asked` are the arguments of `question`."""
    with prepared(pipeline, options | {"write": False}, hooks) as execution:
        watch(execution, tracer := Tracer(execution.plan, question(execution.plan, **asked)))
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
