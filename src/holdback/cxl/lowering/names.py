"""What names, dotted paths, `$` variables and module functions stand for."""

from collections.abc import Sequence
from decimal import Decimal
from functools import partial, reduce
from typing import TYPE_CHECKING

from holdback.cxl.builtins import calls
from holdback.cxl.lowering import containers
from holdback.cxl.lowering.builder import Builder
from holdback.cxl.lowering.environment import Environment
from holdback.cxl.lowering.unifying import choose
from holdback.cxl.lowering.value import Value, constant, in_box, null
from holdback.cxl.modules import Module
from holdback.cxl.scope import Scope
from holdback.cxl.syntax import tree
from holdback.cxl.syntax.lexer import KEYWORDS
from holdback.cxl.syntax.source import mismatch, quoted, unknown_name
from holdback.errors import Refused, did_you_mean, did_you_mean_column
from holdback.values import ANY, MAP

if TYPE_CHECKING:
    from holdback.cxl.lowering.lowering import Lowering

NAMESPACES = ("pipeline", "source", "record", "vars", "config", "doc", "window")


def resolve(lowering: Lowering, parts: Sequence[str], env: Environment) -> Value:
    first, *rest = parts
    if rest and first == "it":
        return reduce(partial(_key_or_method, lowering.build), rest, resolve(lowering, [first], env))
    if rest and (module := env.imports.get(first)) and rest[0] in module.members:
        return _keys(lowering, _module_constant(lowering, module, rest[0]), rest[1:])
    if column := column_named(lowering.scope, parts, env):
        return lowering.column(column)
    if not env.module and rest and first in lowering.scope.qualifiers:
        raise _unknown_in_input(lowering.scope, parts)
    head = _single(lowering, first, env)
    if head and (not rest or head.type in (MAP, ANY)):
        return _keys(lowering, head, rest)
    by_last_part = rest and not lowering.scope.qualifiers  # in a Combine, that would hide a mistyped qualifier
    if by_last_part and (column := column_named(lowering.scope, parts[-1:], env, hidden_by_let=False)):
        return lowering.column(column)
    raise _unknown(lowering, parts, head, env)


def column_named(scope: Scope, parts: Sequence[str], env: Environment, *, hidden_by_let: bool = True) -> str | None:
    """The column whose name is this whole text. In a Combine its qualifier may be left out."""
    name = ".".join(parts)
    if env.module or (hidden_by_let and env.find(name)):
        return None
    if name in scope.columns:
        return name
    found = [column for qualifier in scope.qualifiers if (column := f"{qualifier}.{name}") in scope.columns]
    if len(found) > 1:
        raise mismatch(f"{quoted(name)} is ambiguous: several inputs have it", "write " + " or ".join(found))
    return found[0] if found else None


def variable(lowering: Lowering, namespace: str, name: str, env: Environment) -> Value:
    if namespace not in (*NAMESPACES, "now"):
        raise unknown_name(f"there is no {quoted('$' + namespace)}", did_you_mean(namespace, NAMESPACES))
    if env.module and namespace != "now":
        raise unknown_name(f"a module cannot read {quoted(f'${namespace}.{name}')}", "pass it in as an argument")
    return null(ANY) if namespace == "doc" else lowering.variable(namespace, name)


def function_called(scope: Scope, call: tree.Call, env: Environment) -> tuple[Module, tree.Function] | None:
    """The function behind `module.function(…)` or `function.call(…)`. None if this is a method call."""
    if not isinstance(call.receiver, tree.Name) or len(call.receiver.parts) > 1:
        return None
    (receiver,) = call.receiver.parts
    is_value = env.find(receiver) or receiver in (env.module.members if env.module else scope.columns)
    module = env.imports.get(receiver)
    if module and (call.method in module.members or not is_value):
        name = call.method
    elif env.module and call.method == "call" and receiver in env.module.members:
        module, name = env.module, receiver
    else:
        return None
    match module.members.get(name):
        case tree.Function() as function:
            return module, function
        case None:
            raise _no_member(module, name)
    raise unknown_name(f"{quoted(name)} is a constant of `{module.name}`, not a function", "remove the parentheses")


def call_function(lowering: Lowering, module: Module, function: tree.Function, arguments: Sequence[Value]) -> Value:
    if len(arguments) != len(function.parameters):
        message = f"{quoted(function.name)} takes {len(function.parameters)} argument(s), not {len(arguments)}"
        raise mismatch(message, f"call it as {function.name}({', '.join(function.parameters)})")
    env = Environment.of(module)
    for name, argument in zip(function.parameters, arguments, strict=True):
        env = lowering.bind(env, name, argument)
    return lowering.computed(lowering.lower(function.value, env))


def _single(lowering: Lowering, name: str, env: Environment) -> Value | None:
    if binding := env.find(name):
        return lowering.bound(binding)
    if env.module and name in env.module.members:
        return _module_constant(lowering, env.module, name)
    column = column_named(lowering.scope, [name], env)
    return lowering.column(column) if column else None


def _keys(lowering: Lowering, value: Value, keys: Sequence[str]) -> Value:
    for key in keys:
        value = lowering.build.stored(containers.index(lowering.build, value, constant(key)))
    return value


def _key_or_method(build: Builder, value: Value, name: str) -> Value:
    """`it.length` is the method, but a map's own key comes first, as it would for any other loop name."""
    key = build.stored(containers.index(build, value, constant(name)))
    if not calls.takes_no_arguments(name):
        return key
    with build.only_if(key.expr.is_null()):
        result = build.stored(calls.call(build, value, name, []))
    return build.stored(choose([key.expr.is_not_null()], [key, result]))


def _module_constant(lowering: Lowering, module: Module, name: str) -> Value:
    member = module.members[name]
    if isinstance(member, tree.Function):
        remedy = f"call it: `{name}.call(…)` inside its module, `alias.{name}(…)` elsewhere"
        raise unknown_name(f"{quoted(name)} is a function of `{module.name}`, not a constant", remedy)
    written = member.value.operand if isinstance(member.value, tree.Unary) else member.value
    # A Float stays a literal, so that it is exact beside a Decimal.
    is_float = isinstance(written, tree.Literal) and isinstance(written.value, Decimal)
    value = (lowering.lower if is_float else lowering.once)(member.value, Environment.of(module))
    return lowering.build.stored(in_box(value))


def _unknown(lowering: Lowering, parts: Sequence[str], head: Value | None, env: Environment) -> Refused:
    first, name = parts[0], ".".join(parts)
    if len(parts) > 1 and first in env.imports:
        return _no_member(env.imports[first], parts[1])
    if head:
        remedy = f"if it is a method, call it: {quoted(name + '()')}"
        return unknown_name(f"{quoted(first)} is {head.type}, so it has no field {quoted(parts[1])}", remedy)
    if first == "it":
        remedy = "it is the element in a closure, as in `items.map(it => it + 1)`"
        return unknown_name("`it` means nothing here", remedy)
    if name in lowering.emitted_names:
        remedy = f"compute it with `let {name} = …`, then emit and use that"
        return unknown_name(f"unknown column {quoted(name)}: `emit` sets an output column, but binds no name", remedy)
    if len(parts) > 1 and lowering.scope.qualifiers and not env.module:
        return _unknown_in_input(lowering.scope, parts)
    known = [binding.name for binding in env.bindings()]
    known += env.module.members if env.module else lowering.scope.columns
    word = "null" if name == "None" else name.lower()
    if word in KEYWORDS and word not in map(str.lower, known):
        return unknown_name(f"unknown column {quoted(name)}", f"if you mean the keyword, it is written `{word}`")
    remedy = did_you_mean_column(name, known) if known else "there are no columns"
    return unknown_name(f"unknown column {quoted(name)}", remedy)


def _unknown_in_input(scope: Scope, parts: Sequence[str]) -> Refused:
    name = ".".join(parts)
    remedy = did_you_mean_column(name, scope.columns)
    if len(parts) > 2:
        remedy = f'a column is written `qualifier.column`; read a key of a map as {parts[0]}.{parts[1]}["{parts[2]}"]'
    return Refused(f"unknown column {quoted(name)}", code=scope.unknown_column_code, remedy=remedy)


def _no_member(module: Module, name: str) -> Refused:
    return unknown_name(f"the module `{module.name}` has no member {quoted(name)}", did_you_mean(name, module.members))
