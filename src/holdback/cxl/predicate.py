"""A Combine's `where`, taken apart into what a join can use."""

from collections.abc import Iterator

from msgspec import Struct

from holdback.cxl.expression import Expression, compile_node
from holdback.cxl.lowering.environment import Environment
from holdback.cxl.lowering.lowering import Lowering
from holdback.cxl.lowering.value import Value
from holdback.cxl.scope import Scope
from holdback.cxl.syntax import tree
from holdback.cxl.syntax.parser import parse_expression
from holdback.cxl.syntax.source import Source
from holdback.values import BOOL

NOT_A_CONDITION = "E303"

_JOINABLE = ("==", "<", "<=", ">", ">=")


class Conjunct(Struct, frozen=True):
    """An equality or a range between two inputs, or with no operator a residual."""

    condition: Expression
    qualifiers: frozenset[str]
    operator: str | None = None
    left: Expression | None = None
    right: Expression | None = None
    left_qualifier: str = ""


def split_predicate(source: str, scope: Scope) -> list[Conjunct]:
    env = Environment(Source(source), {})
    whole = parse_expression(env.source)
    with tree.deep_stack():
        Lowering(scope).condition(whole, env, NOT_A_CONDITION)
        match whole:
            case tree.Binary(operator="??", right=tree.Literal(value=False)):  # a null does not match anyway
                whole = whole.left
        return [_conjunct(node, env, scope) for node in _parts(whole)]


def _parts(node: tree.Node) -> Iterator[tree.Node]:
    match node:
        case tree.Binary(operator="and"):
            yield from _parts(node.left)
            yield from _parts(node.right)
        case _:
            yield node


def _conjunct(node: tree.Node, env: Environment, scope: Scope) -> Conjunct:
    lowering = Lowering(scope)
    with lowering.statement():
        holds = lowering.lower(node, env).is_true()
    condition = Expression.of(lowering, Value(holds, BOOL))
    if isinstance(node, tree.Binary) and node.operator in _JOINABLE:
        left, right = compile_node(node.left, env, scope), compile_node(node.right, env, scope)
        sides = [*_inputs(left)], [*_inputs(right)]
        if len(sides[0]) == len(sides[1]) == 1 and sides[0] != sides[1]:
            return Conjunct(condition, _inputs(condition), node.operator, left, right, sides[0][0])
    return Conjunct(condition, _inputs(condition))


def _inputs(expression: Expression) -> frozenset[str]:
    return frozenset(column.partition(".")[0] for column in expression.columns)
