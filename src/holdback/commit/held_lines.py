"""How many lines of dirty groups a relaxed total still counts, so that the accounts can say so.

The lines are gone by the time their groups are judged, so a hash of each one's key is kept.
"""

from functools import partial

import polars as pl

from holdback.commit.groups import Groups
from holdback.nodes.layout import Key
from holdback.nodes.step import Step
from holdback.runtime import Engine, Notes, Rows, lookup, noted, park
from holdback.values import hidden

_HASH, _LINES, _DIRTY = hidden("key hash"), hidden("lines"), hidden("dirty")


def note_keys(producer: Step, rows: Rows) -> Rows:
    keys = _first_keys(producer)
    return rows.noting(partial(_note, producer.number, keys)) if keys else rows


def count_held_lines(producer: Step, groups: Groups, engine: Engine) -> int:
    count = 0
    for key in _first_keys(producer):
        if (keys := noted(engine, (producer.number, "keys", key.domain))) and (dirty := groups.dirty(key)):
            hashes = park(dirty.stream(engine).map(partial(_marked, key)))
            found = lookup(keys.stream(engine), hashes, [_HASH])
            count += sum(found.map(lambda frame: int(frame[_LINES].filter(frame[_DIRTY]).sum())))
    return count


def _first_keys(producer: Step) -> list[Key]:
    return [key for key in producer.feeds[0].layout.live_keys if key.rank == 0]


def _hashed(key: Key) -> pl.Expr:
    return (pl.col(key.parts[0]) if len(key.parts) == 1 else pl.struct(key.parts)).hash()


def _marked(key: Key, frame: pl.DataFrame) -> pl.DataFrame:
    return frame.select(_hashed(key).alias(_HASH), pl.repeat(True, pl.len()).alias(_DIRTY))


def _note(step: int, keys: list[Key], frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
    for key in keys:
        runs = frame.select(_hashed(key).rle()).to_series().struct.rename_fields([_LINES, _HASH]).struct.unnest()
        notes.put((step, "keys", key.domain), runs)
    return frame
