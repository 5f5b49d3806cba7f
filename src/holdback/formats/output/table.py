"""A batch as a format sees it: the chosen columns under their output names, and the rows' extras."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from holdback.formats.output.series import nulls
from holdback.values import ANY, Type


class Field(NamedTuple):
    name: str
    type: Type
    values: pl.Series


class Table(NamedTuple):
    height: int
    fields: Sequence[Field]
    extras: pl.DataFrame | None = None  # `row`, `key` and the boxed `value`, in the order of the rows; never empty

    def extra_names(self) -> list[str]:
        return [] if self.extras is None else self.extras["key"].unique(maintain_order=True).to_list()

    def extra_fields(self, names: Sequence[str]) -> list[Field]:
        """A column for each of these extras, null in the rows that lack it."""
        found = {} if self.extras is None or not names else _columns_of(self.extras, self.height, names)
        return [Field(name, ANY, found[name] if name in found else nulls(self.height)) for name in names]

    def widened(self, names: Sequence[str]) -> Table:
        return Table(self.height, [*self.fields, *self.extra_fields(names)])


def _columns_of(extras: pl.DataFrame, height: int, names: Sequence[str]) -> dict[str, pl.Series]:
    keys, values = extras["key"], extras["value"]
    each, remainder = divmod(extras.height, height)
    if not remainder and (keys.slice(each) == keys.head(-each)).all():
        # Every row has the same keys in the same order, as those of one CSV file do.
        return {key: values.gather_every(each, offset) for offset, key in enumerate(keys.head(each))}
    parts = extras.filter(keys.is_in(names)).partition_by("key")
    return {part["key"][0]: nulls(height).scatter(part["row"], part["value"]) for part in parts}
