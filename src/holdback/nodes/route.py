"""A Route: sends each row to the ports whose conditions it meets."""

from collections.abc import Mapping, Sequence
from functools import partial, reduce
from operator import or_
from typing import Literal

import polars as pl

from holdback.config import Model
from holdback.cxl import compile_expression
from holdback.nodes.evaluation import INDEX, deal
from holdback.nodes.origin import ROUTE
from holdback.nodes.run import Run
from holdback.nodes.step import Feed, OneInputNode, Site, Step
from holdback.runtime import Notes, Rows
from holdback.values import hidden
from holdback.values.series import flags

_MET = hidden("met")


class RouteConfig(Model, frozen=True):
    conditions: dict[str, str]
    default: str
    mode: Literal["exclusive", "inclusive"] = "exclusive"


class RouteNode(OneInputNode, frozen=True, kw_only=True):
    config: RouteConfig

    def plan(self, site: Site, feeds: Sequence[Feed]) -> Step:
        return Route(self, site, feeds)


class Route(Step):
    default_port = None

    def __init__(self, node: RouteNode, site: Site, feeds: Sequence[Feed]) -> None:
        super().__init__(node, site, feeds)
        self.stage = "route_eval"
        self.layout = layout = feeds[0].layout
        self.config = node.config
        self.multiplies = node.config.mode == "inclusive"
        self.conditions = {
            port: compile_expression(source, self.scope(layout), condition=True)
            for port, source in node.config.conditions.items()
        }
        branch = layout.but(baggage={**layout.baggage, ROUTE: pl.lit(None, pl.String)})
        self.ports = dict.fromkeys([*self.conditions, self.config.default], branch)

    def run(self, inputs: Sequence[Rows], run: Run) -> Mapping[str, Rows]:
        branches = inputs[0].noting(partial(self._branch, self.variable_columns(self.layout, run)))
        return {port: rows.map(partial(_labelled, port)) for port, rows in zip(self.ports, deal(branches), strict=True)}

    def _branch(self, variables: list[pl.Expr], frame: pl.DataFrame, notes: Notes) -> list[pl.DataFrame]:
        undecided = frame.with_columns(variables).with_row_index(INDEX)
        sound = pl.repeat(True, frame.height, eager=True)
        marks = dict.fromkeys(self.ports, ~sound)
        for port, condition in self.conditions.items():
            passed, failed = condition.evaluate(undecided, _MET)
            if failed is not None:
                self.fail(notes, failed)
                sound &= ~flags(failed[INDEX], frame.height)
            marks[port] = flags(passed[INDEX].filter(passed[_MET]), frame.height)
            undecided = (passed if self.multiplies else passed.filter(~pl.col(_MET))).drop(_MET)
        marks[self.config.default] |= ~reduce(or_, marks.values())
        branches = [self.layout.trim(frame).filter(mark & sound) for mark in marks.values()]
        self.create(notes, sum(map(len, branches)) - int(sound.sum()))
        return branches


def _labelled(port: str, frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.lit(str(port)).alias(ROUTE))
