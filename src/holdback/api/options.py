"""The flags of `holdback run`, as keywords."""

import logging
import os
import re
from collections.abc import Mapping
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, TypedDict, cast

from holdback.config import parse_memory
from holdback.errors import Refused, did_you_mean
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


class WhyOptions(RehearsalOptions, total=False):
    fixes: FilePath | None


class RunOptions(WhyOptions, total=False):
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


_PATHS = ("base_dir", "rules_path", "fixes", "output", "dry_run_output", "report", "result", "metrics_spool_dir")
_TYPES: dict[str, tuple[Any, str]] = {
    "pipeline": (str | os.PathLike | Mapping, "a path or a dict"),
    "inputs": (Mapping, 'a dict by the names of Sources, as in {"orders": table}'),
    "param": (Mapping, 'a dict, as in {"DAY": "2031-04-09"}'),
    "where": (Mapping, 'a dict, as in {"dept": "ENG"}'),
    **dict.fromkeys(("env", "log_level"), (str, "text")),
    **dict.fromkeys(("threads", "dry_run_n"), (Integral, "a whole number")),
    **dict.fromkeys(("write", "force", "dry_run", "quiet"), (Integral, "True or False")),
    **dict.fromkeys(_PATHS, (str | os.PathLike, "a path")),
}


def checked(keywords: Mapping[str, object], known: type, **arguments: object) -> RunOptions:
    """The keywords of a call, without those that are None. Its other `arguments` are checked too."""
    names = known.__annotations__
    for name in keywords.keys() - names:
        raise TypeError(f"unknown keyword `{name}`: {did_you_mean(name, sorted(names))}")
    given = {name: value for name, value in keywords.items() if value is not None}
    for name, value in (arguments | given).items():
        kind, wanted = _TYPES.get(name, (object, ""))
        if not isinstance(value, kind):
            raise TypeError(f"`{name}` takes {wanted}, not a value of type {type(value).__name__}")
    return cast(RunOptions, given)


def load_plan(pipeline: Pipeline, options: PlanOptions) -> Plan:
    params = {name: str(value) for name, value in (options.get("param") or {}).items() if value is not None}
    if env := options.get("env"):
        params["CLINKER_ENV"] = env
    document = document_of(pipeline, params) if isinstance(pipeline, Mapping) else read_document(pipeline, params)
    written = str(pipeline) if isinstance(pipeline, Mapping) else document.text
    used = re.findall(r"\$\{(\w+)", written)
    for name in sorted((options.get("param") or {}).keys() - used):
        remedy = did_you_mean(str(name), dict.fromkeys(used))
        logging.getLogger("holdback").warning("the pipeline has no ${%s} for that parameter: %s", name, remedy)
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
    for fault, applies in faults.items():
        if applies:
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
