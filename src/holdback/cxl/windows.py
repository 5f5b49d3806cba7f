"""`$window` calls. The engine computes them beforehand; a program only reads their columns."""

import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from holdback.cxl.builtins.calls import narrowed
from holdback.cxl.expression import Expression
from holdback.cxl.lowering.aggregates import checked_aggregator
from holdback.cxl.lowering.environment import Binding, Environment
from holdback.cxl.lowering.lowering import Lowering
from holdback.cxl.lowering.value import Value, constant, mismatch, null
from holdback.cxl.syntax import tree
from holdback.cxl.syntax.source import quoted
from holdback.errors import did_you_mean
from holdback.values import ANY, ARRAY, BOOL, FLOAT, INT, NUMBERS, Columns, Kind, Type, hidden

_COUNTS = ("count", "row_number", "rank", "dense_rank")
_OF_COLUMN = ("sum", "avg", "min", "max", "cumulative_sum", "first_value", "last_value", "collect", "distinct")
_TESTS = {"any": "any", "exists": "any", "every": "every", "not_exists": "every"}
_ARGUMENT_COUNTS: dict[str, tuple[int, ...]] = {
    **dict.fromkeys([*_COUNTS, "first", "last"], (0,)),
    **dict.fromkeys([*_OF_COLUMN, *_TESTS], (1,)),
    **dict.fromkeys(["lag", "lead"], (0, 1)),
}


class WindowCall(Struct, frozen=True):
    function: str
    column: str | None
    argument: Expression | None  # any, every: the test of an examined row, keeping null; lag, lead: how far
    type: Type
    result: str  # the hidden column for the value
    fault: str  # the hidden column for why a row that evaluates the call fails; null if it does not


class Windows:
    """Collects the calls of one program."""

    def __init__(self, lowering: Lowering, columns: Columns) -> None:
        self.lowering = lowering
        self.columns = columns  # of the partitioned rows
        self.calls: list[WindowCall] = []

    def lower(self, node: tree.WindowFunction, env: Environment) -> Value:
        function, arguments = node.function, node.arguments
        if function not in _ARGUMENT_COUNTS:
            raise mismatch(f"unknown window function {quoted(function)}", did_you_mean(function, _ARGUMENT_COUNTS))
        if len(arguments) not in _ARGUMENT_COUNTS[function]:
            remedy = f"give it {_ARGUMENT_COUNTS[function][-1]}"
            raise mismatch(f"`$window.{function}` cannot take {len(arguments)} argument(s)", remedy)
        if function in _COUNTS:
            return self._call(function, INT)
        if function in _TESTS:
            return self._call(_TESTS[function], BOOL, argument=self._test(node, env))
        if function in _OF_COLUMN:
            column = self._bare_column(node, env)
            result = self._call(function, _result_type(function, self.columns[column]), column)
            return _ints_as_floats(result) if function.endswith("sum") and result.type == ANY else result
        distance = self._distance(node, env) if function in ("lag", "lead") else None
        if node.column is None:
            self._call("count", INT)  # a row that is in no partition still fails
            return null()
        column = self._column(node.column)
        return self._call(function if distance else f"{function}_value", self.columns[column], column, distance)

    def _call(self, function: str, type_: Type, column: str | None = None, argument: Expression | None = None) -> Value:
        same = (call for call in self.calls if (call.function, call.column) == (function, column))
        call = None if argument else next(same, None)
        if call is None:
            name = hidden(f"window{len(self.calls)}")
            call = WindowCall(function, column, argument, type_, name, f"{name}.fault")
            self.calls.append(call)
        self.lowering.build.fail(pl.col(call.fault).is_not_null(), pl.col(call.fault))
        return Value(pl.col(call.result), type_)

    def _column(self, name: str) -> str:
        if name not in self.columns:
            raise mismatch(f"the window's rows have no column {quoted(name)}", did_you_mean(name, self.columns))
        self.lowering.read.add(name)
        return name

    def _bare_column(self, node: tree.WindowFunction, env: Environment) -> str:
        (argument,) = node.arguments
        if not isinstance(argument, tree.Name) or env.find(".".join(argument.parts)):
            remedy = "emit the value as a column in an earlier transform, and name that column here"
            raise mismatch(f"`$window.{node.function}` takes only the bare name of an input column", remedy)
        return self._column(".".join(argument.parts))

    def _test(self, node: tree.WindowFunction, env: Environment) -> Expression:
        examined = _Examined(replace(self.lowering.scope, columns=self.columns))
        with examined.statement():
            passes = examined.condition(node.arguments[0], env).only(BOOL)
        self.lowering.read |= examined.columns
        return self._argument(examined, Value(~passes if node.function == "not_exists" else passes, BOOL))

    def _distance(self, node: tree.WindowFunction, env: Environment) -> Expression:
        current = _Argument(self.lowering.scope)
        with current.statement():
            count = current.lower(node.arguments[0], env) if node.arguments else constant(1)
            if count.kind not in (*NUMBERS, Kind.ANY, Kind.NULL):
                raise mismatch(f"`$window.{node.function}` needs a number, not {count.type}", "use `.to_int()`")
            count = narrowed(current.build, count, "int")
        self.lowering.columns |= current.columns
        self.lowering.read |= current.columns
        return self._argument(current, Value(count.expr.fill_null(1).clip(0), INT))

    def _argument(self, lowering: Lowering, value: Value) -> Expression:
        self.lowering.variables |= lowering.variables
        return Expression.of(lowering, value)


class _Argument(Lowering):
    def window(self, node: tree.WindowFunction, env: Environment) -> Value:
        raise mismatch(
            "`$window` cannot be used inside a `$window` call", "emit the inner call in an earlier transform"
        )


class _Examined(_Argument):
    def bound(self, binding: Binding) -> Value:
        # Written out again over the examined row, it would quietly mean something else.
        if binding.owner is not self and binding.reads:
            message = (
                f"{quoted(binding.name)} belongs to the current row, but a window's test sees only the examined one"
            )
            raise mismatch(message, "name the columns directly, or compare with `$window.min(…)` or `$window.max(…)`")
        return super().bound(binding)


def _ints_as_floats(total: Value) -> Value:
    return Value(pl.coalesce(Value(total.only(INT).cast(pl.Float64), FLOAT).boxed(), total.expr), ANY)


def _result_type(function: str, column: Type) -> Type:
    if function in ("collect", "distinct"):
        return ARRAY
    if function.endswith("_value"):
        return column
    function = function.removeprefix("cumulative_")
    return checked_aggregator(function, [FLOAT if (function, column) == ("sum", INT) else column], function).type
