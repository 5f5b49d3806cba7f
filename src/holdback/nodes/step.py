"""What every kind of node is: a `Node` as it is written, and a `Step` once it is planned."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import polars as pl
from msgspec import Struct, field

from holdback.config import Model
from holdback.cxl import Scope
from holdback.nodes.counts import Count
from holdback.nodes.declarations import Declaration
from holdback.nodes.failures import Role, as_letters, note_failures, trimmed
from holdback.nodes.layout import Layout
from holdback.nodes.run import Run
from holdback.nodes.variables import Variables
from holdback.runtime import Notes, Rows

ONLY_PORT = ""


class Feed(Struct, frozen=True):
    """An edge, as the step that reads it sees it."""

    step: Step
    port: str
    layout: Layout
    side: bool = False  # its rows are only looked up: they do not flow on

    @property
    def steps(self) -> frozenset[int]:
        """All that lie behind it."""
        return self.step.upstream | {self.step.number}


def joined_inputs(names: Sequence[str], feeds: Sequence[Feed]) -> dict[str, frozenset[int]]:
    """For the `Layout` of a step that joins these feeds, which it knows by these names."""
    earlier = {name: steps for feed in feeds for name, steps in feed.layout.joined_inputs.items()}
    return earlier | {name: feed.steps for name, feed in zip(names, feeds, strict=True)}


class Site(Struct, frozen=True):
    """Where in the pipeline a node stands."""

    name: str  # unique: a node in a composition's body has the call's name before its own
    number: int  # its place in the plan
    folder: Path  # that input paths start from
    date_formats: Sequence[str]
    variables: Variables


class Node(Model, frozen=True, kw_only=True):
    type: str
    name: str
    description: str | None = None
    notes: Any = field(default=None, name="_notes")

    def refs(self) -> Sequence[str]:
        """The nodes and ports that it reads."""
        return []

    def source_refs(self) -> Sequence[str]:
        """Sources that it may look rows up in. Their feeds follow the others."""
        return []

    def declarations(self) -> Sequence[Declaration]:
        return []

    def runs_first(self) -> bool:
        return False

    def plan(self, site: Site, feeds: Sequence[Feed]) -> Step:
        raise NotImplementedError


class OneInputNode(Node, frozen=True, kw_only=True):
    input: str

    def refs(self) -> Sequence[str]:
        return [self.input]


class Step(ABC):
    """Every row that enters a step must leave by a port, fail, or be counted by `drop` or `absorb`."""

    category: ClassVar[str] = "type_coercion_failure"  # of its failures, unless one names its own

    can_fail = True
    cross_row = False  # its output for a row depends on other rows
    windowed = False
    ignored_keys: Sequence[str] = ()  # of a window straight on a keyed Source: the key columns that `group_by` lacks
    multiplies = False  # one row may leave it as several
    sequential = ""  # why part of it runs in one task, if it does
    default_port: str | None = ONLY_PORT  # what a ref without a port reads
    ports: Mapping[str, Layout]

    def __init__(self, node: Node, site: Site, feeds: Sequence[Feed]) -> None:
        self.kind = str(node.type)
        self.label = node.name
        self.name = site.name
        self.number = site.number
        self.feeds = list(feeds)
        self.variables = site.variables
        self.runs_first = node.runs_first()
        self.stage = f"{self.kind}:{node.name}"
        self.upstream: frozenset[int] = frozenset().union(*(feed.steps for feed in feeds))
        self.informers = self.variables.informers[self.label]  # the init steps whose variables it reads

    @abstractmethod
    def run(self, inputs: Sequence[Rows], run: Run) -> Mapping[str, Rows]:
        """Each input must be read to its end, now or when the ports are."""

    def conclude(self, run: Run) -> None:  # noqa: B027
        """After the last pass: raise or log what only its counts and notes can decide."""

    def reads_for(self, column: str) -> Collection[str]:
        """The inputs behind an output column, as the step's expressions name them. `fix` follows these to a cell."""
        return [column]

    def in_feed(self, index: int, name: str) -> Collection[str]:
        """The column of that feed which the step's expressions know by this name, if it has one."""
        return [name]

    def port_name(self, port: str) -> str:
        return f"{self.name}.{port}" if port else self.name

    def scope(self, layout: Layout) -> Scope:
        return self.variables.scope(self.label, self.upstream | {self.number}, layout)

    def variable_columns(self, layout: Layout, run: Run) -> list[pl.Expr]:
        """What to add to a batch before anything that was compiled in `scope` runs on it."""
        return self.variables.columns(self.label, layout, run)

    def fail(
        self,
        notes: Notes,
        rows: pl.DataFrame | None,
        layout: Layout | None = None,
        *,
        category: str = "",
        stage: str = "",
        role: Role = Role.TRIGGER,
        tolerated: bool = False,
    ) -> None:
        """`rows` are as they entered, with why they failed. A tolerated failure does not stop a `fail_fast` run."""
        if rows is not None and rows.height:
            layout = layout or self.feeds[0].layout
            letters = as_letters(trimmed(rows, layout), layout)
            note_failures(notes, self.number, letters, category or self.category, stage or self.stage, role, tolerated)

    def drop(self, notes: Notes, cause: str, rows: int) -> None:
        notes.count((self.number, Count.DROPPED, cause), rows)

    def create(self, notes: Notes, rows: int) -> None:
        notes.count((self.number, Count.CREATED), rows)

    def absorb(self, notes: Notes, rows: int) -> None:
        """Rows that went into a total or a lookup table."""
        notes.count((self.number, Count.FOLDED), rows)

    def remark(self, notes: Notes, sentence: str, rows: int) -> None:
        """Something the run's summary should warn of. `{}` in the sentence stands for the number of rows."""
        notes.count((self.number, Count.REMARKED, sentence), rows)
