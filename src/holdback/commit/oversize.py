"""`max_group_buffer`: the groups that hold too many entries."""

from collections.abc import Mapping
from functools import partial

import polars as pl

from holdback.commit.causes import FLUSH, failure_id
from holdback.commit.groups import as_causes
from holdback.commit.ledger import Ledger
from holdback.nodes.failures import HOME
from holdback.nodes.layout import Key, completed
from holdback.nodes.origin import ORIGIN
from holdback.nodes.sink import Sink
from holdback.runtime import Rows, Table, concat, fold, lookup, park, without
from holdback.values import hidden

_ENTRIES = hidden("entries")


def oversize_groups(held: Mapping[Sink, Rows], ledger: Ledger, most: int) -> dict[str, Table]:
    """By domain. Each group's cause is its first row that did not fail."""
    keys = {key.domain: key for sink in held for key in sink.layout.live_keys if key.rank == 0}
    failures, failed = ledger.table(lambda topic: not topic.witnesses), ledger.origins()
    found = {}
    for domain, key in keys.items():
        rows = concat([rows.map(partial(_members, key)) for sink, rows in held.items() if key in sink.layout.keys])
        entries = [rows, *([failures.stream(ledger.engine).map(partial(_members, key))] if failures else [])]
        sizes = fold(concat(entries).drop(ORIGIN), key.parts, lambda _: [pl.sum(_ENTRIES)])
        large = park(sizes.filter(pl.col(_ENTRIES) > most))
        sound = (without(rows, failed, [ORIGIN]) if failed else rows).drop(_ENTRIES)
        within = lookup(sound, large, key.parts).map(lambda frame: frame.drop_nulls(_ENTRIES))
        firsts = fold(within, key.parts, lambda _: [pl.min(ORIGIN)])
        if (table := park(firsts.map(partial(as_causes, parts=key.parts, cause=failure_id(step=FLUSH))))).height:
            found[domain] = table
    return found


def _members(key: Key, frame: pl.DataFrame) -> pl.DataFrame:
    frame = completed(key.blanks, frame)
    own = frame.filter(pl.col(HOME) == key.domain if HOME in frame else key.present)
    return own.select(*key.parts, ORIGIN, pl.repeat(1, pl.len(), dtype=pl.Int64).alias(_ENTRIES))
