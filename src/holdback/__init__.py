"""Holdback: a batch ETL engine for files with bad rows in them."""

from typing import TYPE_CHECKING, Any

from holdback.errors import Cancelled, Error, Fatal, Place, Refused, Stopped
from holdback.version import VERSION as __version__

if TYPE_CHECKING:
    from holdback.api import Result, explain, fix, run, why

__all__ = [
    "Cancelled",
    "Error",
    "Fatal",
    "Place",
    "Refused",
    "Result",
    "Stopped",
    "__version__",
    "explain",
    "fix",
    "run",
    "why",
]


def __getattr__(name: str) -> Any:
    """The engine is imported on first use, so that `holdback --help` need not wait for it."""
    if name not in __all__:
        raise AttributeError(f"module 'holdback' has no attribute {name!r}")
    from holdback import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
