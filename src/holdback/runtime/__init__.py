"""Streams of batches in bounded memory: map, park, sort, fold and join.

Every primitive but `sort` and `fold` keeps the order of its rows.
"""

from holdback.runtime.engine import Engine, Progress
from holdback.runtime.exchange import align, hash_buckets
from holdback.runtime.fold import first_rows, fold
from holdback.runtime.index import KeyIndex
from holdback.runtime.join import Narrowing, join, lookup, without
from holdback.runtime.limits import Limits
from holdback.runtime.local import LocalEngine
from holdback.runtime.notes import Notes
from holdback.runtime.order import SortKey, run_starts, sort_frame
from holdback.runtime.sort import sort, sorted_table
from holdback.runtime.stream import Rows, Stream, concat
from holdback.runtime.table import Table, noted, numbered, park, rebatch, sequential, settled, stack, taken

__all__ = [
    "Engine",
    "KeyIndex",
    "Limits",
    "LocalEngine",
    "Narrowing",
    "Notes",
    "Progress",
    "Rows",
    "SortKey",
    "Stream",
    "Table",
    "align",
    "concat",
    "first_rows",
    "fold",
    "hash_buckets",
    "join",
    "lookup",
    "noted",
    "numbered",
    "park",
    "rebatch",
    "run_starts",
    "sequential",
    "settled",
    "sort",
    "sort_frame",
    "sorted_table",
    "stack",
    "taken",
    "without",
]
