"""What Cull and Reshape share: their rows leave group by group, and a group stands or falls whole.

The rows are parked as they come. Their groups are worked out beside them, and they are sorted once, at the end.
"""

from collections.abc import Sequence

import polars as pl

from holdback.config import Model, SortOrder, sort_fields
from holdback.errors import Refused
from holdback.nodes.evaluation import ARRIVAL, Grouping
from holdback.nodes.step import Feed, Node, Site, Step
from holdback.runtime import Rows, SortKey, fold, lookup, numbered, park, sort
from holdback.runtime.fold import Merge
from holdback.values import hidden

POSITION = hidden("entered at")
_GROUP = hidden("group number")  # by first arrival
_SEEN = hidden("group seen at")  # its least POSITION


class PartitionConfig(Model, frozen=True, kw_only=True):
    partition_by: list[str]
    order_by: SortOrder = []


class PartitionedStep(Step):
    cross_row = True

    def __init__(self, node: Node, config: PartitionConfig, site: Site, feeds: Sequence[Feed]) -> None:
        super().__init__(node, site, feeds)
        self.input = layout = feeds[0].layout
        self.partition_by = {name: layout.type_of(name, self.label) for name in config.partition_by}
        self.grouping = Grouping(list(self.partition_by), layout.columns)
        self.keys = dict(self.grouping.keys)
        fields = sort_fields(config.order_by)
        if dropping := next((field for field in fields if field.null_order == "drop"), None):
            fault = f"the `order_by` of `{self.label}` cannot have `null_order: drop`"
            raise Refused(fault, code="E200", at=dropping.null_order, remedy="filter those rows out before this node")
        self.order_by = layout.sort_keys(fields, self.label)

        # Lateness must not see the sort by correlation key, so for rows with a time that order stays owed.
        self.rank = (hidden(f"rank {self.number}"),) if layout.order and not layout.untimed else ()
        baggage = {**layout.baggage, **dict.fromkeys(self.rank, pl.lit(None, pl.Int64))}
        self.layout = layout.but(baggage=baggage, order=self.rank, emitted=None)
        self.placing = [_GROUP, _SEEN, POSITION] if self.rank else [_GROUP]  # the columns that `arrange` needs

    def members(self, frame: pl.DataFrame, *also: str | pl.Expr) -> pl.DataFrame:
        """Rows as `groups` takes them."""
        arrival = self.input.arrival(POSITION).alias(ARRIVAL)
        return frame.select(arrival, pl.col(POSITION).alias(_SEEN), *also, **self.keys)

    def groups(self, members: Rows, merge: Merge = lambda _: []) -> Rows:
        """A row for each group. A column that `merge` does not give is that of the row that arrived first."""
        groups = fold(members, list(self.keys), lambda columns: [pl.min(_SEEN), *merge(columns)], first_by=ARRIVAL)
        groups = numbered(sort(groups, self.input.arrival_keys(ARRIVAL, POSITION)), _GROUP)
        return groups.drop(ARRIVAL)

    def beside_group(self, rows: Rows, groups: Rows) -> Rows:
        """Each row gains the columns that these have for its group."""
        return lookup(rows.with_columns(**self.keys), park(groups), list(self.keys))

    def arrange(self, rows: Rows, within: Sequence[SortKey]) -> Rows:
        """Group by group, then by `within`, then by arrival."""
        rows = sort(rows, [SortKey(pl.col(_GROUP)), *within, *self.input.order_keys])
        for rank in self.rank:
            rows = sort(numbered(rows, rank), [SortKey(pl.col(_SEEN)), *within, SortKey(pl.col(POSITION))])
        return rows.map(self.layout.trim)
