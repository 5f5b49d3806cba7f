"""A table's keys, prepared once so that many batches can be looked up in them."""

from collections.abc import Sequence

import polars as pl

from holdback.values.hidden import hidden

_ROW = hidden("found row")
_SLOTS_A_ROW = 6
_FEW = 4096


class KeyIndex:
    """Null equals null.

    A Polars join hashes the table again for every batch. So the keys of a large table are put in an array, by their
    hash, and only those whose slot is taken by another key are left to a join.
    """

    def __init__(self, frame: pl.DataFrame, keys: Sequence[str]) -> None:
        self.keys = list(keys)
        self.table = table = frame[self.keys].rechunk()
        rows = pl.int_range(table.height, dtype=pl.UInt32, eager=True).alias(_ROW)
        self.slots: pl.Series | None = None
        firsts, left_over = rows, rows
        if table.height > _FEW:
            slots = self._slot_of(table)
            empty = pl.repeat(None, _SLOTS_A_ROW * table.height, dtype=pl.UInt32, eager=True)
            self.slots = empty.scatter(slots.reverse(), rows.reverse())  # the last write stays, so the first row does
            firsts = self.slots.gather(slots)
            left_over = self._mismatches(table, firsts)
        others = table[left_over].with_columns(left_over.alias(_ROW))
        self.others = others.unique(self.keys, keep="first")
        self.firsts = self._completed(table, firsts.clone(), left_over)  # as `find` would give for the table itself
        self.unique = self.firsts.equals(rows)

    def find(self, frame: pl.DataFrame) -> pl.Series:
        """For each row, the number of the table's first row with the same keys, or null."""
        wanted = frame[self.keys]
        if self.slots is None:
            return self._joined(wanted)
        found = self.slots.gather(self._slot_of(wanted))
        return self._completed(wanted, found, self._mismatches(wanted, found))

    def _slot_of(self, keys: pl.DataFrame) -> pl.Series:
        hashes = keys.to_series().hash() if keys.width == 1 else keys.hash_rows()
        return (hashes % (_SLOTS_A_ROW * self.table.height)).cast(pl.UInt32)

    def _mismatches(self, wanted: pl.DataFrame, found: pl.Series) -> pl.Series:
        differs = [own.ne_missing(theirs) for own, theirs in zip(self.table[found], wanted, strict=True)]
        return pl.select((pl.any_horizontal(map(pl.lit, differs)) & pl.lit(found).is_not_null()).arg_true()).to_series()

    def _completed(self, wanted: pl.DataFrame, found: pl.Series, places: pl.Series) -> pl.Series:
        return (found.scatter(places, self._joined(wanted[places])) if len(places) else found).alias(_ROW)

    def _joined(self, wanted: pl.DataFrame) -> pl.Series:
        return wanted.join(self.others, on=self.keys, how="left", nulls_equal=True, maintain_order="left")[_ROW]


def indexed_values(keys: Sequence[str], frame: pl.DataFrame) -> tuple[KeyIndex, pl.DataFrame]:
    """The index of a table, and its other columns, ready to be taken by the row numbers that it finds."""
    return KeyIndex(frame, keys), frame.drop(keys).rechunk()
