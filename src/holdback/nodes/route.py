"""A Route: sends each row to the ports whose conditions it meets."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Literal

import polars as pl

from holdback.config import Model
from holdback.cxl import compile_expression
from holdback.nodes.evaluation import INDEX, flags
from holdback.nodes.origin import ROUTE
from holdback.nodes.run import Run
from holdback.nodes.step import Feed, OneInputNode, Site, Step
from holdback.runtime import Notes, Rows, park
from holdback.values import hidden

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
        self.default = node.config.default
        self.multiplies = node.config.mode == "inclusive"
        self.conditions = {
            port: compile_expression(source, self.scope(layout), condition=True)
            for port, source in node.config.conditions.items()
        }
        branch = layout.but(baggage={**layout.baggage, ROUTE: pl.lit(None, pl.String)})
        self.ports = dict.fromkeys([*self.conditions, self.default], branch)

    def run(self, inputs: Sequence[Rows], run: Run) -> Mapping[str, Rows]:
        read = [variable for condition in self.conditions.values() for variable in condition.variables]
        marked = park(inputs[0].noting(partial(self._mark, self.variables.columns(read, self.layout, run))))
        return {port: marked.stream(run.engine).map(partial(self._branch, port)) for port in self.ports}

    def _mark(self, variables: list[pl.Expr], frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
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
        marks[self.default] |= ~pl.select(
            pl.any_horizontal(mark.alias(_mark(port)) for port, mark in marks.items())
        ).to_series()
        marked = frame.with_columns(mark.alias(_mark(port)) for port, mark in marks.items()).filter(sound)
        self.create(notes, sum(int(marked[_mark(port)].sum()) for port in marks) - marked.height)
        return marked

    def _branch(self, port: str, frame: pl.DataFrame) -> pl.DataFrame:
        return self.layout.trim(frame).filter(frame[_mark(port)]).with_columns(pl.lit(str(port)).alias(ROUTE))


def _mark(port: str) -> str:
    return hidden(f"port {port}")
