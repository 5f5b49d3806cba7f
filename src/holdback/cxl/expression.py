"""A lone expression, such as a condition or a key."""

from collections.abc import Mapping, Sequence

import polars as pl
from msgspec import Struct

from holdback.cxl.lowering import names
from holdback.cxl.lowering.environment import Environment
from holdback.cxl.lowering.lowering import Lowering
from holdback.cxl.lowering.value import CONDITION_REMEDY, Value, require
from holdback.cxl.machine.run import Run
from holdback.cxl.machine.schedule import can_fail, schedule
from holdback.cxl.machine.steps import Step
from holdback.cxl.modules import Module
from holdback.cxl.scope import Scope, Variable
from holdback.cxl.syntax import tree
from holdback.cxl.syntax.parser import parse_expression
from holdback.cxl.syntax.source import Source
from holdback.errors import Refused
from holdback.values import BOOL, Sifted, Type, literal, type_of
from holdback.values.types import MAX_INT, MIN_INT


class Expression(Struct, frozen=True):
    type: Type
    variables: tuple[Variable, ...]
    columns: frozenset[str]
    can_fail: bool
    steps: tuple[Step, ...]
    result: str

    @classmethod
    def of(cls, lowering: Lowering, value: Value) -> Expression:
        result = lowering.build.name(value.expr)
        steps = schedule(lowering.build.steps, {result})
        return cls(value.type, tuple(lowering.variables), frozenset(lowering.columns), can_fail(steps), steps, result)

    def evaluate(self, frame: pl.DataFrame, into: str) -> Sifted:
        """The rows that pass gain the column `into`."""
        run = Run(frame).execute(self.steps)
        run.flush_log()
        return Sifted(run.survivors({into: self.result}), run.failed())


def compile_expression(
    source: str, scope: Scope, *, condition: bool = False, imports: Mapping[str, Module] | None = None
) -> Expression:
    """A condition is never null: it is true only where the expression is exactly `true`."""
    env = Environment(Source(source), imports or {})
    return compile_node(parse_expression(env.source), env, scope, condition=condition)


def compile_node(node: tree.Node, env: Environment, scope: Scope, *, condition: bool = False) -> Expression:
    lowering = Lowering(scope)
    with tree.deep_stack(), lowering.statement():
        value = Value(lowering.condition(node, env).is_true(), BOOL) if condition else lowering.lower(node, env)
    return Expression.of(lowering, value)


def compile_call(
    function: str, field: str, arguments: Sequence[object], scope: Scope, imports: Mapping[str, Module]
) -> Expression | None:
    """The condition `module.function(field, *arguments)`. None if `function` names no imported function."""
    alias, _, name = function.strip().partition(".")
    module = imports.get(alias)
    if not module or not isinstance(definition := module.members.get(name), tree.Function):
        return None
    lowering = Lowering(scope)
    with tree.deep_stack(), lowering.build.at(Source(function), 0), lowering.statement():
        result = names.call_function(lowering, module, definition, [lowering.column(field), *map(_constant, arguments)])
        require(result, BOOL, f"the result of `{name}`", CONDITION_REMEDY)
    return Expression.of(lowering, Value(result.is_true(), BOOL))


def _constant(argument: object) -> Value:
    if isinstance(argument, int) and not MIN_INT <= argument <= MAX_INT:
        raise Refused("an argument is too large for an int", remedy="write it as a float, or in quotes")
    return Value(literal(argument, type_of(argument)), type_of(argument))
