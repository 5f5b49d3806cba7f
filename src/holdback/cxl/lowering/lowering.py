"""The walk over an expression."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import polars as pl

from holdback.cxl.builtins import calls
from holdback.cxl.lowering import arithmetic, comparison, containers, control, names
from holdback.cxl.lowering.builder import Builder, too_large
from holdback.cxl.lowering.environment import Binding, Environment
from holdback.cxl.lowering.value import CONDITION_REMEDY, CONVERSION_REMEDY, Value, constant, require
from holdback.cxl.machine.run import READ_SEPARATOR
from holdback.cxl.machine.steps import Begin
from holdback.cxl.scope import Scope, Variable
from holdback.cxl.syntax import tree
from holdback.cxl.syntax.expressions import COMPARISONS
from holdback.cxl.syntax.parser import WRITABLE
from holdback.cxl.syntax.source import WRONG_TYPE, mismatch, quoted
from holdback.cxl.syntax.tree import Node
from holdback.errors import Refused
from holdback.values import ANY, BOOL, NULL, NUMBERS, STRING, Kind

MAX_NODES = 70_000  # with functions written out; no program within the size limit has more of its own
MAX_CHAIN = 5_000

_OPERANDS = {"and": (Kind.BOOL,), "or": (Kind.BOOL,), "+": (*NUMBERS, Kind.STRING)}  # the others take numbers


class Lowering:
    """Lowers expressions over one frame of rows. Subclasses give meaning to aggregate and window calls."""

    def __init__(self, scope: Scope, *, lenient: bool = False) -> None:
        self.scope = scope
        self.build = Builder(lenient=lenient)
        self.variables: dict[Variable, None] = {}
        self.columns: set[str] = set()
        self.emitted_names: set[str] = set()
        self.read: set[str] = set()  # the columns behind the current statement, hidden ones too
        self._nodes = 0
        self._depth = 0

    def lower(self, node: Node, env: Environment) -> Value:
        """The value is a column or a literal, so it may be used any number of times."""
        self._nodes += 1
        self._depth += 1
        with self.placed(node, env):
            if self._nodes > MAX_NODES or self._depth > MAX_CHAIN:
                raise too_large()
            value = self.build.stored(self._lower(node, env))
        self._depth -= 1
        return value

    def placed(self, node: Node, env: Environment) -> AbstractContextManager[None]:
        return self.build.at(env.source, node.at)

    def test(self, node: Node, env: Environment) -> Value:
        """A condition in a place where the language takes a value of any type."""
        value = self.lower(node, env)
        if value.type not in (BOOL, ANY, NULL):
            env.source.warn(node.at, f"this is {value.type}, which is neither true nor false", CONDITION_REMEDY)
        return value

    def condition(self, node: Node, env: Environment, code: str = WRONG_TYPE) -> Value:
        value = self.lower(node, env)
        with self.placed(node, env):
            require(value, BOOL, "a condition", CONDITION_REMEDY, code)
        return value

    @contextmanager
    def statement(self, field: str | None = None) -> Iterator[None]:
        """Labels the failures of the steps made inside."""
        steps, start, outer = self.build.steps, len(self.build.steps), self.read
        self.read = set()
        yield
        read = READ_SEPARATOR.join(name for name in self.scope.columns if name in self.read)
        steps.insert(start, Begin(field, read))
        self.read = outer

    def let(self, node: tree.Let, env: Environment) -> Environment:
        with self.statement():
            value = self.computed(self.lower(node.value, env))
            return env.including(Binding(node.name, value, self, (node.value, env), frozenset(self.read)))

    def bind(self, env: Environment, name: str, value: Value) -> Environment:
        value = self.computed(value)
        return env.including(Binding(name, value, self, reads=frozenset({*self.read, self.build.name(value.expr)})))

    def computed(self, value: Value) -> Value:
        """The same value, but no longer a literal: a name does not have a literal's privileges."""
        return Value(self.build.column(value.expr), value.type, unboxed=value.unboxed)

    def bound(self, binding: Binding) -> Value:
        self.read |= binding.reads
        if binding.owner is self:
            return binding.value
        if binding.definition is None:
            message = f"the loop name {quoted(binding.name)} cannot be used inside this call"
            raise mismatch(message, "an aggregate or window call is evaluated outside the loop: move it out")
        return self.once(*binding.definition)

    def once(self, node: Node, env: Environment) -> Value:
        """A definition that is evaluated where it is used, unless every row that gets here has already done so."""
        if id(node) not in self.build.known:
            value = self.computed(self.lower(node, env))
            self.build.known[id(node)] = value
        return self.build.known[id(node)]

    def column(self, name: str) -> Value:
        self.columns.add(name)
        self.read.add(name)
        return Value(pl.col(name), self.scope.columns[name])

    def variable(self, namespace: str, name: str) -> Value:
        return self.read_variable(self.scope.variable(namespace, name, False))

    def read_variable(self, variable: Variable) -> Value:
        self.variables[variable] = None
        if variable.namespace in WRITABLE:  # the others are the same for every row
            self.read.add(variable.column)
        # A copy, since a later statement may write the variable.
        return Value(pl.col(self.build.assign(pl.col(variable.column))), variable.type)

    def aggregate(self, node: tree.AggregateFunction, env: Environment) -> Value:
        remedy = "use it in an `emit` of an aggregate node, and not inside another aggregate"
        raise mismatch(f"the aggregate function `{node.function}` cannot be used here", remedy)

    def window(self, node: tree.WindowFunction, env: Environment) -> Value:
        message = f"{quoted('$window.' + node.function)} needs a transform with an `analytic_window`"
        raise Refused(message, code="E003", remedy="add `analytic_window: {group_by: […]}`, and call it from `cxl`")

    def operand(self, operation: tree.Binary, node: Node, env: Environment) -> Value:
        """A column that cannot suit its operator is a mistake. Any other value that does not just gives null."""
        value, symbol = self.lower(node, env), operation.operator
        if value.kind in (*_OPERANDS.get(symbol, NUMBERS), Kind.ANY, Kind.NULL) or not isinstance(node, tree.Name):
            return value
        if len(node.parts) == 1 and env.find(node.parts[0]):
            return value
        message = f"`{symbol}` cannot take {quoted('.'.join(node.parts))}, which is {value.type}"
        remedy = CONDITION_REMEDY if symbol in ("and", "or") else CONVERSION_REMEDY
        raise env.source.refusal(node.at, WRONG_TYPE, message, remedy)

    def _lower(self, node: Node, env: Environment) -> Value:
        build = self.build
        match node:
            case tree.Literal():
                return constant(node.value)
            case tree.Name():
                return names.resolve(self, node.parts, env)
            case tree.Dollar():
                return names.variable(self, node.namespace, node.name, env)
            case tree.AggregateFunction() if not env.module:
                return self.aggregate(node, env)
            case tree.WindowFunction() if not env.module:
                return self.window(node, env)
            case tree.AggregateFunction() | tree.WindowFunction():
                raise mismatch(f"a module cannot call {quoted(node.function)}", "pass its result in as an argument")
            case tree.Unary(operator="not"):
                return Value(~self.test(node.operand, env).only(BOOL), BOOL)
            case tree.Unary():
                return arithmetic.negate(build, self.lower(node.operand, env))
            case tree.Binary(operator="and" | "or"):
                return control.logic(self, node, env)
            case tree.Binary(operator="??"):
                return control.default(self, node, env)
            case tree.Binary() if node.operator in COMPARISONS:
                return comparison.compare(build, node.operator, self.lower(node.left, env), self.lower(node.right, env))
            case tree.Binary():
                left, right = self.operand(node, node.left, env), self.operand(node, node.right, env)
                return arithmetic.calculate(build, node.operator, left, right)
            case tree.If():
                return control.conditional(self, node, env)
            case tree.Match():
                return control.first_match(self, node, env)
            case tree.Comprehension():
                return control.comprehension(self, node, env)
            case tree.Array():
                return containers.array(build, [self.lower(item, env) for item in node.items])
            case tree.Map():
                return self._map(node, env)
            case tree.Index():
                receiver = self.lower(node.receiver, env)
                with build.only_if(receiver.expr.is_not_null()):
                    position = self.lower(node.index, env)
                return containers.index(build, receiver, position)
            case tree.Member(receiver=tree.Dollar(namespace="source", name=name)) if name in self.scope.source_inputs:
                return names.variable(self, "source", f"{name}.{node.name}", env)
            case tree.Member():
                return calls.member(build, self.lower(node.receiver, env), node.name)
            case tree.Call():
                return self._call(node, env)
        raise mismatch("a closure cannot stand here", "only a method of arrays, such as `map` or `filter`, takes one")

    def _call(self, node: tree.Call, env: Environment) -> Value:
        if called := names.function_called(self.scope, node, env):
            return names.call_function(self, *called, [self.lower(argument, env) for argument in node.arguments])
        receiver = self.lower(node.receiver, env)
        return calls.call(self.build, receiver, node.method, [self._argument(each, env) for each in node.arguments])

    def _argument(self, node: Node, env: Environment) -> Value | calls.Closure:
        if isinstance(node, tree.Closure):
            return lambda element: self.lower(node.body, self.bind(env, "it", Value(element, ANY)))
        return self.lower(node, env)

    def _map(self, node: tree.Map, env: Environment) -> Value:
        entries: list[tuple[Value, Value]] = []
        settled = all(isinstance(entry.key, str) for entry in node.entries)  # then the parser has checked them
        keys = None
        for entry in node.entries:
            if isinstance(entry.key, str):
                key = constant(entry.key)
            else:
                key = self.computed(self.lower(entry.key, env))
                require(key, STRING, "a map key", "convert it with `.to_string()`")
            if not settled:
                keys = containers.check_key(self.build, key, keys)
            entries.append((key, self.lower(entry.value, env)))
        return containers.map_of(self.build, entries)
