"""The `$` variables that CXL can read, and how each becomes a column of a batch."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import polars as pl
from msgspec import Struct

from holdback.cxl import Modules, Scope, Variable
from holdback.errors import Refused, did_you_mean
from holdback.formats import MERGED
from holdback.nodes.declarations import TYPES, Declaration
from holdback.nodes.layout import Layout
from holdback.nodes.origin import source_row, step_of
from holdback.nodes.run import Run
from holdback.runtime import Notes, noted
from holdback.values import DATETIME, FILE, INT, STRING, Type, hidden, literal

type _Key = tuple[str, str]  # a namespace and a name
type _Binding = Callable[[Run, Layout], pl.Expr]  # a variable's value in each row
type _Bound = tuple[Variable, _Binding]


def file_path(run: Run) -> pl.Expr:
    paths = {number: file.file.path for number, file in enumerate(run.files)}
    return pl.col(FILE).replace_strict(paths, default=MERGED, return_dtype=pl.String)


def _source_name(run: Run, _: Layout) -> pl.Expr:
    names = {file.step: file.source for file in run.files}
    return step_of().replace_strict(names, default=MERGED, return_dtype=pl.String)


def _source_count(run: Run, _: Layout) -> pl.Expr:
    return step_of().replace_strict(dict(run.memory.get("row counts", {})), default=None, return_dtype=pl.Int64)


def _local_start(run: Run, _: Layout) -> pl.Expr:
    return literal(run.started.astimezone().replace(tzinfo=None), DATETIME)


_BUILT_IN: dict[_Key, tuple[Type, _Binding]] = {
    ("now", ""): (DATETIME, lambda run, _: literal(run.started.replace(tzinfo=None), DATETIME)),
    ("pipeline", "execution_id"): (STRING, lambda run, _: pl.lit(run.execution_id)),
    ("pipeline", "batch_id"): (STRING, lambda run, _: pl.lit(run.batch_id)),
    ("pipeline", "start_time"): (DATETIME, _local_start),
    ("source", "ingestion_timestamp"): (DATETIME, _local_start),
    ("source", "batch"): (STRING, lambda run, _: pl.lit(run.execution_id)),
    ("source", "file"): (STRING, lambda run, _: file_path(run)),
    ("source", "path"): (STRING, lambda run, _: file_path(run)),
    ("source", "name"): (STRING, _source_name),
    ("source", "row"): (INT, lambda _, layout: source_row(layout.baggage)),
    ("source", "count"): (INT, _source_count),
}
_COUNTS = {("pipeline", f"{kind}_count") for kind in ("total", "ok", "dlq", "filtered", "distinct")}


class Stored(Struct, kw_only=True):
    """A declared variable. What was written to it is in its writer's notes, so a new pass starts afresh."""

    variable: Variable
    default: Any
    writer: str
    init: bool
    step: int | None = None  # once the writer is planned

    def value(self, run: Run, by_file: bool) -> pl.Expr:
        """The last that was written: by any row, or by one of the reading row's file."""
        table, type_ = noted(run.engine, (self.step, "writes", self.variable.column)), self.variable.type
        writes = table.load().rows() if table else []
        if by_file and (files := {file: value for file, value in writes if file is not None}):
            return pl.col(FILE).replace_strict(files, default=literal(self.default, type_), return_dtype=type_.dtype)
        return literal(writes[-1][1] if writes else self.default, type_)


def note_writes(notes: Notes, step: int, variable: Variable, writers: pl.DataFrame) -> None:
    """`writers` are the rows that wrote the variable, in order."""
    last = writers[[FILE, variable.column]].unique(FILE, keep="last", maintain_order=True)
    notes.put((step, "writes", variable.column), last)


class Variables:
    """Those of one file: the pipeline, or one call's composition."""

    def __init__(self, modules: Modules, constants: Mapping[_Key, tuple[Type, Any]], prefix: str = "") -> None:
        self.modules = modules
        self.constants = constants
        self.prefix = prefix
        self.stored: dict[_Key, Stored] = {}
        self.withheld: set[_Key] = set()  # the caller's, which this body may not read
        self.init_nodes: set[str] = set()
        self.built_ins_read: set[_Key] = set()
        self.informers: defaultdict[str, set[int]] = defaultdict(set)  # the init steps whose variables each node reads
        self._named: defaultdict[str, dict[str, _Binding]] = defaultdict(dict)  # by each node's CXL, by column

    def declare(self, declaration: Declaration, writer: str) -> None:
        key = scope, name = declaration.scope, declaration.name
        if any(key in taken for taken in (self.stored, self.constants, _BUILT_IN, _COUNTS)):
            why = "is declared twice" if key in self.stored else "is built in"
            raise Refused(f"`${scope}.{name}` {why}", at=name, remedy="choose another name")
        variable = Variable(scope, name, TYPES[declaration.type], hidden(f"{self.prefix}${scope}.{name}"))
        default = declaration.value(name)
        self.stored[key] = Stored(variable=variable, default=default, writer=writer, init=writer in self.init_nodes)

    def scope(self, node: str, upstream: frozenset[int], layout: Layout) -> Scope:
        """It keeps track of the variables that the node names, for `columns`."""

        def resolve(namespace: str, name: str, writing: bool) -> Variable:
            if writing:
                variable, binding = self._written(node, namespace, name)
            else:
                variable, binding = self._fixed(namespace, name) or self._read(node, upstream, layout, namespace, name)
            self._named[node][variable.column] = binding
            return variable

        return Scope(layout.visible, resolve, self.modules, source_inputs=frozenset(layout.joined_inputs))

    def columns(self, node: str, layout: Layout, run: Run) -> list[pl.Expr]:
        """Those that the node names, but for the record variables that ride along already."""
        named = self._named[node].items()
        return [binding(run, layout).alias(column) for column, binding in named if column not in layout.baggage]

    @staticmethod
    def of_groups(columns: Iterable[pl.Expr]) -> list[pl.Expr]:
        """Those of these columns that do not depend on a row."""
        return [column for column in columns if not column.meta.root_names()]

    def _fixed(self, namespace: str, name: str) -> _Bound | None:
        if (namespace, name) in _BUILT_IN:
            self.built_ins_read.add((namespace, name))
            return _bound(namespace, name, *_BUILT_IN[namespace, name])
        if (namespace, name) in self.constants:
            type_, value = self.constants[namespace, name]
            return _bound(namespace, name, type_, lambda *_: literal(value, type_))
        return None

    def _written(self, node: str, namespace: str, name: str) -> _Bound:
        stored = self.stored.get((namespace, name))
        if stored is None or stored.writer != node:
            fault = f"`{node}` writes `${namespace}.{name}`, which it does not declare"
            remedy = f"add {{name: {name}, scope: {namespace}, type: …}} to its `declares`"
            raise Refused(fault, code="E203", remedy=remedy)
        return stored.variable, lambda run, _: stored.value(run, by_file=namespace == "source")

    def _read(self, node: str, upstream: frozenset[int], layout: Layout, namespace: str, path: str) -> _Bound:
        """After a Merge or a Combine, the path of a source variable begins with one of their inputs."""
        qualifier, _, name = path.rpartition(".")
        shown = f"`${namespace}.{path}`"
        stored = self.stored.get((namespace, name))
        if stored is None:
            raise self._unknown(namespace, name)
        if node in self.init_nodes and not stored.init:
            remedy = f"give `{stored.writer}` `phase: init` too"
            raise Refused(f"the init node `{node}` reads {shown}, which is written later", code="E175", remedy=remedy)
        if stored.step not in (layout.joined_inputs[qualifier] if qualifier else upstream) and not stored.init:
            fault = f"`{node}` reads {shown}, but is not downstream of `{stored.writer}`, which writes it"
            raise Refused(fault, code="E171", remedy="read it after that node, or give that node `phase: init`")
        if stored.init and stored.step is not None and stored.writer != node:
            self.informers[node].add(stored.step)
        if qualifier:
            return _bound(namespace, path, stored.variable.type, lambda run, _: stored.value(run, by_file=False))
        behind = [label for label, steps in layout.joined_inputs.items() if stored.step in steps]
        if namespace == "source" and behind:
            fault = f"`{node}` reads {shown} after a merge or combine, where it has no single value"
            raise Refused(fault, code="E172", remedy=f"write `$source.{behind[0]}.{name}`")
        return stored.variable, lambda run, _: stored.value(run, by_file=namespace == "source")

    def _unknown(self, namespace: str, name: str) -> Refused:
        shown = f"`${namespace}.{name}`"
        if (namespace, name) in self.withheld:
            return Refused(f"{shown} belongs to the caller", code="E173", remedy="list it in `_compose.scoped_vars`")
        if (namespace, name) in _COUNTS:
            remedy = "take them from the metrics file"
            return Refused(f"{shown}: counts are not available during a run", code="E203", remedy=remedy)
        known = [member for space, member in (*_BUILT_IN, *self.constants, *self.stored) if space == namespace]
        remedy = did_you_mean(name, known) if known else "declare it first"
        return Refused(f"unknown variable {shown}", code="E203", remedy=remedy)


def _bound(namespace: str, name: str, type_: Type, binding: _Binding) -> _Bound:
    return Variable(namespace, name, type_, hidden(f"${namespace}.{name}")), binding
