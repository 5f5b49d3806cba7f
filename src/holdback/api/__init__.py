"""The Python API. It prints nothing, changes no process-wide state, and may be called from several threads."""

import logging
from typing import Literal, Unpack

from holdback.api.options import Pipeline, PlanOptions, RunOptions, load_plan
from holdback.api.result import Result
from holdback.api.running import Hooks, perform
from holdback.errors import as_errors, did_you_mean

__all__ = ["Result", "explain", "run"]

logging.getLogger("holdback").addHandler(logging.NullHandler())


def run(pipeline: Pipeline, **options: Unpack[RunOptions]) -> Result:
    """Run a pipeline, given as a path or a dict. Each flag of `holdback run` is a keyword.

    `inputs` replaces a Source's files by a path or a data frame, and `write=False` publishes nothing.
    Dead letters are part of the result. A refused pipeline or a stopped run raises a `holdback.Error`.
    """
    _refuse_unknown(options, RunOptions.__optional_keys__)
    return perform(pipeline, options, Hooks(keeps_frames=True))


def explain(pipeline: Pipeline, format: Literal["text", "json", "dot"] = "text", **options: Unpack[PlanOptions]) -> str:
    """The plan, as `holdback run --explain` prints it. No row is read."""
    from holdback.plan.explain import FORMATS

    _refuse_unknown(options, PlanOptions.__optional_keys__)
    with as_errors():
        return FORMATS[format](load_plan(pipeline, options))


def _refuse_unknown(options: PlanOptions, known: frozenset[str]) -> None:
    for name in options.keys() - known:
        raise TypeError(f"unknown keyword `{name}`: {did_you_mean(name, sorted(known))}")
