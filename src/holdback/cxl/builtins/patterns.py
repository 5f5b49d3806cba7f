"""Regular expressions, in the syntax of Rust's `regex`. A computed pattern that is invalid fails the row."""

import polars as pl

from holdback.cxl.builtins.settings import with_settings
from holdback.cxl.builtins.table import builtin
from holdback.cxl.lowering.builder import Builder
from holdback.cxl.lowering.value import Value, null
from holdback.cxl.syntax.source import mismatch, quoted
from holdback.values import BOOL, STRING

_FAULT = " is not a valid regex"


@builtin("string.find(pattern: regex) -> bool", '"Lot 7".find("(?i)^lot")', "true", doc="The same as `matches`.")
@builtin("string.matches(pattern: regex) -> bool", r'"lot 77".matches("^\d+$")', "false")
def matches(build: Builder, text: Value, pattern: Value) -> pl.Expr:
    """Whether the pattern is found anywhere. Anchor it with `^` and `$`."""
    return with_settings(build, _matches, text, [_checked(pattern)], BOOL, _FAULT)


@builtin("string.capture(pattern: regex, group?: int) -> string", r'"AB-204".capture("-(\d+)", 1)', "204")
def capture(build: Builder, text: Value, pattern: Value, group: Value) -> pl.Expr:
    """A group of the first match, by default the whole of it. Null if there is none."""
    return with_settings(build, _capture, text, [_checked(pattern), group], STRING, _FAULT)


def regex_fault(pattern: str) -> str | None:
    try:
        pl.Series([""]).str.contains(pattern)
    except pl.exceptions.ComputeError as error:
        reasons = [line.removeprefix("error: ") for line in str(error).splitlines() if line.startswith("error: ")]
        return reasons[0] if reasons else "it is too large"
    return None


def _checked(pattern: Value) -> Value:
    if pattern.literal and (fault := regex_fault(pattern.literal)):
        remedy = "write it for Rust's `regex`: no look-around or back-references, and a `\\` before a literal bracket"
        raise mismatch(f"{quoted(pattern.literal)}{_FAULT}: {fault}", remedy)
    return pattern


def _matches(text: pl.Expr, pattern: str | None) -> pl.Expr | None:
    if pattern is None:
        return null(BOOL).expr
    return None if regex_fault(pattern) else text.str.contains(pattern)


def _capture(text: pl.Expr, pattern: str | None, group: int | None) -> pl.Expr | None:
    if pattern is None:
        return null(STRING).expr
    return None if regex_fault(pattern) else text.str.extract(pattern, min(max(group or 0, 0), len(pattern) + 1))
