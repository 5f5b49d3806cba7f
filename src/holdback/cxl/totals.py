"""The program of an Aggregate, and the rules of a Cull: one part works on rows, the other on their groups."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager

import polars as pl
from msgspec import Struct

from holdback.cxl.lowering.aggregates import checked_aggregator
from holdback.cxl.lowering.environment import Environment
from holdback.cxl.lowering.lowering import Lowering
from holdback.cxl.lowering.statements import lower_plain, parse_program
from holdback.cxl.lowering.unifying import beside_decimals
from holdback.cxl.lowering.value import Value
from holdback.cxl.machine.run import TEMPORARY, Run
from holdback.cxl.machine.schedule import can_fail, schedule
from holdback.cxl.machine.steps import Step
from holdback.cxl.scope import Scope, Variable
from holdback.cxl.stage import Outcome
from holdback.cxl.syntax import tree
from holdback.cxl.syntax.parser import parse_expression
from holdback.cxl.syntax.source import Source, mismatch, quoted
from holdback.values import BOOL, Aggregator, Columns, Sifted, hidden

NOT_IN_AGGREGATE = "E210"


class _Call(Struct, frozen=True):
    function: str
    aggregator: Aggregator
    arguments: tuple[str, ...]  # columns of the rows
    result: str  # columns of the groups
    overflowed: str


class Totals(Struct, frozen=True):
    emitted: Columns
    variables: tuple[Variable, ...]
    columns: frozenset[str]
    can_fail: bool  # whether a row can; a group always may
    calls: tuple[_Call, ...]
    row_steps: tuple[Step, ...]
    group_steps: tuple[Step, ...]
    outputs: Mapping[str, str]

    @property
    def functions(self) -> frozenset[str]:
        return frozenset(call.function for call in self.calls)

    def state_columns(self, names: Iterable[str]) -> list[str]:
        prefixes = tuple(call.aggregator.prefix for call in self.calls)
        return [name for name in names if name.startswith(prefixes)]

    def contribute(self, frame: pl.DataFrame, arrival: pl.Expr) -> Outcome:
        """The rows that the filters keep, each with the states of a group that holds it alone."""
        run = Run(frame).execute(self.row_steps)
        run.flush_log()
        arguments = {name: name for call in self.calls for name in call.arguments}
        rows = run.survivors(arguments)
        states = [
            state
            for call in self.calls
            for state in call.aggregator.start(rows, [pl.col(name) for name in call.arguments], arrival)
        ]
        return Outcome.of(run, rows.with_columns(states).drop(name for name in arguments if name.startswith(TEMPORARY)))

    def merge(self, columns: Sequence[str]) -> list[pl.Expr]:
        """For `group_by().agg()` on a frame of states with these columns."""
        return [state for call in self.calls for state in call.aggregator.merge(columns)]

    def finish(self, states: pl.DataFrame) -> Sifted:
        """The emitted columns of each group, from its keys and merged states."""
        results: dict[str, pl.Expr] = {}
        for call in self.calls:
            value, overflowed = call.aggregator.finish(states)
            results |= {call.result: value, call.overflowed: pl.lit(False) if overflowed is None else overflowed}
        run = Run(states.with_columns(**results)).execute(self.group_steps)
        run.flush_log()
        spent = [*self.state_columns(states.columns), *results]
        return Sifted(run.survivors(self.outputs, spent), run.failed(spent))


def compile_totals(source: str, scope: Scope, keys: Sequence[str]) -> Totals:
    statements, env = parse_program(Source(source), scope)
    groups = _Groups(scope, keys)
    checker = Lowering(scope)  # a `let` runs only where it is used, but is checked even if that is nowhere
    emits = []
    with tree.deep_stack():
        for node in statements:
            _refuse_misplaced(node, env)
            if isinstance(node, tree.Let):
                env = checker.let(node, env)
            elif isinstance(node, tree.Emit):
                emits.append((node, env))  # after all the filters, wherever those stand
            else:
                lower_plain(groups.rows, node, env)
        for node, env in emits:
            with groups.emitting(name := str(node.target)):
                groups.emitted[name] = groups.lower(node.value, env).known
        return groups.totals()


def compile_rules(sources: Sequence[str], scope: Scope, keys: Sequence[str]) -> Totals:
    """Emits rule number `i` as the hidden Bool `rule{i}`, which is never null."""
    groups = _Groups(scope, keys)
    with tree.deep_stack():
        for number, source in enumerate(map(Source, sources)):
            with groups.emitting(None):
                holds = groups.condition(parse_expression(source), Environment(source, {})).is_true()
            groups.emitted[hidden(f"rule{number}")] = Value(holds, BOOL)
        return groups.totals()


def _refuse_misplaced(statement: tree.Node, env: Environment) -> None:
    match statement:
        case tree.Distinct() | tree.EmitEach() | tree.Emit(target=tree.Dollar()):
            message = "an aggregate cannot use `distinct` or `emit each`, or write a variable"
            remedy = "do that in a transform before or after it"
            raise env.source.refusal(statement.at, NOT_IN_AGGREGATE, message, remedy)
        case tree.Let():
            for node in tree.walk(statement.value):
                if isinstance(node, tree.AggregateFunction):
                    message = f"`{node.function}` cannot be used in a `let`, which names a value of each row"
                    raise env.source.refusal(node.at, NOT_IN_AGGREGATE, message, "write the call in the `emit` itself")


class _Groups(Lowering):
    """Lowers what stands around the aggregate calls, and hands their arguments to the lowering of rows."""

    def __init__(self, scope: Scope, keys: Sequence[str]) -> None:
        super().__init__(scope, lenient=True)
        self.keys = keys
        self.rows = Lowering(scope)
        self.calls: list[_Call] = []
        self.emitted: dict[str, Value] = {}
        self.field: str | None = None

    def emitting(self, field: str | None) -> AbstractContextManager[None]:
        self.field = field
        self.emitted_names.update(self.emitted)
        return self.statement(field)

    def totals(self) -> Totals:
        outputs = {name: self.build.name(value.expr) for name, value in self.emitted.items()}
        row_steps = schedule(self.rows.build.steps, {name for call in self.calls for name in call.arguments})
        return Totals(
            emitted={name: value.type for name, value in self.emitted.items()},
            variables=tuple(self.rows.variables | self.variables),
            columns=frozenset(self.rows.columns | self.columns),
            can_fail=can_fail(row_steps),
            calls=tuple(self.calls),
            row_steps=row_steps,
            group_steps=schedule(self.build.steps, set(outputs.values())),
            outputs=outputs,
        )

    def aggregate(self, node: tree.AggregateFunction, env: Environment) -> Value:
        with self.rows.statement(self.field):
            arguments = [self.rows.lower(argument, env).known for argument in node.arguments]
        if node.function == "weighted_avg":
            arguments = list(beside_decimals(arguments))
        name = f"total{len(self.calls)}"
        aggregator = checked_aggregator(node.function, [argument.type for argument in arguments], name)
        columns = tuple(self.rows.build.name(argument.expr) for argument in arguments)
        self.calls.append(call := _Call(node.function, aggregator, columns, hidden(name), hidden(f"{name}.overflowed")))
        self.build.fail(pl.col(call.overflowed), f"the `{node.function}` of this group is too large for its type")
        return Value(pl.col(call.result), aggregator.type)

    def column(self, name: str) -> Value:
        if name not in self.keys:
            message = f"{quoted(name)} is not a key of the group, so it has no single value"
            raise mismatch(message, f"put it inside an aggregate call, such as `any({name})`, or group by it")
        return super().column(name)

    def variable(self, namespace: str, name: str) -> Value:
        if namespace in ("source", "record"):
            message = f"{quoted(f'${namespace}.{name}')} belongs to a row, so a group has no single value of it"
            raise mismatch(message, f"put it inside an aggregate call, such as `any(${namespace}.{name})`")
        return super().variable(namespace, name)
