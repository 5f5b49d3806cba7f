"""The Python API. It prints nothing, changes no process-wide state, and may be called from several threads."""

import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, Unpack

from holdback.api.options import FilePath, Pipeline, PlanOptions, RehearsalOptions, RunOptions, WhyOptions, checked
from holdback.api.result import Result
from holdback.api.running import Hooks, explained, perform
from holdback.logs import LEVELS, filtering

if TYPE_CHECKING:
    from holdback.report.fixes.listing import Listing
    from holdback.report.why.story import Story

__all__ = ["Result", "explain", "fix", "run", "why"]

log = logging.getLogger("holdback")
log.addHandler(logging.NullHandler())


def run(pipeline: Pipeline, **options: Unpack[RunOptions]) -> Result:
    """Run a pipeline, given as a path or a dict. Each flag of `holdback run` is a keyword.

    `inputs` replaces a Source's files by a path or a data frame, and `write=False` publishes nothing.
    Dead letters are part of the result. A refused pipeline or a stopped run raises a `holdback.Error`.
    """
    options = checked(options, RunOptions, pipeline=pipeline)
    least = LEVELS.get(options.get("log_level", ""), logging.NOTSET)
    with filtering(lambda record: record.levelno >= least):
        result = perform(pipeline, options, Hooks(keeps_frames=True))
        if not options.get("quiet") and (options.get("dry_run_n") or not options.get("dry_run")):
            with result.execution.plan.document.redacting():
                log.info("%r", result)
    return result


def explain(pipeline: Pipeline, format: Literal["text", "json", "dot"] = "text", **options: Unpack[PlanOptions]) -> str:
    """The plan, as `holdback run --explain` prints it. No row is read."""
    return explained(pipeline, format, checked(options, PlanOptions, pipeline=pipeline), Hooks())


def why(
    pipeline: Pipeline,
    *,
    key: object = None,
    row: str | int | tuple[str, int] | None = None,
    total: str | None = None,
    where: Mapping[str, object] = {},
    source: str | None = None,
    **options: Unpack[WhyOptions],
) -> Story:
    """The story of a group (`key="A"`, or a list for a compound key), a line (`row="orders:17"`) or a total
    (`total="totals", where={"dept": "ENG"}`). Nothing is written. If there is no such thing, `Refused` is raised.
    """
    from holdback.api.rehearsal import tell

    given = checked(options, WhyOptions, pipeline=pipeline, where=where)
    # From here on, all is spelled as on the command line.
    if key is not None:
        parts = key if isinstance(key, Sequence) and not isinstance(key, str) else [key]
        key = [_as_argument(part) for part in parts]
    if row is not None:
        row = ":".join(map(str, row)) if isinstance(row, tuple | list) else str(row)
    where = {name: _as_argument(value) for name, value in where.items()}
    return tell(pipeline, given, Hooks(), key=key, row=row, total=total, where=where, source=source)


def fix(pipeline: Pipeline, output: FilePath = "fixes.csv", **options: Unpack[RehearsalOptions]) -> Listing:
    """Add a row to the fixes file for each cell that is left to correct. Nothing else is written."""
    from holdback.api.rehearsal import list_fixes

    return list_fixes(pipeline, output, checked(options, RehearsalOptions, pipeline=pipeline, output=output), Hooks())


def _as_argument(value: object) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
