"""The Python API. It prints nothing, changes no process-wide state, and may be called from several threads."""

import logging
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Literal, Unpack, cast

from holdback.api.options import FilePath, Pipeline, PlanOptions, RehearsalOptions, RunOptions
from holdback.api.result import Result
from holdback.api.running import Hooks, explained, perform
from holdback.errors import did_you_mean
from holdback.logs import LEVELS, filtering

if TYPE_CHECKING:
    from holdback.report.fixes.listing import Listing
    from holdback.report.why.story import Story

__all__ = ["Result", "explain", "fix", "run", "why"]

_KEYWORD_TYPES: dict[str, tuple[type, str]] = {
    "inputs": (Mapping, 'a dict by the names of Sources, as in {"orders": table}'),
    "param": (Mapping, 'a dict, as in {"DAY": "2031-04-09"}'),
    "threads": (Integral, "a whole number"),
    "dry_run_n": (Integral, "a whole number"),
}

log = logging.getLogger("holdback")
log.addHandler(logging.NullHandler())


def run(pipeline: Pipeline, **options: Unpack[RunOptions]) -> Result:
    """Run a pipeline, given as a path or a dict. Each flag of `holdback run` is a keyword.

    `inputs` replaces a Source's files by a path or a data frame, and `write=False` publishes nothing.
    Dead letters are part of the result. A refused pipeline or a stopped run raises a `holdback.Error`.
    """
    _check_keywords(options, RunOptions.__optional_keys__)
    least = LEVELS.get(options.get("log_level", ""), logging.NOTSET)
    with filtering(lambda record: record.levelno >= least):
        result = perform(pipeline, options, Hooks(keeps_frames=True))
        if not options.get("quiet") and (options.get("dry_run_n") or not options.get("dry_run")):
            with result.execution.plan.document.redacting():
                log.info("%r", result)
    return result


def explain(pipeline: Pipeline, format: Literal["text", "json", "dot"] = "text", **options: Unpack[PlanOptions]) -> str:
    """The plan, as `holdback run --explain` prints it. No row is read."""
    _check_keywords(options, PlanOptions.__optional_keys__)
    return explained(pipeline, format, cast(RunOptions, options), Hooks())


def why(
    pipeline: Pipeline,
    *,
    key: object = None,
    row: str | tuple[str, int] | None = None,
    total: str | None = None,
    where: Mapping[str, object] = {},
    source: str | None = None,
    fixes: FilePath | None = None,
    **options: Unpack[RehearsalOptions],
) -> Story:
    """The story of a group (`key="A"`, or a list for a compound key), a line (`row="orders:17"`) or a total
    (`total="totals", where={"dept": "ENG"}`). Nothing is written. If there is no such thing, `Refused` is raised.
    """
    from holdback.api.rehearsal import Asked, tell

    _check_keywords(options, RehearsalOptions.__optional_keys__)
    parts = key if isinstance(key, Sequence) and not isinstance(key, str) else [key]
    asked = Asked(
        key=None if key is None else [_as_argument(part) for part in parts],
        row=":".join(map(str, row)) if isinstance(row, tuple) else row,
        total=total,
        where={name: _as_argument(value) for name, value in where.items()},
        source=source,
    )
    return tell(pipeline, asked, cast(RunOptions, {**options, "fixes": fixes}), Hooks())


def fix(pipeline: Pipeline, output: FilePath = "fixes.csv", **options: Unpack[RehearsalOptions]) -> Listing:
    """Add a row to the fixes file for each cell that is left to correct. Nothing else is written."""
    from holdback.api.rehearsal import list_fixes

    _check_keywords(options, RehearsalOptions.__optional_keys__)
    return list_fixes(pipeline, output, cast(RunOptions, options), Hooks())


def _as_argument(value: object) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _check_keywords(options: PlanOptions, known: frozenset[str]) -> None:
    for name in options.keys() - known:
        raise TypeError(f"unknown keyword `{name}`: {did_you_mean(name, sorted(known))}")
    for name, value in options.items():
        kind, wanted = _KEYWORD_TYPES.get(name, (object, ""))
        if value is not None and not isinstance(value, kind):
            raise TypeError(f"`{name}` takes {wanted}, not a value of type {type(value).__name__}")
