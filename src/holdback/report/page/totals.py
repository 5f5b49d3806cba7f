"""A relaxed Aggregate's totals from pass to pass: the first few, and those that have just changed."""

from collections.abc import Collection
from typing import Literal

import polars as pl
from msgspec import Struct

from holdback.nodes.aggregate import Aggregate
from holdback.nodes.failures import cell
from holdback.nodes.origin import ORIGIN, WEIGHT
from holdback.runtime import Engine, Table, lookup, park, without
from holdback.values import hidden

FIRST_TOTALS = 8
MOST_CHANGES = 20
MOST_COLUMNS = 12
LONGEST_READ = 2000  # well over what is shown, so that a secret is redacted whole before the text is cut
_DIGEST, _OTHER = hidden("digest"), hidden("other digest")

type Cells = tuple[str | None, ...]
type State = Literal["same", "changed", "new", "failed", "gone"]


class Total(Struct, frozen=True):
    cells: Cells  # the last of them is the number of rows behind it
    state: State = "same"
    before: Cells | None = None


class Standing(Struct):
    """One Aggregate's totals at one moment."""

    name: str
    columns: list[str]
    group_columns: int  # how many of those name the total
    totals: list[Total]
    changes: int  # in this pass, shown or not
    emitted: int


class Board:
    def __init__(self, step: Aggregate) -> None:
        self.step = step
        self.texts = [cell(pl.col(name), type_).alias(name) for name, type_ in step.layout.columns.items()]
        self.texts.append(pl.col(WEIGHT).cast(pl.String))
        self.table: Table | None = None
        self.first: list[int] = []
        self.shown: dict[int, Total] = {}  # by origin
        self.failed: set[int] = set()  # of those that were ever shown
        self.changes = 0

    def emit(self, table: Table, engine: Engine) -> None:
        earlier, self.table = self.table, table
        if earlier is None:
            self.first = table.blocks[0].load()[ORIGIN].head(FIRST_TOTALS).to_list()
            self.shown = {origin: Total(cells) for origin, cells in self._cells(table, self.first).items()}
            return
        origins = [origin for origin in self._differing(earlier, table, engine) if origin not in self.failed]
        before, after = self._cells(earlier, origins), self._cells(table, origins)
        for origin in origins:
            if origin not in after:
                self.shown[origin] = Total(before[origin], "gone")
            else:
                self.shown[origin] = Total(after[origin], "changed" if origin in before else "new", before.get(origin))

    def fail(self, origins: Collection[int]) -> None:
        self.failed.update(origins)
        for origin, cells in self._cells(self.table, origins).items():
            self.shown[origin] = Total(cells, "failed")

    def begin_pass(self) -> None:
        """The last pass's changes are no longer news, and the totals that failed in it drop out."""
        self.changes = 0
        self.shown = {
            origin: Total(total.cells, "gone" if total.state in ("failed", "gone") else "same")
            for origin, total in self.shown.items()
            if origin in self.first or total.state == "failed"
        }

    def standing(self) -> Standing | None:
        if self.table is None:
            return None
        columns = list(self.step.layout.columns)[:MOST_COLUMNS]
        totals = [self.shown[origin] for origin in sorted(self.shown)]
        return Standing(self.step.name, columns, len(self.step.group_by), totals, self.changes, self.table.height)

    def _cells(self, table: Table | None, origins: Collection[int]) -> dict[int, Cells]:
        texts = [text.str.head(LONGEST_READ) for text in (*self.texts[:-1][:MOST_COLUMNS], self.texts[-1])]
        found: dict[int, Cells] = {}
        for block in table.blocks if table else ():
            if len(found) == len(origins):
                break
            rows = block.load().filter(pl.col(ORIGIN).is_in(list(origins))).select(ORIGIN, *texts).rows()
            found |= {row[0]: row[1:] for row in rows}
        return found

    def _differing(self, earlier: Table, later: Table, engine: Engine) -> list[int]:
        """Counts them all, and gives the origins of the first."""

        def digests(table: Table, name: str) -> Table:
            digest = pl.struct(self.texts).hash().alias(name)
            return park(table.stream(engine).select(ORIGIN, digest))

        old, new = digests(earlier, _DIGEST), digests(later, _OTHER)
        differs = pl.col(_DIGEST).ne_missing(pl.col(_OTHER))
        changed = lookup(old.stream(engine), new, [ORIGIN]).filter(differs)
        added = without(new.stream(engine), old, [ORIGIN])
        origins: list[int] = []
        for rows in (changed, added):
            for count, first in rows.map(lambda frame: (frame.height, frame[ORIGIN].head(MOST_CHANGES).to_list())):
                self.changes += count
                origins += first[: MOST_CHANGES - len(origins)]
        return origins
