"""A table's keys, prepared once so that many batches can be looked up in them."""

from collections.abc import Sequence

import polars as pl

from holdback.values.hidden import hidden

_ROW = hidden("found row")


class KeyIndex:
    """Null equals null."""

    def __init__(self, frame: pl.DataFrame, keys: Sequence[str]) -> None:
        self.keys = list(keys)
        self.firsts = frame[self.keys].with_row_index(_ROW).unique(self.keys, keep="first")
        self.unique = self.firsts.height == frame.height

    def find(self, frame: pl.DataFrame) -> pl.Series:
        """For each row, the number of the table's first row with the same keys, or null."""
        return frame[self.keys].join(self.firsts, on=self.keys, how="left", nulls_equal=True, maintain_order="left")[
            _ROW
        ]
