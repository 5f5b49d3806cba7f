"""`why` and `fix`. Both run the pipeline to its end, whatever fails, and publish nothing."""

import os
from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct, structs

from holdback.api.options import FilePath, Pipeline, RunOptions
from holdback.api.running import Hooks, perform
from holdback.commit.execution import Execution
from holdback.commit.ledger import Ledger
from holdback.commit.observer import Observer, Observers
from holdback.commit.stops import FailFast, check_rates
from holdback.errors import Error, Refused
from holdback.nodes.run import Run
from holdback.plan import Plan
from holdback.report.fixes.listing import Listing, write_listing
from holdback.report.fixes.overlay import Fixes
from holdback.report.fixes.sheet import format_of
from holdback.report.why.question import Question, group_question, line_question, total_question
from holdback.report.why.story import Story
from holdback.report.why.tracer import Tracer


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
    def prepare(execution: Execution) -> Callable[[], Story]:
        plan, handling = execution.plan, execution.plan.error_handling
        tracer = Tracer(plan, asked.question(plan))
        execution.request.observer = Observers(hooks.observer, tracer)

        def finish() -> Story:
            plan.error_handling = handling
            return Story(tracer, execution, _stop(execution, tracer))

        return finish

    return _rehearse(pipeline, options, hooks, prepare)


def list_fixes(pipeline: Pipeline, output: FilePath, options: RunOptions, hooks: Hooks) -> Listing:
    format_of(path := os.fspath(output))

    def prepare(execution: Execution) -> Callable[[], Listing]:
        execution.request.corrections = fixes = Fixes(path, listing=True)
        execution.request.observer = Observers(hooks.observer, failures := _Failures())
        return lambda: write_listing(fixes, execution, failures.ledger)

    return _rehearse(pipeline, options, hooks, prepare)


class _Failures(Observer):
    def start(self, run: Run, ledger: Ledger) -> None:
        self.ledger = ledger


def _rehearse[T](
    pipeline: Pipeline, options: RunOptions, hooks: Hooks, prepare: Callable[[Execution], Callable[[], T]]
) -> T:
    """What `prepare` gives is called after the run, while its engine is still there."""
    endings: list[Callable[[], T]] = []
    answers: list[T] = []

    def start(execution: Execution) -> None:
        hooks.on_start(execution)
        endings.append(prepare(execution))
        _never_stop(execution.plan)

    own = structs.replace(hooks, on_start=start, on_finish=lambda: answers.append(endings[0]()))
    perform(pipeline, options | {"write": False}, own)
    return answers[0]


def _never_stop(plan: Plan) -> None:
    handling = plan.error_handling
    dlq = structs.replace(handling.dlq, max_rate=None, per_source={})
    plan.error_handling = structs.replace(handling, strategy="continue", type_error_threshold=None, dlq=dlq)


def _stop(execution: Execution, tracer: Tracer) -> str | None:
    """What would have ended a real run."""
    try:
        FailFast(execution.plan, tracer.ledger).check(tracer.run)
        check_rates(execution.plan, tracer.run, execution.accounts)
    except Error as error:
        return execution.plan.document.redact(error.message.partition(". Most common:")[0])
    return None
