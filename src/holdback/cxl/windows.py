"""`$window` calls. The engine computes them beforehand; a program only reads their columns."""

import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from holdback.cxl.builtins.calls import narrowed
from holdback.cxl.expression import Expression
from holdback.cxl.lowering.aggregates import check_count, checked_aggregator
from holdback.cxl.lowering.builder import Item
from holdback.cxl.lowering.environment import Binding, Environment
from holdback.cxl.lowering.lowering import Lowering
from holdback.cxl.lowering.value import Value, constant, null
from holdback.cxl.machine.run import TEMPORARY
from holdback.cxl.scope import Variable
from holdback.cxl.syntax import tree
from holdback.cxl.syntax.source import mismatch, quoted
from holdback.errors import did_you_mean
from holdback.values import ANY, ARRAY, BOOL, FLOAT, INT, NUMBERS, Columns, Kind, Type, unbox

MAX_COMPARED = 10_000  # the rows of a partition in which each is tested against every other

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
    argument: Expression | None  # of each row. any, every: its test; lag, lead: how far; collect: what, if no column
    type: Type
    result: str  # the column for the value, which goes no further than the program
    fault: str  # the column for why a row that evaluates the call fails; null if it does not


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
        check_count(f"$window.{function}", len(arguments), _ARGUMENT_COUNTS[function])
        if function in _COUNTS:
            return self._call(function, INT)
        names = (each.parts[0] for each in tree.walk(*arguments) if isinstance(each, tree.Name))
        behind_names = {column for name in names if (binding := env.find(name)) for column in binding.reads}
        if function in _TESTS:
            return (self._test_for_each_row if behind_names else self._test_once)(node, env)
        if function in _OF_COLUMN:
            column = self._bare_column(node, env)
            result = self._call(function, _result_type(function, self.columns[column]), column)
            return _ints_as_floats(result) if function.endswith("sum") and result.type == ANY else result
        if any(column.startswith(TEMPORARY) for column in behind_names):
            return self._neighbour_in_loop(node, env)
        distance = self._distance(node, env) if function in ("lag", "lead") else None
        if node.column is None:
            self._call("count", INT)  # a row that is in no partition still fails
            return null()
        column = self._column(node.column)
        return self._call(function if distance else f"{function}_value", self.columns[column], column, distance)

    def _call(self, function: str, type_: Type, column: str | None = None, argument: Expression | None = None) -> Value:
        same = (call for call in self.calls if (call.function, call.column, call.argument) == (function, column, None))
        call = None if argument else next(same, None)
        if call is None:
            name = f"{TEMPORARY}window{len(self.calls)}"
            call = WindowCall(function, column, argument, type_, name, f"{name}.fault")
            self.calls.append(call)
        self.lowering.read.add(call.result)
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

    def _test_once(self, node: tree.WindowFunction, env: Environment) -> Value:
        examined = self._examined()
        with examined.statement():
            passes = _passes(examined, node, env)
        return self._call(_TESTS[node.function], BOOL, argument=self._argument(examined, Value(passes, BOOL)))

    def _test_for_each_row(self, node: tree.WindowFunction, env: Environment) -> Value:
        """Each row gets what the test reads of every row in its partition, and loops over that."""
        build, examined, is_any = self.lowering.build, self._examined(), _TESTS[node.function] == "any"
        test = _Pairing(self.lowering, examined)

        def body(element: pl.Expr) -> Item:
            test.row = build.column(unbox(element, ARRAY))
            passes = build.column(_passes(test, node, env))
            return Item(passes, last=passes == is_any)

        verdicts = build.loop(self._all_rows("a window's test can use the current row"), body)
        # Only now is it known what to collect.
        collected = Value(pl.list([value.boxed() for value in test.values or [null()]]), ARRAY)
        self.calls[-1] = replace(self.calls[-1], argument=self._argument(examined, collected))
        return Value((verdicts.list.any if is_any else verdicts.list.all)(ignore_nulls=False), BOOL)

    def _neighbour_in_loop(self, node: tree.WindowFunction, env: Environment) -> Value:
        """How far is not known beforehand, so each row gets the column of its whole partition, and picks from that."""
        steps = _steps(self.lowering, node, env).clip(upper_bound=MAX_COMPARED)
        at = self._call("row_number", INT).expr - 1 + (steps if node.function == "lead" else -steps)
        if node.column is None:
            return null()
        examined = self._examined()
        value = examined.column(self._column(node.column))
        wrapped = self._argument(examined, Value(pl.list([value.boxed()]), ARRAY))  # as `collect` leaves out nulls
        rows = self._all_rows(f"`$window.{node.function}` can use a loop name", wrapped)
        row = self.lowering.build.column(rows.list.get(pl.when(at >= 0).then(at), null_on_oob=True))
        return Value(unbox(self.lowering.build.column(unbox(row, ARRAY).list.first()), value.type), value.type)

    def _all_rows(self, purpose: str, argument: Expression | None = None) -> pl.Expr:
        rows = self._call("collect", ARRAY, argument=argument).expr
        message = f"{purpose} only in a partition of up to {MAX_COMPARED} rows"
        self.lowering.build.fail(rows.list.len() > MAX_COMPARED, message)
        return rows

    def _examined(self) -> Lowering:
        return _Argument(replace(self.lowering.scope, columns=self.columns))

    def _distance(self, node: tree.WindowFunction, env: Environment) -> Expression:
        current = _Argument(self.lowering.scope)
        with current.statement():
            steps = _steps(current, node, env)
        self.lowering.columns |= current.columns
        return self._argument(current, Value(steps, INT))

    def _argument(self, lowering: Lowering, value: Value) -> Expression:
        self.lowering.variables |= lowering.variables
        self.lowering.read |= lowering.columns
        return Expression.of(lowering, value)


class _Argument(Lowering):
    def window(self, node: tree.WindowFunction, env: Environment) -> Value:
        remedy = "emit the inner call in an earlier transform"
        raise mismatch("`$window` cannot be used inside a `$window` call", remedy)


class _Pairing(_Argument):
    """Names that are bound belong to the current row, and columns and variables to the examined one."""

    row: pl.Expr  # the `values` of the examined row

    def __init__(self, current: Lowering, examined: Lowering) -> None:
        super().__init__(examined.scope)
        self.build, self.current, self.examined = current.build, current, examined
        self.values: list[Value] = []

    def bound(self, binding: Binding) -> Value:
        return binding.value if binding.owner is self else self.current.bound(binding)

    def column(self, name: str) -> Value:
        return self._from_row(self.examined.column(name))

    def read_variable(self, variable: Variable) -> Value:
        return self._from_row(self.examined.read_variable(variable))

    def _from_row(self, value: Value) -> Value:
        self.values.append(value)
        return Value(unbox(self.row.list.get(len(self.values) - 1, null_on_oob=True), value.type), value.type)


def _steps(lowering: Lowering, node: tree.WindowFunction, env: Environment) -> pl.Expr:
    count = lowering.lower(node.arguments[0], env) if node.arguments else constant(1)
    if count.kind not in (*NUMBERS, Kind.ANY, Kind.NULL):
        raise mismatch(f"`$window.{node.function}` needs a number, not {count.type}", "use `.to_int()`")
    return narrowed(lowering.build, count, NUMBERS, INT).expr.fill_null(1).clip(0)


def _passes(lowering: Lowering, node: tree.WindowFunction, env: Environment) -> pl.Expr:
    passes = lowering.condition(node.arguments[0], env).only(BOOL)
    return ~passes if node.function == "not_exists" else passes


def _ints_as_floats(total: Value) -> Value:
    return Value(pl.coalesce(Value(total.only(INT).cast(pl.Float64), FLOAT).boxed(), total.expr), ANY)


def _result_type(function: str, column: Type) -> Type:
    if function in ("collect", "distinct"):
        return ARRAY
    if function.endswith("_value"):
        return column
    function = function.removeprefix("cumulative_")
    return checked_aggregator(function, [FLOAT if (function, column) == ("sum", INT) else column], function).type
