"""Strict or relaxed: what becomes of the correlation keys of the rows that an Aggregate folds."""

from collections.abc import Sequence

import polars as pl

from holdback.nodes.layout import Key, Layout
from holdback.nodes.origin import number_of
from holdback.values import INT, hidden


class TotalKeys:
    def __init__(self, name: str, layout: Layout, group_by: Sequence[str], timed: bool) -> None:
        covered = [key for key in layout.keys if set(key.fields) <= set(group_by)]
        self.relaxed = len(covered) < len(layout.keys) and not timed
        self.grouped: dict[str, pl.Expr] = {}  # columns that join the grouping
        self.sampled: dict[str, pl.Expr] = {}  # columns taken from the group's first row
        self.parts: dict[str, pl.Expr] = {}  # the totals' own key parts, from those
        self.keys = self._relax(name, layout, group_by) if self.relaxed else self._keep(covered)
        own = [f"aggregate.{name}"] if self.relaxed else []
        self.names = (*own, *sorted({field for key in self.keys for field in key.fields} - {*own}))

    def _keep(self, keys: Sequence[Key]) -> tuple[Key, ...]:
        """Merged Sources with a like key share their totals, so each total carries the key of every one."""
        alike: dict[str, list[str]] = {}
        for key in keys:
            for part, field, type_ in zip(key.parts, key.fields, key.types, strict=True):
                alike.setdefault(hidden(f"strict {key.rank} {field} {type_.dtype}"), []).append(part)
        self.grouped = {column: pl.coalesce(parts) for column, parts in alike.items()}
        self.parts = {part: pl.col(column) for column, parts in alike.items() for part in parts}
        return tuple(keys)

    def _relax(self, name: str, layout: Layout, group_by: Sequence[str]) -> tuple[Key, ...]:
        shown = layout.shown_keys()
        kept = {field: shown[f"$ck.{field}"] for field in layout.key_names if field in group_by}
        types = (INT, *(type_ for type_, _ in kept.values()))
        key = Key(f"aggregate {name}", (f"aggregate.{name}", *kept), types, live=False)
        self.sampled = {part: value for part, (_, value) in zip(key.parts[1:], kept.values(), strict=True)}
        self.parts = {key.parts[0]: number_of()}
        return (key,)
