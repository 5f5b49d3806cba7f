"""A Combine's inputs, whose rows stand side by side in one frame under names that cannot clash."""

from collections.abc import Mapping, Sequence

import polars as pl
from msgspec import Struct, structs

from holdback.errors import Refused, did_you_mean
from holdback.nodes.combine.config import CombineConfig, NamedKeys
from holdback.nodes.layout import Key, Layout
from holdback.values import EXTRAS, MAP, box, hidden


class Side(Struct, frozen=True):
    qualifier: str
    layout: Layout
    drives: bool

    def column(self, name: str) -> str:
        """The driver's hidden columns keep their names, since the joined row inherits them."""
        if name in self.layout.columns:
            return f"{self.qualifier}.{name}"
        return name if self.drives else hidden(f"{self.qualifier} {name}")

    @property
    def names(self) -> dict[str, str]:
        return {name: self.column(name) for name in (*self.layout.columns, *self.layout.baggage, EXTRAS)}

    @property
    def as_map(self) -> pl.Expr:
        """A qualified row's declared columns, as one value."""
        entries = (
            pl.struct(key=pl.lit(str(name)), value=box(pl.col(self.column(name)), type_))
            for name, type_ in self.layout.columns.items()
        )
        return box(pl.concat_list(entries), MAP)

    def qualified(self, frame: pl.DataFrame, variables: Sequence[pl.Expr]) -> pl.DataFrame:
        """A variable may be named like one of a build row's hidden columns, so it is added once they are renamed."""
        values = frame.with_columns(variables)
        renamed = self.layout.trim(frame).rename(self.names, strict=False)
        return renamed.with_columns(values[variable.meta.output_name()] for variable in variables)

    def restored(self, frame: pl.DataFrame, *also: str) -> pl.DataFrame:
        """This input's rows as they entered."""
        own = [frame[column].alias(name) for name, column in self.names.items() if column in frame]
        return pl.DataFrame(own + [frame[name] for name in also if name in frame])


def propagated_keys(config: CombineConfig, sides: Sequence[Side]) -> tuple[tuple[Key, ...], Mapping[str, pl.Expr]]:
    """The keys that go on, and the values of the parts that come from a build input."""
    choice = config.propagate_ck
    fields = [field for side in sides for key in side.layout.keys for field in key.fields]
    if isinstance(choice, NamedKeys) and fields and (odd := [name for name in choice.named if name not in fields]):
        fault = f"`propagate_ck` names `{odd[0]}`, which is in no input's correlation key"
        raise Refused(fault, code="E153", at=odd[0], remedy=did_you_mean(odd[0], fields))
    keys: list[Key] = []
    parts: dict[str, pl.Expr] = {}
    for side in sides[:1] if choice == "driver" else sides:
        earlier, first_rank = list(keys), max((key.rank + 1 for key in keys), default=0)
        for key in side.layout.keys:
            rivals = [other for other in earlier if other.domain == key.domain]
            # A row has one key of a Source at most. After a Merge, only some driver rows have it already.
            taken = rivals and not (sides[0].layout.merged and set(rivals) <= set(sides[0].layout.keys))
            if not taken and (isinstance(choice, str) or set(key.fields) & set(choice.named)):
                keys.append(ranked := structs.replace(key, rank=first_rank + key.rank))
                if not side.drives:
                    free = ~pl.any_horizontal(False, *(rival.present for rival in rivals))
                    for part, own in zip(ranked.parts, key.parts, strict=True):
                        parts[part] = pl.when(free).then(side.column(own))
    return tuple(keys), parts
