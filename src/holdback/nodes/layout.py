"""What the rows on an edge look like, known before any is read."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Self

import polars as pl
from msgspec import Struct, structs

from holdback.config import SortField
from holdback.errors import Refused, did_you_mean
from holdback.runtime import SortKey
from holdback.values import ANY, DECIMAL, EXTRAS, Columns, Kind, Type, comparable, convert, hidden, unify
from holdback.values.units import needed_scale, with_scale

KEY_PREFIX = hidden("key ")

type FanoutPolicy = Literal["any", "all", "primary"]

ANY_SCALE = Type(Kind.DECIMAL, 18)  # of a key part whose decimals vary in scale, so that 2.5 and 2.50 are one key


class Key(Struct, frozen=True):
    """A correlation key, copied into hidden columns in which an empty part is null."""

    domain: str  # the Source, or its correlation group
    fields: tuple[str, ...]
    types: tuple[Type, ...]
    rank: int = 0  # 0 is the row's first key; merged inputs each bring their own
    live: bool = True  # the key of a relaxed total only identifies it

    @property
    def parts(self) -> list[str]:
        return [f"{KEY_PREFIX}{self.domain} {self.rank} {index}" for index in range(len(self.fields))]

    @property
    def filed(self) -> Key:
        """As a failure holds it, whatever its rank in the row."""
        return structs.replace(self, rank=0)

    @property
    def present(self) -> pl.Expr:
        return pl.any_horizontal(pl.col(part).is_not_null() for part in self.parts)

    @property
    def blanks(self) -> dict[str, pl.Expr]:
        return {part: pl.lit(None, type_.dtype) for part, type_ in zip(self.parts, self.types, strict=True)}


class Layout(Struct, frozen=True, kw_only=True):
    columns: Columns
    baggage: Mapping[str, pl.Expr]  # the hidden columns, each with its value for rows merged in without it
    origins: frozenset[int]  # the Sources and Aggregates that the rows descend from

    keys: tuple[Key, ...] = ()
    key_names: tuple[str, ...] = ()  # the fields shown as `$ck.<field>`
    keys_after: int = 0  # how many columns stand before those
    fanout_policy: FanoutPolicy | None = None  # of the nearest Combine

    # Arrival order is the stream's own order, sorted stably by these hidden columns, nulls first.
    # Only a step to which the order matters carries out that sort.
    order: tuple[str, ...] = ()

    sources: Mapping[str, str] = {}  # the path of each Source upstream; a Combine's driver comes first
    extras_from: frozenset[int] = frozenset()  # the Sources whose undeclared fields may ride along
    multiple: frozenset[str] = frozenset()  # columns declared `multiple`
    emitted: tuple[str, ...] | None = None  # by the Transform just before
    merged: bool = False  # the rows do not all come from one Source's files
    untimed: str = ""  # why the rows have no event time, if they have none
    concealed: frozenset[str] = frozenset()  # columns that a composition's body cannot name
    joined_inputs: Mapping[str, frozenset[int]] = {}  # the steps behind each input of the Merges and Combines so far

    def but(self, **changes: Any) -> Self:
        return structs.replace(self, **changes)

    @property
    def visible(self) -> Columns:
        return {name: type_ for name, type_ in self.columns.items() if name not in self.concealed}

    @property
    def live_keys(self) -> list[Key]:
        return [key for key in self.keys if key.live]

    @property
    def order_keys(self) -> list[SortKey]:
        return [SortKey(pl.col(name)) for name in self.order]

    def arrival(self, position: str) -> pl.Expr:
        """Least for the row that arrives first, given each row's position in the stream."""
        return pl.struct(*self.order, position) if self.order else pl.col(position)

    def arrival_keys(self, arrival: str, position: str) -> list[SortKey]:
        """Sorts by a column that holds what `arrival` gave."""
        if not self.order:
            return [SortKey(pl.col(arrival))]
        return [SortKey(pl.col(arrival).struct.field(name)) for name in (*self.order, position)]

    def type_of(self, name: str, node: str, code: str = "E200") -> Type:
        if name not in self.visible:
            remedy = did_you_mean(name, self.visible)
            raise Refused(f"the input of `{node}` has no column `{name}`", code=code, at=name, remedy=remedy)
        return self.columns[name]

    def sort_keys(self, fields: Iterable[SortField], node: str, code: str = "E200") -> list[SortKey]:
        keys = []
        for field in fields:
            type_ = self.type_of(field.field, node, code)
            if type_.kind in (Kind.ARRAY, Kind.MAP):
                fault = f"`{node}` cannot sort by `{field.field}`, which holds {type_}s"
                raise Refused(fault, code="E200", at=field.field, remedy="sort by a column of single values")
            keys.append(
                SortKey(comparable(pl.col(field.field), type_), field.order == "desc", field.null_order != "first")
            )
        return keys

    def shown_keys(self) -> dict[str, tuple[Type, pl.Expr]]:
        """The `$ck.<field>` columns. Where keys share a field's name, it shows the row's first."""
        shown = {}
        for name in self.key_names:
            holders = [key for key in self.keys if name in key.fields]
            rank = min(key.rank for key in holders)
            shown[f"$ck.{name}"] = coalesced([key for key in holders if key.rank == rank], name)
        return shown

    def columns_with_keys(self) -> Columns:
        items = list(self.columns.items())
        shown = [(name, type_) for name, (type_, _) in self.shown_keys().items()]
        return dict(items[: self.keys_after] + shown + items[self.keys_after :])

    def show_keys(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.with_columns(value.alias(name) for name, (_, value) in self.shown_keys().items())

    def trim(self, frame: pl.DataFrame, *also: str) -> pl.DataFrame:
        return frame[[*self.columns, *self.baggage, *also, *([EXTRAS] if EXTRAS in frame else [])]]


def coalesced(keys: Sequence[Key], field: str) -> tuple[Type, pl.Expr]:
    """One field of keys of which a row carries at most one."""
    found = [(pl.col(key.parts[index]), key.types[index]) for key in keys for index in [key.fields.index(field)]]
    found = [(_shortest(part), DECIMAL) if type_ == ANY_SCALE else (part, type_) for part, type_ in found]
    common = found[0][1]
    for _, type_ in found:
        common = unify(common, type_) or ANY
    return common, pl.coalesce(convert(part, type_, common) for part, type_ in found)


def _shortest(part: pl.Expr) -> pl.Expr:
    return with_scale(part, needed_scale(part.to_physical()))


def completed(blanks: Mapping[str, pl.Expr], frame: pl.DataFrame) -> pl.DataFrame:
    """With a blank for each of these columns that it lacks."""
    present = set(frame.columns)
    return frame.with_columns(blank.alias(name) for name, blank in blanks.items() if name not in present)
