"""A failure's identity as one integer. The least is the earliest: by origin, then by place in the plan."""

import polars as pl

from holdback.nodes.failures import BLAME, ROLE, STEP, Role
from holdback.nodes.origin import MAX_STEPS, ORIGIN
from holdback.values import hidden

CAUSE = hidden("cause")  # the failure that condemns a row; null if none does
FLUSH = MAX_STEPS - 1  # stands for the step of a row that is dead-lettered without having failed
_SOFT = 1 << 62


def failure_id(origin: str = ORIGIN, step: str | int = STEP) -> pl.Expr:
    return pl.col(origin) * MAX_STEPS + (pl.col(step) if isinstance(step, str) else step)


def ranked_cause() -> pl.Expr:
    """For choosing among a group's failures: a check of the whole group comes after any other."""
    return failure_id(BLAME) + (pl.col(ROLE) == Role.GROUP_CHECK.value).cast(pl.Int64) * _SOFT


def unranked(cause: pl.Expr) -> pl.Expr:
    return cause % _SOFT
