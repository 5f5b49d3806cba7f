"""The `$` variables that CXL can read, and how each becomes a column of a batch."""

from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime
from typing import Any, Literal

import polars as pl
from msgspec import Struct

from holdback.config import Model, plain
from holdback.cxl import Modules, Scope, Variable
from holdback.errors import Refused, did_you_mean
from holdback.formats import MERGED
from holdback.nodes.layout import Layout
from holdback.nodes.origin import source_row, step_of
from holdback.nodes.run import Run
from holdback.values import ANY, BOOL, DATE, DATETIME, FILE, FLOAT, INT, STRING, Type, hidden, literal

TypeName = Literal["string", "int", "float", "bool", "date", "datetime", "date_time"]
TYPES = {"string": STRING, "int": INT, "float": FLOAT, "bool": BOOL, "date": DATE} | dict.fromkeys(
    ("datetime", "date_time"), DATETIME
)
_NO_DEFAULT = "\0"


class Constant(Model, frozen=True):
    type: TypeName
    default: Any = _NO_DEFAULT

    def value(self, name: str) -> Any:
        return None if self.default == _NO_DEFAULT else typed_value(self.default, TYPES[self.type], name)


class Declaration(Constant, frozen=True, kw_only=True):
    name: str
    scope: Literal["pipeline", "source", "record"]


def typed_value(written: Any, type_: Type, name: str, code: str = "") -> Any:
    """A value from a YAML file, which must be of the declared type."""
    value = plain(written)
    try:
        if type_ in (DATE, DATETIME) and isinstance(value, str):
            moment = (date if type_ == DATE else datetime).fromisoformat(value)
            if getattr(moment, "tzinfo", None) is None:
                return moment
        if type_ == FLOAT and type(value) is int:
            return float(value)
    except ValueError:
        pass
    if {str: STRING, int: INT, float: FLOAT, bool: BOOL}.get(type(value)) == type_ and not (
        type_ == INT and value.bit_length() > 63
    ):
        return value
    at = written if isinstance(written, str) else name
    remedy = "put quotes around it" if type_ == STRING and value is not None else f"give it a value of type {type_}"
    raise Refused(f"`{name}` is declared {type_}, and cannot be `{str(value)[:80]}`", code=code, at=at, remedy=remedy)


class Stored(Struct, kw_only=True):
    """A declared variable. What was written to it is in `run.memory`: by input file, and the last under None."""

    variable: Variable
    default: Any
    writer: str
    init: bool
    step: int | None = None  # once the writer is planned

    def value(self, run: Run, by_file: bool) -> pl.Expr:
        written: Mapping[int | None, Any] = run.memory.get(self.variable.column, {})
        type_ = self.variable.type
        files = {file: value for file, value in written.items() if file is not None}
        if not (by_file and files):
            return literal(written.get(None, self.default), type_)
        return pl.col(FILE).replace_strict(files, default=literal(self.default, type_), return_dtype=type_.dtype)


type _Binding = Callable[[Run, Layout], pl.Expr]


def _of_source(values: Mapping[int, Any], by: pl.Expr, default: Any, type_: Type) -> pl.Expr:
    return by.replace_strict(dict(values), default=default, return_dtype=type_.dtype)


def file_path(run: Run, _: Layout | None = None) -> pl.Expr:
    return _of_source({number: file.file.path for number, file in enumerate(run.files)}, pl.col(FILE), MERGED, STRING)


def _local_start(run: Run, _: Layout) -> pl.Expr:
    return literal(run.started.astimezone().replace(tzinfo=None), DATETIME)


_BUILT_IN: dict[tuple[str, str], tuple[Type, _Binding]] = {
    ("now", ""): (DATETIME, lambda run, _: literal(run.started.replace(tzinfo=None), DATETIME)),
    ("pipeline", "execution_id"): (STRING, lambda run, _: pl.lit(run.execution_id)),
    ("pipeline", "batch_id"): (STRING, lambda run, _: pl.lit(run.batch_id)),
    ("pipeline", "start_time"): (DATETIME, _local_start),
    ("source", "ingestion_timestamp"): (DATETIME, _local_start),
    ("source", "batch"): (STRING, lambda run, _: pl.lit(run.execution_id)),
    ("source", "file"): (STRING, file_path),
    ("source", "path"): (STRING, file_path),
    ("source", "name"): (
        STRING,
        lambda run, _: _of_source({file.step: file.source for file in run.files}, step_of(), MERGED, STRING),
    ),
    ("source", "row"): (INT, lambda _, layout: source_row(layout.baggage)),
    ("source", "count"): (INT, lambda run, _: _of_source(run.memory.get("row counts", {}), step_of(), None, INT)),
}
_COUNTS = ("total_count", "ok_count", "dlq_count", "filtered_count", "distinct_count")


class Variables:
    """Those of one file: the pipeline, or one call's composition."""

    def __init__(
        self, modules: Modules, constants: Mapping[tuple[str, str], tuple[Type, Any]], prefix: str = ""
    ) -> None:
        self.modules = modules
        self.constants = constants
        self.prefix = prefix
        self.stored: dict[tuple[str, str], Stored] = {}
        self.withheld: set[tuple[str, str]] = set()  # the caller's, which this body may not read
        self.init_nodes: set[str] = set()
        self.bindings: dict[str, _Binding] = {}
        self.built_ins_read: set[tuple[str, str]] = set()

    def declare(self, declaration: Declaration, writer: str, init: bool) -> None:
        key = scope, name = declaration.scope, declaration.name
        if key in self.stored or key in _BUILT_IN or key in self.constants or (scope == "pipeline" and name in _COUNTS):
            why = "is declared twice" if key in self.stored else "is built in"
            raise Refused(f"`${scope}.{name}` {why}", at=name, remedy="choose another name")
        variable = Variable(scope, name, TYPES[declaration.type], hidden(f"{self.prefix}${scope}.{name}"))
        self.stored[key] = Stored(variable=variable, default=declaration.value(name), writer=writer, init=init)

    def scope(self, node: str, upstream: frozenset[int], layout: Layout) -> Scope:
        def variable(namespace: str, name: str, writing: bool) -> Variable:
            if writing:
                return self._written(node, namespace, name)
            return self._fixed(namespace, name) or self._read(node, upstream, layout, namespace, name)

        return Scope(layout.visible, variable, self.modules, source_inputs=frozenset(layout.joined_inputs))

    def columns(self, variables: Iterable[Variable], layout: Layout, run: Run) -> list[pl.Expr]:
        """What to add to a batch before CXL that reads these runs on it."""
        columns = dict.fromkeys(variable.column for variable in variables if variable.column not in layout.baggage)
        return [self.bindings[column](run, layout).alias(column) for column in columns]

    @staticmethod
    def of_groups(columns: Iterable[pl.Expr]) -> list[pl.Expr]:
        """Those of these columns that do not depend on a row."""
        return [column for column in columns if not column.meta.root_names()]

    def _fixed(self, namespace: str, name: str) -> Variable | None:
        if (namespace, name) in _BUILT_IN:
            type_, binding = _BUILT_IN[namespace, name]
            self.built_ins_read.add((namespace, name))
        elif (namespace, name) in self.constants or namespace == "doc":
            type_, value = self.constants.get((namespace, name), (ANY, None))
            binding = lambda *_: literal(value, type_)  # noqa: E731
        else:
            return None
        return self._bound(Variable(namespace, name, type_, hidden(f"${namespace}.{name}")), binding)

    def _written(self, node: str, namespace: str, name: str) -> Variable:
        stored = self.stored.get((namespace, name))
        if stored is None or stored.writer != node:
            remedy = f"add {{name: {name}, scope: {namespace}, type: …}} to its `declares`"
            raise Refused(
                f"`{node}` writes `${namespace}.{name}`, which it does not declare", code="E203", remedy=remedy
            )
        return self._bound(stored.variable, lambda run, _: stored.value(run, namespace == "source"))

    def _read(self, node: str, upstream: frozenset[int], layout: Layout, namespace: str, path: str) -> Variable:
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
        if qualifier:
            variable = Variable(namespace, path, stored.variable.type, hidden(f"${namespace}.{path}"))
            return self._bound(variable, lambda run, _: stored.value(run, False))
        behind = [label for label, steps in layout.joined_inputs.items() if stored.step in steps]
        if namespace == "source" and behind:
            fault = f"`{node}` reads {shown} after a merge or combine, where it has no single value"
            raise Refused(fault, code="E172", remedy=f"write `$source.{behind[0]}.{name}`")
        return self._bound(stored.variable, lambda run, _: stored.value(run, namespace == "source"))

    def _unknown(self, namespace: str, name: str) -> Refused:
        shown = f"`${namespace}.{name}`"
        if (namespace, name) in self.withheld:
            return Refused(f"{shown} belongs to the caller", code="E173", remedy="list it in `_compose.scoped_vars`")
        if namespace == "pipeline" and name in _COUNTS:
            remedy = "take them from the metrics file"
            return Refused(f"{shown}: counts are not available during a run", code="E203", remedy=remedy)
        known = [member for space, member in (*_BUILT_IN, *self.constants, *self.stored) if space == namespace]
        return Refused(
            f"unknown variable {shown}", code="E203", remedy=did_you_mean(name, known) if known else "declare it first"
        )

    def _bound(self, variable: Variable, binding: _Binding) -> Variable:
        self.bindings[variable.column] = binding
        return variable
