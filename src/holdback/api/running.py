"""A run from its options to its result, with the files that tell of it however it ends."""

import io
import logging
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from msgspec import Struct, field

from holdback.api.options import Pipeline, RunOptions, check_options, limits_of, load_plan
from holdback.api.result import Result
from holdback.commit.execution import Execution, Request
from holdback.commit.observer import Observer, Observers
from holdback.errors import Error, Refused, as_errors, did_you_mean
from holdback.formats import Target
from holdback.formats.registry import optional_library
from holdback.plan import Plan
from holdback.report import metrics
from holdback.runtime import Engine, LocalEngine, Progress

if TYPE_CHECKING:
    from holdback.report.page.report import Report

log = logging.getLogger("holdback")


class Hooks(Struct, kw_only=True):
    """What the command line and `why` need of a run, beyond its options."""

    keeps_frames: bool = False
    lean_allocator: bool = False
    observer: Observer = field(default_factory=Observer)
    on_task: Callable[[Progress], None] = lambda _: None
    on_start: Callable[[Execution], None] = lambda _: None
    on_finish: Callable[[], None] = lambda: None  # while the engine is still there
    cancellable: Callable[[], AbstractContextManager[None]] = nullcontext  # around all that a signal may cut short
    check_cancelled: Callable[[], None] = lambda: None


def perform(pipeline: Pipeline, options: RunOptions, hooks: Hooks) -> Result:
    record = _record(pipeline)
    page = _page(record.config_path, options) if options.get("report") is not None or hooks.keeps_frames else None
    try:
        with as_errors(), hooks.cancellable():
            result = _attempt(pipeline, options, hooks, record, page)
    except Error as error:
        if path := options.get("result"):
            metrics.save(record.fields(error), Path(path), required=False)
        if page:
            page.end(error)
        raise
    with result.execution.plan.document.redacting():
        _tell_of(result, options, page)
    return result


def _tell_of(result: Result, options: RunOptions, page: Report | None) -> None:
    if path := options.get("result"):
        metrics.save(result.metrics, Path(path), required=True)
    plan = result.execution.plan
    spool = (
        options.get("metrics_spool_dir")
        or os.environ.get("CLINKER_METRICS_SPOOL_DIR")
        or plan.settings.metrics.spool_dir
    )
    if spool and result.execution.published:
        metrics.save(result.metrics, Path(spool) / f"{result.execution.execution_id}.json", required=False)
    if page:
        page.end(None)


def explained(pipeline: Pipeline, format: str, options: RunOptions, hooks: Hooks) -> str:
    from holdback.plan.explain import FORMATS

    record, error = _record(pipeline), None
    try:
        with as_errors(), hooks.cancellable():
            if format not in FORMATS:
                raise Refused(f"`{format}` is not a form of plan", remedy=did_you_mean(format, FORMATS))
            check_options(options)
            record.execution = Execution(plan := load_plan(pipeline, options), Request())
            return FORMATS[format](plan)
    except Error as refusal:
        error = refusal
        raise
    finally:
        if path := options.get("result"):
            metrics.save(record.fields(error), Path(path), required=error is None)


def _record(pipeline: Pipeline) -> metrics.Record:
    return metrics.Record(os.fspath(pipeline) if isinstance(pipeline, str | os.PathLike) else "")


def _page(pipeline: str, options: RunOptions) -> Report:
    from holdback.report.page.report import Report

    named = [path for name, path in options.items() if name in ("result", "dry_run_output", "fixes") and path]
    return Report(pipeline, options.get("report"), map(str, named))


def _attempt(
    pipeline: Pipeline, options: RunOptions, hooks: Hooks, record: metrics.Record, page: Report | None
) -> Result:
    check_options(options)
    if page:
        page.check_path()
    plan, previews = load_plan(pipeline, options), _Previews()
    rows = options.get("dry_run_n")
    request = Request(
        inputs=options.get("inputs") or {},
        batch_id=options.get("batch_id"),
        row_limit=rows,
        force=options.get("force", False),
        publishes=options.get("write", True) and not options.get("dry_run"),
        preview=previews.create if rows else None,
        keeps_frames=hooks.keeps_frames,
        observer=hooks.observer,
        check_cancelled=hooks.check_cancelled,
    )
    if (fixes := options.get("fixes")) is not None:
        from holdback.report.fixes.overlay import Fixes

        request.corrections = Fixes(os.fspath(fixes))
    with plan.document.redacting():
        record.execution = execution = Execution(plan, request)
        if page:
            request.observer = Observers(hooks.observer, page.follow(execution))
        hooks.on_start(execution)
        if options.get("dry_run") and not rows:
            execution.check_paths()
        else:
            with _engine(plan, options, hooks) as engine:
                record.threads = engine.limits.threads
                execution.perform(engine)
                hooks.on_finish()
    preview = b"".join(file.getvalue() for sink in plan.sinks for name, file in previews.files if name == sink.label)
    if path := options.get("dry_run_output"):
        Path(path).write_bytes(preview)
    return Result(execution, record.fields(None), preview, page)


def _engine(plan: Plan, options: RunOptions, hooks: Hooks) -> Engine:
    def on_task(progress: Progress) -> None:
        hooks.check_cancelled()
        hooks.on_task(progress)

    if options.get("engine") != "ray":
        return LocalEngine(limits_of(plan, options, hooks.lean_allocator), on_task)
    optional_library("ray", extra="ray", purpose="`--engine ray`")
    from holdback.runtime.ray import RayEngine

    # The memory limit is that of each worker.
    return RayEngine(limits_of(plan, options | {"threads": 1}, lean_allocator=False), on_task, options.get("threads"))


class _Preview(io.BytesIO):
    def close(self) -> None:
        """Its bytes are still wanted."""


class _Previews:
    def __init__(self) -> None:
        self.files: list[tuple[str, _Preview]] = []

    def create(self, target: Target) -> BinaryIO:
        self.files.append((target.sink, file := _Preview()))
        return file
