"""A run from its options to its result."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import BinaryIO

from msgspec import Struct, field

from holdback.api.options import Pipeline, RunOptions, check_options, limits_of, load_plan
from holdback.api.result import Result
from holdback.commit.execution import Execution, Request
from holdback.commit.observer import Observer, Observers
from holdback.errors import Refused, as_errors, did_you_mean
from holdback.formats import Target
from holdback.formats.registry import optional_library
from holdback.plan import Plan
from holdback.report.side_files import SideFiles
from holdback.runtime import Engine, LocalEngine, Progress


class Hooks(Struct, kw_only=True):
    """What a caller needs of a run, beyond its options."""

    keeps_frames: bool = False  # and what a report needs
    lean_allocator: bool = False
    observer: Observer = field(default_factory=Observer)
    on_task: Callable[[Progress], None] = lambda _: None
    on_start: Callable[[Execution], None] = lambda _: None
    cancellable: Callable[[], AbstractContextManager[None]] = nullcontext  # around all that a signal may cut short
    check_cancelled: Callable[[], None] = lambda: None


def perform(pipeline: Pipeline, options: RunOptions, hooks: Hooks) -> Result:
    with SideFiles(pipeline, options) as files, prepared(pipeline, options, hooks) as execution:
        record, plan, preview = files.record, execution.plan, _Preview()
        record.execution = execution
        files.check()
        watch(execution, files)
        if hooks.keeps_frames or options.get("report"):
            from holdback.report.page.recording import Recording

            record.recording = Recording(plan)
            watch(execution, record.recording)
        if options.get("dry_run_n"):
            execution.request.preview = preview.create
        if options.get("dry_run") and not options.get("dry_run_n"):
            execution.check_paths()
        else:
            with engine_for(plan, options, hooks) as engine:
                record.threads = engine.limits.threads
                execution.perform(engine)
        files.save_preview(rows := preview.rows(plan))
    spool = options.get("metrics_spool_dir") or os.environ.get("CLINKER_METRICS_SPOOL_DIR")
    if execution.published and (spool := spool or plan.settings.metrics.spool_dir):
        with plan.document.redacting():
            files.spool(spool)
    return Result(execution, files, rows)


def explained(pipeline: Pipeline, format: str, options: RunOptions, hooks: Hooks) -> str:
    from holdback.plan.explain import FORMATS

    if format not in FORMATS:
        raise Refused(f"`{format}` is not a form of plan", remedy=did_you_mean(format, FORMATS))
    with SideFiles(pipeline, options) as files, prepared(pipeline, options, hooks) as execution:
        files.record.execution = execution
        return FORMATS[format](execution.plan)


@contextmanager
def prepared(pipeline: Pipeline, options: RunOptions, hooks: Hooks) -> Iterator[Execution]:
    """Inside, a signal cancels, and whatever goes wrong is an Error with no secret in it."""
    with as_errors(), hooks.cancellable():
        check_options(options)
        plan = load_plan(pipeline, options)
        request = Request(
            inputs=options.get("inputs") or {},
            batch_id=options.get("batch_id"),
            row_limit=options.get("dry_run_n"),
            force=options.get("force", False),
            publishes=options.get("write", True) and not options.get("dry_run"),
            keeps_frames=hooks.keeps_frames,
            observer=hooks.observer,
            check_cancelled=hooks.check_cancelled,
        )
        if (fixes := options.get("fixes")) is not None:
            from holdback.report.fixes.overlay import Fixes

            request.corrections = Fixes(os.fspath(fixes))
        with plan.document.redacting():
            hooks.on_start(execution := Execution(plan, request))
            yield execution


def watch(execution: Execution, observer: Observer) -> None:
    execution.request.observer = Observers(execution.request.observer, observer)


def engine_for(plan: Plan, options: RunOptions, hooks: Hooks) -> Engine:
    def on_task(progress: Progress) -> None:
        hooks.check_cancelled()
        hooks.on_task(progress)

    if options.get("engine") != "ray":
        return LocalEngine(limits_of(plan, options, hooks.lean_allocator), on_task)
    optional_library("ray", extra="ray", purpose="`--engine ray`")
    from holdback.runtime.ray import RayEngine

    # The memory limit is that of each worker.
    return RayEngine(limits_of(plan, options | {"threads": 1}, lean_allocator=True), on_task, options.get("threads"))


class _KeptOpen(io.BytesIO):
    def close(self) -> None:
        """Its bytes are still wanted."""


class _Preview:
    def __init__(self) -> None:
        self._files: list[tuple[str, _KeptOpen]] = []

    def create(self, target: Target) -> BinaryIO:
        self._files.append((target.sink, file := _KeptOpen()))
        return file

    def rows(self, plan: Plan) -> bytes:
        return b"".join(file.getvalue() for sink in plan.sinks for name, file in self._files if name == sink.label)
