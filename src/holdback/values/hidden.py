"""Columns that ride along with a row, unseen by the user."""

from typing import NamedTuple

import polars as pl

PREFIX = "\x01"  # no declared column may hold a control character


def hidden(name: str) -> str:
    return PREFIX + name


FILE = hidden("file")  # UInt32: the input file's number within the run; null for a total
LINE = hidden("line")  # UInt32: the physical line of that file on which the record starts
EXTRAS = hidden("extras")  # the undeclared fields; only the formats look inside

# Why a row failed. All are text.
CATEGORY = hidden("category")
DETAIL = hidden("detail")
FIELD = hidden("field")
VALUE = hidden("value")


class Sifted(NamedTuple):
    """The rows that passed, and those that failed with DETAIL, FIELD, VALUE and CATEGORY added (None if none did)."""

    passed: pl.DataFrame
    failed: pl.DataFrame | None = None
