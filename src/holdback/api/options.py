"""The flags of `holdback run`, as keywords."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypedDict

from holdback.config import parse_memory
from holdback.errors import Refused
from holdback.logs import LEVELS
from holdback.plan import Plan
from holdback.plan.document import document_of, read_document
from holdback.runtime import Limits
from holdback.runtime.limits import COLUMN_BYTES, LEAST_MEMORY, MIB

type FilePath = str | os.PathLike[str]
type Pipeline = FilePath | Mapping[str, Any]


class PlanOptions(TypedDict, total=False):
    param: Mapping[str, str] | None
    env: str | None
    base_dir: FilePath | None
    rules_path: FilePath | None


class RehearsalOptions(PlanOptions, total=False):
    inputs: Mapping[str, object] | None
    memory_limit: str | int | None
    threads: int | None
    batch_id: str | None


class RunOptions(RehearsalOptions, total=False):
    fixes: FilePath | None
    write: bool
    force: bool
    dry_run: bool
    dry_run_n: int | None
    dry_run_output: FilePath | None
    engine: Literal["local", "ray"]
    report: FilePath | None
    result: FilePath | None
    metrics_spool_dir: FilePath | None
    allow_absolute_paths: bool  # they always are: the keyword is there for scripts that pass the flag
    quiet: bool
    log_level: Literal["error", "warn", "info", "debug", "trace"]


def load_plan(pipeline: Pipeline, options: PlanOptions) -> Plan:
    params = {name: str(value) for name, value in (options.get("param") or {}).items()}
    if env := options.get("env"):
        params["CLINKER_ENV"] = env
    document = document_of(pipeline, params) if isinstance(pipeline, Mapping) else read_document(pipeline, params)
    base_dir, rules_path = options.get("base_dir"), options.get("rules_path")
    with document.redacting():
        return Plan(document, Path(base_dir) if base_dir else None, os.fspath(rules_path) if rules_path else None)


def check_options(options: RunOptions) -> None:
    rows, threads = options.get("dry_run_n"), options.get("threads")
    faults = {
        "`--dry-run-n` needs `--dry-run`": rows is not None and not options.get("dry_run"),
        "`--dry-run-n` must be above 0": rows is not None and rows < 1,
        "`--dry-run-output` needs `--dry-run-n`": options.get("dry_run_output") and rows is None,
        "`--threads` must be above 0": threads is not None and threads < 1,
        "`--engine` is `local` or `ray`": options.get("engine", "local") not in ("local", "ray"),
        f"`--log-level` is one of {', '.join(LEVELS)}": options.get("log_level", "info") not in LEVELS,
    }
    for fault in faults:
        if faults[fault]:
            raise Refused(fault, remedy="see `holdback run --help`")
    if (limit := _given_limit(options)) is not None and limit < LEAST_MEMORY:
        fault = f"a memory limit of `{options['memory_limit']}` is too small to start in"
        raise Refused(fault, code="E312", remedy=f"allow at least {LEAST_MEMORY // MIB}M")


def limits_of(plan: Plan, options: RunOptions, lean_allocator: bool) -> Limits:
    threads = options.get("threads") or plan.settings.concurrency.threads or os.process_cpu_count() or 1
    widest = max(len(layout.columns) for step in plan.steps for layout in step.ports.values())
    return Limits.within((_given_limit(options) or plan.memory_limit) - widest * COLUMN_BYTES, threads, lean_allocator)


def _given_limit(options: RunOptions) -> int | None:
    written = options.get("memory_limit")
    return None if written is None or not str(written).strip() else parse_memory(str(written))
