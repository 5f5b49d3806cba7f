"""What Cull and Reshape share: their rows come group by group, and a group stands or falls whole."""

from collections.abc import Sequence

import polars as pl

from holdback.config import Model, SortOrder, sort_fields
from holdback.errors import Refused
from holdback.nodes.evaluation import ARRIVAL, Grouping
from holdback.nodes.step import Feed, Node, Site, Step
from holdback.runtime import Rows, SortKey, fold, lookup, numbered, park, sort
from holdback.values import hidden

GROUP = hidden("group number")  # by first arrival
POSITION = hidden("arranged at")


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
        fields = sort_fields(config.order_by)
        if dropping := next((field for field in fields if field.null_order == "drop"), None):
            fault = f"the `order_by` of `{self.label}` cannot have `null_order: drop`"
            raise Refused(fault, code="E200", at=dropping.null_order, remedy="filter those rows out before this node")
        self.sort_keys = [SortKey(pl.col(GROUP)), *layout.sort_keys(fields, self.label), *layout.order_keys]

    def arrange(self, rows: Rows, keys: dict[str, pl.Expr]) -> Rows:
        """The rows in their output order, with GROUP and POSITION."""
        names, layout = list(keys), self.input
        held = park(numbered(rows, POSITION).map(lambda frame: frame.with_columns(**keys))).stream(rows.engine)
        arrivals = held.map(lambda frame: frame.select(*names, layout.arrival(POSITION).alias(ARRIVAL)))
        firsts = fold(arrivals, names, first_by=ARRIVAL)
        groups = numbered(sort(firsts, layout.arrival_keys(ARRIVAL, POSITION)), GROUP)
        grouped = lookup(held, park(groups.map(lambda frame: frame.drop(ARRIVAL))), names)
        return numbered(sort(grouped.map(lambda frame: frame.drop(names)), self.sort_keys), POSITION)
