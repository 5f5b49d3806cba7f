"""The constructs that evaluate only some of their parts."""

from contextlib import ExitStack
from typing import TYPE_CHECKING

import polars as pl

from holdback.cxl.lowering import comparison, names
from holdback.cxl.lowering.builder import Item
from holdback.cxl.lowering.environment import Environment
from holdback.cxl.lowering.limits import within_limits
from holdback.cxl.lowering.unifying import choose
from holdback.cxl.lowering.value import Value
from holdback.cxl.syntax import tree
from holdback.cxl.syntax.source import mismatch, quoted, unknown_name
from holdback.values import ANY, ARRAY, BOOL

if TYPE_CHECKING:
    from holdback.cxl.lowering.lowering import Lowering


def logic(lowering: Lowering, node: tree.Binary, env: Environment) -> Value:
    """Three-valued `and` and `or`, as in Polars. A value that is not a Bool decides nothing."""
    deciding = node.operator == "or"

    def side(operand: tree.Node) -> pl.Expr:
        value = lowering.operand(node, operand, env)
        if value.type == BOOL:
            return value.expr
        return pl.when(value.expr.is_not_null()).then(value.only(BOOL).fill_null(not deciding))

    left = lowering.build.column(side(node.left))
    with lowering.build.only_if(left.ne_missing(deciding)):
        right = side(node.right)
    return Value(left | right if deciding else left & right, BOOL)


def default(lowering: Lowering, node: tree.Binary, env: Environment) -> Value:
    left = lowering.lower(node.left, env)
    with lowering.build.only_if(left.expr.is_null()):
        right = lowering.lower(node.right, env)
    return choose([left.expr.is_not_null()], [left, right])


def conditional(lowering: Lowering, node: tree.If, env: Environment) -> Value:
    build = lowering.build
    taken = build.column(lowering.test(node.condition, env).is_true())
    with build.only_if(taken):
        then = lowering.lower(node.then, env)
    with build.only_if(~taken):
        otherwise = lowering.lower(node.otherwise, env)
    return choose([taken], [then, otherwise])


def first_match(lowering: Lowering, node: tree.Match, env: Environment) -> Value:
    build = lowering.build
    if all(arm.pattern for arm in node.arms):
        raise mismatch("this `match` has no `_` arm", "end it with `_ => null`, or with another default")
    subject = node.subject and lowering.lower(node.subject, env)
    conditions, results = [], []
    with ExitStack() as unmatched:
        for arm in node.arms:
            if arm.pattern is None:
                hit = pl.lit(True)
            elif subject:
                with lowering.placed(arm, env):
                    hit = build.column(comparison.equal(build, subject, lowering.lower(arm.pattern, env)))
            else:
                hit = build.column(lowering.test(arm.pattern, env).is_true())
            with build.only_if(hit):
                results.append(lowering.lower(arm.result, env))
            conditions.append(hit)
            unmatched.enter_context(build.only_if(~hit))
    return choose(conditions[:-1], results, store=build.column)


def comprehension(lowering: Lowering, node: tree.Comprehension, env: Environment) -> Value:
    build = lowering.build
    source = lowering.lower(node.source, env)
    if source.type not in (ARRAY, ANY):
        raise mismatch(f"`for` needs an array, but this is {source.type}", 'make one, as with `text.split(",")`')
    if env.find(node.name) or names.column_named(lowering.scope, [node.name], env):
        message = f"the loop name {quoted(node.name)} is already a column or another name"
        raise unknown_name(message, "choose a new name")
    lists = build.column(source.only(ARRAY))
    build.fail(lists.is_null(), "`for` needs an array, but got ", source)

    def body(element: pl.Expr) -> Item:
        inner = lowering.bind(env, node.name, Value(element, ANY))
        if node.condition is None:
            return Item(lowering.lower(node.item, inner).boxed())
        condition = lowering.condition(node.condition, inner)
        keep = build.column(condition.only(BOOL))
        build.fail(keep.is_null(), "the `if` of a comprehension must be true or false, but it is ", condition)
        with build.only_if(keep):
            return Item(lowering.lower(node.item, inner).boxed(), keep)

    return within_limits(build, Value(build.loop(lists, body), ARRAY))
