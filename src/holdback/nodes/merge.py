"""A Merge: the rows of several inputs with the same columns."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Literal

import polars as pl

from holdback.config import Model
from holdback.errors import Refused
from holdback.nodes.layout import Layout
from holdback.nodes.run import Run
from holdback.nodes.step import ONLY_PORT, Feed, Node, Site, Step
from holdback.runtime import Rows, SortKey, align, concat, numbered, sort
from holdback.values import EXTRAS, MAP, Columns, convert, hidden, unify

_TURN = hidden("turn")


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
        layouts = [feed.layout for feed in feeds]
        # What each input's rows get in the order's columns.
        self.orders: list[dict[str, pl.Expr]] = [{} for _ in layouts]
        blanks: dict[str, pl.Expr] = {}
        if any(layout.order for layout in layouts):
            for index, layout in enumerate(layouts):
                if self.interleaves:
                    self.orders[index][self._column("turn")] = pl.col(self._column("turn"))
                self.orders[index][self._column("input")] = pl.lit(index, pl.Int64)
                blanks |= dict.fromkeys(self.orders[index], pl.lit(None, pl.Int64))
                for name in () if self.interleaves else layout.order:
                    self.orders[index][self._column(f"{index}{name}")] = pl.col(name)
                    blanks[self._column(f"{index}{name}")] = layout.baggage[name]
        self.layout = Layout(
            columns=self._common_columns(layouts),
            baggage={name: blank for layout in layouts for name, blank in layout.baggage.items()} | blanks,
            origins=frozenset().union(*(layout.origins for layout in layouts)),
            keys=tuple(
                sorted(dict.fromkeys(key for layout in layouts for key in layout.keys), key=lambda key: key.rank)
            ),
            key_names=tuple(dict.fromkeys(name for layout in layouts for name in layout.key_names)),
            keys_after=layouts[0].keys_after,
            fanout_policy=next((layout.fanout_policy for layout in layouts if layout.fanout_policy), None),
            order=tuple(blanks),
            sources={name: path for layout in layouts for name, path in layout.sources.items()},
            extras_from=frozenset().union(*(layout.extras_from for layout in layouts)),
            multiple=frozenset().union(*(layout.multiple for layout in layouts)),
            merged=True,
            untimed=next((layout.untimed for layout in layouts if layout.untimed), ""),
            concealed=frozenset().union(*(layout.concealed for layout in layouts)),
            joined_inputs={name: steps for layout in layouts for name, steps in layout.joined_inputs.items()}
            | {feed.step.label: feed.steps for feed in feeds},
        )
        self.ports = {ONLY_PORT: self.layout}

    def _column(self, purpose: str) -> str:
        return hidden(f"merge {self.number} {purpose}")

    def _common_columns(self, layouts: Sequence[Layout]) -> Columns:
        columns = dict(layouts[0].columns)
        for feed, layout in zip(self.feeds, layouts, strict=True):
            if odd := sorted(columns.keys() ^ layout.columns.keys()):
                fault = f"of `{self.feeds[0].step.label}` and `{feed.step.label}`, only one has the column `{odd[0]}`"
                raise Refused(
                    fault, code="E314", at=self.label, remedy="give every input the same columns, with a Transform"
                )
            for name, type_ in layout.columns.items():
                if (common := unify(columns[name], type_)) is None:
                    fault = f"`{self.label}` gets `{name}` as {columns[name]}, and from `{feed.step.label}` as {type_}"
                    raise Refused(fault, code="E314", at=self.label, remedy="convert one of them, with a Transform")
                columns[name] = common
        return columns

    def run(self, inputs: Sequence[Rows], run: Run) -> Mapping[str, Rows]:
        streams = []
        for rows, feed, order in zip(inputs, self.feeds, self.orders, strict=True):
            layout = feed.layout
            if self.interleaves and order:
                turn = self._column("turn")
                rows = align(rows, partial(self._turns, layout)) if layout.order else numbered(rows, turn)
            changes = {name: blank for name, blank in self.layout.baggage.items() if name not in layout.baggage} | order
            changes |= {
                name: convert(pl.col(name), type_, self.layout.columns[name]) for name, type_ in layout.columns.items()
            }
            if run.has_extras(self.layout) and not run.has_extras(layout):
                changes[EXTRAS] = pl.lit(None, MAP.dtype)
            rows = rows.map(partial(self._conform, changes))
            streams.append(numbered(rows, _TURN) if self.interleaves else rows)
        merged = concat(streams)
        return {ONLY_PORT: sort(merged, [SortKey(pl.col(_TURN))]).map(self.layout.trim) if self.interleaves else merged}

    def _conform(self, changes: Mapping[str, pl.Expr], frame: pl.DataFrame) -> pl.DataFrame:
        return self.layout.trim(frame.with_columns(**changes))

    def _turns(self, layout: Layout, rows: Rows, position: str) -> Rows:
        turn = self._column("turn")
        in_order = sort(rows.map(lambda frame: frame[[position, *layout.order]]), layout.order_keys)
        return numbered(in_order, turn).map(lambda frame: frame[[position, turn]])
