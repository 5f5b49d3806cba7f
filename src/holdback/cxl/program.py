"""The program of a Transform or a Combine."""

from collections.abc import Mapping, Sequence

import polars as pl
from msgspec import Struct

from holdback.cxl.lowering import expansion
from holdback.cxl.lowering.builder import Item
from holdback.cxl.lowering.environment import Environment
from holdback.cxl.lowering.expansion import Body, Emits
from holdback.cxl.lowering.lowering import Lowering
from holdback.cxl.lowering.statements import lower_plain, parse_program
from holdback.cxl.lowering.value import Value, constant
from holdback.cxl.machine.loop import Expansion
from holdback.cxl.machine.schedule import can_fail, schedule
from holdback.cxl.machine.steps import Reserve, Step, Write, every_step
from holdback.cxl.modules import Module
from holdback.cxl.scope import Scope, Variable
from holdback.cxl.stage import Stage
from holdback.cxl.syntax import tree
from holdback.cxl.syntax.source import Source, mismatch
from holdback.cxl.windows import WindowCall, Windows
from holdback.values import ANY, FLOAT, INT, NULL, PREFIX, Columns, group_key, unkeyable

MAX_EXPANSION = 10_000


class Program(Struct, frozen=True):
    stages: tuple[Stage, ...]
    emitted: Columns  # in order of first emit
    expands: bool
    swells: bool  # its rows may leave far longer than they came
    writes: tuple[Variable, ...]
    windows: tuple[WindowCall, ...]
    feeds_itself: bool  # a row may read what an earlier row wrote, so rows must be run one at a time
    variables: tuple[Variable, ...]  # read or written
    columns: frozenset[str]
    can_fail: bool
    imports: Mapping[str, Module]
    sources: Mapping[str, frozenset[str]]  # the input columns that each emitted one is made of

    def reads_for(self, column: str) -> frozenset[str]:
        """The input columns behind an output column."""
        return self.sources.get(column, frozenset([column]))


def compile_program(
    source: str | Source,
    scope: Scope,
    *,
    window: Columns | None = None,
    max_expansion: int = MAX_EXPANSION,
    simple: bool = False,
) -> Program:
    """`window` has the columns of the partitioned rows. A `simple` program works on each row by itself."""
    statements, env = parse_program(source if isinstance(source, Source) else Source(source), scope)
    with tree.deep_stack():
        return _Transform(scope, window, Expansion(max_expansion), simple).program(statements, env)


class _Transform(Lowering):
    def __init__(self, scope: Scope, window: Columns | None, limit: Expansion, simple: bool) -> None:
        super().__init__(scope)
        self.windows = None if window is None else Windows(self, window)
        self.limit, self.simple = limit, simple
        self.emitted: Emits = {}
        self.sources: dict[str, frozenset[str]] = {}
        self.bodies: list[Body] = []
        self.cuts: list[tuple[list[Step], tuple[str, ...]]] = []  # the steps before each `distinct`, and its key
        self.writes: dict[Variable, None] = {}
        self.surely_written: set[Variable] = set()  # by every row that gets this far
        self.read_unwritten: set[Variable] = set()

    def program(self, statements: Sequence[tree.Node], env: Environment) -> Program:
        yielded = self._block(statements, env, {}, nested=False)
        records = {variable.column: variable.type for variable in self.writes if variable.namespace == "record"}
        if yielded is None:
            types = {name: value.type for name, value in self.emitted.items()}
            stages = self._stages({name: self.build.name(value.expr) for name, value in self.emitted.items()}, None)
        else:
            types = expansion.complete(self.bodies, self.emitted, {**self.scope.columns, **records})
            stages = self._stages({name: str(number) for number, name in enumerate(types)}, self.build.name(yielded))
        return Program(
            stages=stages,
            emitted={name: type_ for name, type_ in types.items() if name not in records},
            expands=yielded is not None,
            swells=any(isinstance(step, Reserve) for stage in stages for step in every_step(stage.steps)),
            writes=tuple(self.writes),
            windows=tuple(self.windows.calls if self.windows else ()),
            feeds_itself=any(each.namespace != "record" for each in self.read_unwritten.intersection(self.writes)),
            variables=tuple(self.variables | self.writes),
            columns=frozenset(self.columns),
            can_fail=any(can_fail(stage.steps) for stage in stages),
            imports=env.imports,
            sources=self.sources,
        )

    def window(self, node: tree.WindowFunction, env: Environment) -> Value:
        return self.windows.lower(node, env) if self.windows else super().window(node, env)

    def read_variable(self, variable: Variable) -> Value:
        self.read_unwritten |= {variable} - self.surely_written
        return super().read_variable(variable)

    def _stages(self, outputs: Mapping[str, str], yielded: str | None) -> tuple[Stage, ...]:
        needed = {yielded} if yielded else set(outputs.values())
        stages = [Stage(schedule(self.build.steps, needed), outputs=outputs, yielded=yielded)]
        for steps, key in reversed(self.cuts):
            needed.update(key)
            stages.insert(0, Stage(schedule(steps, needed), key))
        return tuple(stages)

    def _block(
        self, statements: Sequence[tree.Node], env: Environment, emits: Emits, *, nested: bool
    ) -> pl.Expr | None:
        """Lowers the statements, adding to `emits`. Gives the list of rows, if blocks among them yield it."""
        yielded = None
        for node in statements:
            with self.placed(node, env):
                if self.simple:
                    _refuse_if_not_simple(node)
                match node:
                    case tree.Let():
                        env = self.let(node, env)
                    case tree.Emit(target=str(name)):
                        emits[name] = self.emitted[name] = self._column_value(name, node.value, env)
                    case tree.Emit(target=tree.Dollar() as target):
                        self._write(target, node.value, env, emits)
                    case tree.EmitEach():
                        yielded = self._emit_each(node, env, emits, yielded)
                    case tree.Trace() | tree.Filter() | tree.Distinct() if nested:
                        self._not_in_body(node, env)
                    case tree.Distinct():
                        key = self._distinct_key(node, env)
                        self.cuts.append((self.build.steps, key))
                        self.build.steps = []
                    case _:
                        lower_plain(self, node, env)
        return yielded

    def _column_value(self, name: str, node: tree.Node, env: Environment) -> Value:
        with self.statement(name):
            value = self.lower(node, env).known
            # The rows of an earlier block keep the value that they were given.
            earlier = self.sources.get(name, ()) if self.bodies else ()
            self.sources[name] = frozenset(each for each in (*self.read, *earlier) if not each.startswith(PREFIX))
        self.emitted_names.add(name)
        return value

    def _write(self, target: tree.Dollar, node: tree.Node, env: Environment, emits: Emits) -> None:
        with self.placed(target, env):
            variable = self.scope.variable(target.namespace, target.name, True)
        with self.statement():
            value = self._as_declared(self.lower(node, env), variable)
        self.writes[variable] = None
        if variable.namespace == "record":
            emits[variable.column] = self.emitted[variable.column] = value
        else:
            self.build.steps.append(Write(variable, self.build.name(value.expr)))
            self.surely_written.add(variable)

    def _as_declared(self, value: Value, variable: Variable) -> Value:
        type_, name = variable.type, f"`${variable.namespace}.{variable.name}`"
        suitable = [FLOAT, INT] if type_ == FLOAT else [type_]
        if value.type not in (*suitable, ANY, NULL):
            message = f"{name} is declared as {type_}, but this is {value.type}"
            raise mismatch(message, "convert it, or declare that type")
        converted = self.build.column(pl.coalesce(Value(value.only(each), each).as_type(type_) for each in suitable))
        if value.type == ANY:
            lost = converted.is_null() & value.expr.is_not_null()
            self.build.fail(lost, value, f" does not suit {name}, of type {type_}")
        return Value(converted, type_)

    def _emit_each(self, node: tree.EmitEach, env: Environment, emits: Emits, earlier: pl.Expr | None) -> pl.Expr:
        def body(element: pl.Expr) -> Item:
            own, surely_written = dict(emits), set(self.surely_written)
            rows = self._block(node.body, self.bind(env, node.name, Value(element, ANY)), own, nested=True)
            self.surely_written = surely_written
            if rows is None:
                self.bodies.append(Body(self.build.steps, row := self.build.fresh(), own))
                return Item(pl.col(row))
            return Item(rows)

        with self.statement():
            lists = expansion.elements(self.build, self.lower(node.source, env), outer=node.outer)
            splice = any(isinstance(statement, tree.EmitEach) for statement in node.body)
            rows = self.build.loop(lists, body, splice=splice, expansion=self.limit)
            return rows if earlier is None else expansion.one_after_another(self.build, earlier, rows, self.limit)

    def _not_in_body(self, node: tree.Trace | tree.Filter | tree.Distinct, env: Environment) -> None:
        with self.build.apart():  # checked, but never run
            if isinstance(node, tree.Distinct):
                self._distinct_key(node, env)
            else:
                lower_plain(self, node, env)
        if not isinstance(node, tree.Trace):
            keyword = "filter" if isinstance(node, tree.Filter) else "distinct"
            message = f"`{keyword}` cannot run inside `emit each`: apply it in a later transform"
            with self.statement():
                self.build.fail(pl.lit(True), message)

    def _distinct_key(self, node: tree.Distinct, env: Environment) -> tuple[str, ...]:
        with self.statement():
            parts = [self.lower(node.by, env)] if node.by else [self.column(name) for name in self.scope.columns]
            for part in parts:
                if (unusable := unkeyable(*part.operand)) is not None:
                    self.build.fail(unusable, part, " cannot be a `distinct` key: NaN, arrays and maps are none")
            return tuple(self.build.name(group_key(*part.operand)) for part in parts or [constant(True)])


def _refuse_if_not_simple(node: tree.Node) -> None:
    match node:
        case tree.EmitEach():
            what = "`emit each`"
        case tree.Distinct():
            what = "`distinct`"
        case tree.Emit(target=tree.Dollar(namespace="pipeline" | "source")):
            what = "writing this variable"
        case _:
            return
    raise mismatch(f"{what} is not possible in a combine", "do it in a transform after the combine")
