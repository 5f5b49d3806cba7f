"""A Merge: the rows of several inputs with the same columns."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Literal

import polars as pl

from holdback.config import Model
from holdback.errors import Refused
from holdback.nodes.evaluation import widened
from holdback.nodes.layout import Layout, completed
from holdback.nodes.run import Run
from holdback.nodes.step import ONLY_PORT, Feed, Node, Site, Step, joined_inputs
from holdback.runtime import Rows, SortKey, align, concat, numbered, sort
from holdback.values import EXTRAS, MAP, Columns, hidden, unify

_POSITION = hidden("merged at")


class MergeConfig(Model, frozen=True):
    mode: Literal["concat", "interleave"] = "concat"
    interleave_seed: int | None = None


class MergeNode(Node, frozen=True, kw_only=True):
    inputs: list[str]
    config: MergeConfig | None = None

    def refs(self) -> Sequence[str]:
        if not self.inputs:
            raise Refused(f"the Merge `{self.name}` has no inputs", at=self.name, remedy="list at least one")
        return self.inputs

    def plan(self, site: Site, feeds: Sequence[Feed]) -> Step:
        return Merge(self, site, feeds)


class Merge(Step):
    """The stream stays in file order, which lateness needs. Any key order is carried on in columns."""

    can_fail = False

    def __init__(self, node: MergeNode, site: Site, feeds: Sequence[Feed]) -> None:
        super().__init__(node, site, feeds)
        self.interleaves = node.config is not None and node.config.mode == "interleave"
        self.turn, self.input = self._column("turn"), self._column("input")
        layouts = [feed.layout for feed in feeds]
        self.owes_order = any(layout.order for layout in layouts)
        order = self._order(layouts) if self.owes_order else {}
        keys = dict.fromkeys(key for layout in layouts for key in layout.keys)
        self.layout = Layout(
            columns=self._common_columns(node.inputs, layouts),
            baggage={name: blank for layout in layouts for name, blank in layout.baggage.items()} | order,
            origins=frozenset().union(*(layout.origins for layout in layouts)),
            keys=tuple(sorted(keys, key=lambda key: key.rank)),
            key_names=tuple(dict.fromkeys(name for layout in layouts for name in layout.key_names)),
            keys_after=layouts[0].keys_after,
            fanout_policy=next((layout.fanout_policy for layout in layouts if layout.fanout_policy), None),
            order=tuple(order),
            sources={name: path for layout in layouts for name, path in layout.sources.items()},
            extras_from=frozenset().union(*(layout.extras_from for layout in layouts)),
            multiple=frozenset().union(*(layout.multiple for layout in layouts)),
            merged=True,
            untimed=next((layout.untimed for layout in layouts if layout.untimed), ""),
            concealed=frozenset().union(*(layout.concealed for layout in layouts)),
            joined_inputs=joined_inputs([ref.partition(".")[0] for ref in node.inputs], feeds),
        )
        self.ports = {ONLY_PORT: self.layout}

    def _column(self, purpose: str) -> str:
        return hidden(f"merge {self.number} {purpose}")

    def _order(self, layouts: Sequence[Layout]) -> dict[str, pl.Expr]:
        """The columns to sort by, each with its blank."""
        number = pl.lit(None, pl.Int64)
        if self.interleaves:
            return {self.turn: number, self.input: number}
        return {self.input: number} | {
            self._column(f"{index}{name}"): layout.baggage[name]
            for index, layout in enumerate(layouts)
            for name in layout.order
        }

    def _common_columns(self, refs: Sequence[str], layouts: Sequence[Layout]) -> Columns:
        columns = dict(layouts[0].columns)
        for ref, layout in zip(refs, layouts, strict=True):
            if odd := sorted(columns.keys() ^ layout.columns.keys()):
                fault = f"of `{refs[0]}` and `{ref}`, only one has the column `{odd[0]}`"
                raise Refused(fault, code="E314", at=ref, remedy="give every input the same columns, with a Transform")
            for name, type_ in layout.columns.items():
                if (common := unify(columns[name], type_)) is None:
                    fault = f"`{self.label}` gets `{name}` as {columns[name]}, and from `{ref}` as {type_}"
                    raise Refused(fault, code="E314", at=ref, remedy="convert one of them, with a Transform")
                columns[name] = common
        return columns

    def run(self, inputs: Sequence[Rows], run: Run) -> Mapping[str, Rows]:
        streams = [self._conformed(index, rows, run) for index, rows in enumerate(inputs)]
        if not self.interleaves:
            return {ONLY_PORT: concat(streams)}
        in_turns = sort(concat([numbered(rows, _POSITION) for rows in streams]), [SortKey(pl.col(_POSITION))])
        return {ONLY_PORT: in_turns.map(self.layout.trim)}

    def _conformed(self, index: int, rows: Rows, run: Run) -> Rows:
        """One input's rows, with the columns of the output."""
        layout = self.feeds[index].layout
        changes = widened(layout.columns, self.layout.columns)
        if self.owes_order:
            changes.append(pl.lit(index, pl.Int64).alias(self.input))
            if self.interleaves:
                rows = align(rows, partial(self._turns, layout)) if layout.order else numbered(rows, self.turn)
            else:
                changes += [pl.col(name).alias(self._column(f"{index}{name}")) for name in layout.order]
        blanks = {**self.layout.baggage, **({EXTRAS: pl.lit(None, MAP.dtype)} if run.has_extras(self.layout) else {})}
        return rows.map(lambda frame: self.layout.trim(completed(blanks, frame.with_columns(changes))))

    def _turns(self, layout: Layout, rows: Rows, position: str) -> Rows:
        """Each row's place in its input's order of arrival."""
        in_order = sort(rows.only(position, *layout.order), layout.order_keys)
        return numbered(in_order, self.turn).only(position, self.turn)
