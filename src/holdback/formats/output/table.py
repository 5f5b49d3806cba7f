"""A batch as a format sees it: the chosen columns under their output names, and the rows' extras."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from holdback.formats.output.series import is_all_text, unboxed_text
from holdback.values import ANY, STRING, Type
from holdback.values.series import nulls


class Field(NamedTuple):
    name: str
    type: Type
    values: pl.Series


class Table(NamedTuple):
    height: int
    fields: Sequence[Field]
    extras: pl.DataFrame | None = None  # `row`, `key` and the boxed `value`, in the order of the rows; never empty

    def with_extras(self, extras: pl.DataFrame) -> Table:
        return self._replace(extras=extras if extras.height else None)

    def without_extras(self, names: Sequence[str]) -> Table:
        return self if self.extras is None else self.with_extras(self.extras.filter(~self.extras["key"].is_in(names)))

    def extra_names(self) -> list[str]:
        if self.extras is None:
            return []
        return _shared_keys(self.extras, self.height) or self.extras["key"].unique(maintain_order=True).to_list()

    def extra_fields(self, names: Sequence[str]) -> list[Field]:
        """A column for each of these extras, null in the rows that lack it."""
        found = {} if self.extras is None or not names else _columns_of(self.extras, self.height, names)
        return [Field(name, ANY, found[name] if name in found else nulls(self.height)) for name in names]

    def widened(self, names: Sequence[str]) -> Table:
        return Table(self.height, [*self.fields, *map(_narrowed, self.extra_fields(names))])

    def flattened(self) -> Table:
        """Extras that every row has are written faster as columns."""
        keys = [] if self.extras is None else _shared_keys(self.extras, self.height)
        # A null extra gives way to the columns that nest below its name, which a column would not do.
        outermost = {field.name.partition(".")[0] for field in self.fields}
        return self.widened(keys) if keys and outermost.isdisjoint(key.partition(".")[0] for key in keys) else self


def _narrowed(field: Field) -> Field:
    return Field(field.name, STRING, unboxed_text(field.values)) if is_all_text(field.values) else field


def _shared_keys(extras: pl.DataFrame, height: int) -> list[str]:
    """The keys, if every row has the same ones in the same order, as those of one CSV file do."""
    keys = extras["key"]
    each, remainder = divmod(extras.height, height)
    return keys.head(each).to_list() if not remainder and (keys.slice(each) == keys.head(-each)).all() else []


def _columns_of(extras: pl.DataFrame, height: int, names: Sequence[str]) -> dict[str, pl.Series]:
    if keys := _shared_keys(extras, height):
        return {key: extras["value"].gather_every(len(keys), offset) for offset, key in enumerate(keys)}
    parts = extras.filter(extras["key"].is_in(names)).partition_by("key")
    return {part["key"][0]: nulls(height).scatter(part["row"], part["value"]) for part in parts}
