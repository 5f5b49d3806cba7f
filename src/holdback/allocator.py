"""Keeps freed memory for the next batch, which needs just as much.

Getting it back from the system would cost a fifth of a run. With one arena, what one thread frees serves the next.
The settings are process-wide, so only the command and Ray's workers get them, and never a caller's process.
"""

import os
import sys

_POLARS = {"_RJEM_MALLOC_CONF": "narenas:1,dirty_decay_ms:500,muzzy_decay_ms:0"}
_GLIBC = [  # the variable, the option's number in malloc.h, and its value
    ("MALLOC_TRIM_THRESHOLD_", -1, 64 << 20),
    ("MALLOC_MMAP_THRESHOLD_", -3, 32 << 20),
    ("MALLOC_ARENA_MAX", -8, 1),
]


def lean_environment() -> dict[str, str]:
    """For a process that is still to be started."""
    return _POLARS | {variable: str(value) for variable, _, value in _GLIBC}


def reuse_freed_memory() -> None:
    """For this process, before Polars is imported."""
    for variable, setting in _POLARS.items():
        os.environ.setdefault(variable, setting)
    if sys.platform == "linux":
        import ctypes

        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
            for _, option, value in _GLIBC:
                mallopt(option, value)
