"""Judging rows by their groups: a row that shares a key with a failure is condemned."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations

import polars as pl

from holdback.commit.causes import CAUSE, ranked_cause, unranked
from holdback.commit.ledger import Ledger
from holdback.nodes.counts import Count
from holdback.nodes.failures import as_letters
from holdback.nodes.layout import FanoutPolicy, Key, Layout, completed
from holdback.nodes.origin import ORIGIN
from holdback.nodes.step import Step
from holdback.runtime import Notes, Rows, Table, fold, lookup, park
from holdback.values import hidden

_FOUND = hidden("found cause")
_NO_CAUSE = pl.lit(None, pl.Int64).alias(CAUSE)


class Groups:
    """As the ledger stands when this is made."""

    def __init__(self, ledger: Ledger, keyed_sources: frozenset[int]) -> None:
        self.engine = ledger.engine
        self.failures = ledger.table(lambda topic: not topic.witnesses)
        # A line whose key is empty is a group of one, which only its origin identifies.
        self.loners = self._causes(ledger.table(lambda one: one.origin in keyed_sources and not one.grouped), [ORIGIN])
        self._dirty: dict[Key, Table | None] = {}
        self.oversize: dict[str, Table] = {}

    def dirty(self, key: Key) -> Table | None:
        """The parts of each dirty key, with its earliest failure."""
        if key not in self._dirty:
            self._dirty[key] = self._causes(self.failures, key.parts, [key], key.present)
        return self._dirty[key]

    def sift(self, step: Step, rows: Rows, policy: FanoutPolicy) -> Rows:
        """The rows that stand. The others are noted as the step's condemned rows."""
        layout = step.feeds[0].layout
        if not layout.live_keys or not (self.failures or self.oversize):
            return rows
        return self._judge(rows, layout.live_keys, policy).noting(partial(_set_aside, step.number, layout))

    def own_causes(self, rows: Rows, keys: Sequence[tuple[Key, pl.Expr]]) -> Rows:
        """Adds the CAUSE of each row's group, by each key where its condition holds."""
        rows = rows.with_columns(_NO_CAUSE)
        for tables in (lambda key: self.oversize.get(key.domain), self.dirty):
            for key, applies in keys:
                rows = _matched(rows, tables(key), key.parts, applies)
        return rows

    def _judge(self, rows: Rows, keys: Sequence[Key], policy: FanoutPolicy) -> Rows:
        firsts = [key for key in keys if key.rank == 0]
        keyless = ~pl.any_horizontal(False, *(key.present for key in firsts))
        by_all = policy == "all" and len(firsts) < len(keys)
        rows = self.own_causes(rows, [] if by_all else [(key, pl.lit(True)) for key in firsts])
        rows = _matched(rows, self.loners, [ORIGIN], keyless)
        if by_all:
            for key in firsts:
                rows = _matched(rows, self.oversize.get(key.domain), key.parts)
            return self._match_every_shared_key(rows, keys)
        others = [(key, table) for key in keys if key.rank and policy == "any" and (table := self.dirty(key))]
        if not others:
            return rows
        for key, table in others:
            rows = _matched(rows, table, key.parts)
        # A row condemned through another key takes the rest of its own group with it.
        held = park(rows)
        rows = held.stream(self.engine)
        for parts, among in [*((key.parts, key.present) for key in firsts), ([ORIGIN], keyless)]:
            condemned = among & pl.col(CAUSE).is_not_null()
            rows = _matched(rows, self._causes(held, parts, [], condemned, pl.col(CAUSE)), parts)
        return rows

    def _match_every_shared_key(self, rows: Rows, keys: Sequence[Key]) -> Rows:
        for carried in _subsets(keys):
            exactly = pl.all_horizontal(key.present == (key in carried) for key in keys)
            for shared in _subsets(carried):
                parts = [part for key in shared for part in key.parts]
                if (table := self._causes(self.failures, parts, keys, exactly)) is None:
                    break
                rows = _matched(
                    rows, table, parts, pl.all_horizontal(key.present == (key in shared) for key in carried)
                )
        return rows

    def _causes(
        self,
        table: Table | None,
        parts: Sequence[str],
        keys: Sequence[Key] = (),
        among: pl.Expr | bool = True,
        cause: pl.Expr | None = None,
    ) -> Table | None:
        """The earliest cause for each value of these columns. A failure that lacks one of the keys has it empty."""
        if table is None:
            return None
        blanks = {part: blank for key in keys for part, blank in key.filed.blanks.items()}
        ranked = {part: filed for key in keys for part, filed in zip(key.parts, key.filed.parts, strict=True)}
        value = (ranked_cause() if cause is None else cause).alias(_FOUND)

        def narrow(frame: pl.DataFrame) -> pl.DataFrame:
            frame = completed(blanks, frame).with_columns(**ranked)
            return frame.select(*parts, value).filter(
                frame.with_columns(pl.lit(True).and_(among).alias(_FOUND))[_FOUND]
            )

        earliest = fold(table.stream(self.engine).map(narrow), parts, lambda _: [pl.min(_FOUND)])
        found = park(earliest.with_columns(unranked(pl.col(_FOUND))))
        return found if found.height else None


def as_causes(frame: pl.DataFrame, parts: Sequence[str], cause: pl.Expr) -> pl.DataFrame:
    """Rows for `Groups.oversize`."""
    return frame.select(*parts, cause.alias(_FOUND))


def _matched(rows: Rows, table: Table | None, parts: Sequence[str], applies: pl.Expr | bool = True) -> Rows:
    """A row that has no CAUSE yet takes the one that the table has for it."""
    if table is None:
        return rows
    cause = pl.coalesce(CAUSE, pl.when(applies).then(_FOUND))
    return lookup(rows, table, parts).with_columns(cause).drop(_FOUND)


def _set_aside(step: int, layout: Layout, frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
    sound = frame[CAUSE].is_null()
    if sound.all():
        return frame.drop(CAUSE)
    condemned = as_letters(layout.trim(frame, CAUSE).filter(~sound), layout)
    notes.put((step, Count.CONDEMNED), condemned)
    notes.count((step, Count.CONDEMNED), condemned.height)
    return frame.drop(CAUSE).filter(sound)


def _subsets(keys: Sequence[Key]) -> Iterator[Sequence[Key]]:
    return (subset for size in range(len(keys), 0, -1) for subset in combinations(keys, size))
