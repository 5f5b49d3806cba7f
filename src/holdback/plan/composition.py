"""A composition: its file, a call of it, and what the call hands to its body."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from pathlib import Path
from typing import Any, Literal

from msgspec import field, structs

from holdback.config import Mapping as YamlMapping
from holdback.config import Model, convert, load_yaml, plain, read_text
from holdback.errors import Refused, did_you_mean
from holdback.formats import Column, load_schema
from holdback.nodes.declarations import TYPES, TypeName, typed_value
from holdback.nodes.step import Feed, Node
from holdback.nodes.variables import Variables
from holdback.plan.workspace import Workspace
from holdback.values import ANY, STRING, Type


class CallNode(Node, frozen=True, kw_only=True):
    use: str
    inputs: dict[str, str] = {}
    input: Any = None
    config: dict[str, Any] | None = None
    resources: dict[str, str] = {}
    outputs: Any = None
    alias: Any = None

    def refs(self) -> Sequence[str]:
        if self.outputs is not None or self.alias is not None:
            fault = f"the call `{self.name}` has `outputs` or `alias`, which are not supported"
            raise Refused(fault, code="E377", at=self.name, remedy=f"read an output as `{self.name}.<port>`")
        return list(self.inputs.values())


class InputPort(Model, frozen=True):
    schema: list[Column] | None = None
    required: bool = False
    description: str | None = None


class OutputPort(Model, frozen=True):
    ref: str
    description: str | None = None


class Parameter(Model, frozen=True):
    type: Literal["string", "int", "float", "bool", "path"]
    required: bool = False
    default: Any = None
    enum: list[Any] | None = None
    range: list[float] | None = None
    description: str | None = None


class ScopedVariable(Model, frozen=True):
    type: TypeName


class ScopedVariables(Model, frozen=True):
    pipeline: dict[str, ScopedVariable] = {}
    source: dict[str, ScopedVariable] = {}
    record: dict[str, ScopedVariable] = {}


class Slot(Model, frozen=True):
    kind: Literal["file"]
    required: bool = False
    description: str | None = None


class Signature(Model, frozen=True):
    name: str
    inputs: dict[str, InputPort | None] = {}
    outputs: dict[str, str | OutputPort] = {}
    config_schema: dict[str, Parameter] = {}
    scoped_vars: ScopedVariables = ScopedVariables()
    resources_schema: dict[str, Slot] = {}


class CompositionFile(Model, frozen=True):
    signature: Signature = field(name="_compose")
    nodes: list[Any] | None = None


def load_composition(path: Path, at: str) -> CompositionFile:
    try:
        file = convert(load_yaml(read_text(path, at=at), str(path)), CompositionFile, at=at)
    except Refused as refusal:
        refusal.code = "E101"
        raise
    if not file.nodes:
        raise Refused(f"the composition {path} has no nodes", code="E111", at=at, remedy="give it at least one")
    return file


class Call:
    def __init__(self, node: CallNode, signature: Signature) -> None:
        self.node, self.signature = node, signature

    def ports(self, feeds: Sequence[Feed]) -> dict[str, Feed]:
        declared = {name: port or InputPort() for name, port in self.signature.inputs.items()}
        self._check_names("input port", self.node.inputs, declared, [n for n in declared if declared[n].required])
        given = zip(self.node.inputs, feeds, strict=True)
        return {name: self._port(name, declared[name], feed) for name, feed in given}

    def variables(self, caller: Variables, prefix: str) -> Variables:
        declared, given = self.signature.config_schema, self.node.config or {}
        required = [name for name, one in declared.items() if one.required and one.default is None]
        self._check_names("parameter", given, declared, required)
        constants = {key: value for key, value in caller.constants.items() if key[0] == "pipeline"}
        for name, parameter in declared.items():
            written = parameter.default if given.get(name) is None else given[name]
            constants["config", name] = _argument(name, parameter, written)
        variables = Variables(caller.modules, constants, prefix)
        variables.built_ins_read = caller.built_ins_read
        variables.withheld = {*caller.withheld, *caller.stored}
        for scope, listed in structs.asdict(self.signature.scoped_vars).items():
            for name, wanted in listed.items():
                if not (stored := caller.stored.get((scope, name))):
                    continue
                if (actual := stored.variable.type) != TYPES[wanted.type]:
                    fault = f"`{self.node.use}` takes `${scope}.{name}` as {wanted.type}, but it is {actual}"
                    raise Refused(fault, code="E174", at=wanted.type, remedy="declare it with one type in both files")
                variables.stored[scope, name] = stored
        return variables

    def bound(self, entries: Iterable[Any], workspace: Workspace) -> list[Any]:
        """The body's nodes, with the call's resources in their slots."""
        declared = self.signature.resources_schema
        required = [name for name, slot in declared.items() if slot.required]
        self._check_names("resource slot", self.node.resources, declared, required, "E103")
        resources = {slot: workspace.resource(name) for slot, name in self.node.resources.items()}
        return [_in_body(entry, resources) for entry in entries]

    def _check_names(
        self, what: str, given: Iterable[str], declared: Mapping[str, Any], required: list[str], code: str = "E104"
    ) -> None:
        for name in given:
            if name not in declared:
                fault = f"`{self.node.use}` has no {what} `{name}`"
                raise Refused(fault, code="E103", at=name, remedy=did_you_mean(name, declared))
        for name in required:
            if name not in given:
                fault = f"the call `{self.node.name}` does not give the {what} `{name}`"
                raise Refused(fault, code=code, at=self.node.name, remedy=f"`{self.node.use}` requires it")

    def _port(self, name: str, port: InputPort, feed: Feed) -> Feed:
        if port.schema is None:
            return feed
        wanted = {column.name: column.value_type for column in load_schema(port.schema)}
        for column, type_ in wanted.items():
            found = feed.layout.visible.get(column)
            if found is None or (ANY not in (found, type_) and found.kind != type_.kind):
                needs = f"the port `{name}` of `{self.node.name}` needs `{column}` as {type_}"
                fault = f"{needs}, but gets {found or 'none'}"
                raise Refused(fault, code="E102", at=self.node.inputs[name], remedy="supply it with a Transform")
        return structs.replace(feed, layout=feed.layout.but(concealed=frozenset(feed.layout.columns.keys() - wanted)))


def _in_body(entry: Any, resources: Mapping[str, Path]) -> Any:
    """A body has no Sinks, and its Sources read what the call binds to their slots."""
    kind = entry.get("type") if isinstance(entry, dict) else None
    if kind == "sink":
        raise Refused("a composition cannot hold a Sink", code="E101", at=kind, remedy="give it an output port instead")
    if kind != "source" or not isinstance(config := entry.get("config"), YamlMapping):
        return entry
    entry, config = copy(entry), copy(config)  # the next call may bind it otherwise
    entry["config"], slot = config, config.pop("resource", None)
    if not isinstance(slot, str) or slot not in resources or config.keys() & {"path", "paths", "glob", "regex"}:
        fault = "a Source in a composition has no path of its own, and its `resource` is a slot that the call binds"
        remedy = "see `resources_schema`, and the call's `resources`"
        raise Refused(fault, code="E103", at=slot or config, remedy=remedy)
    config["path"] = str(resources[slot])
    return entry


def _argument(name: str, parameter: Parameter, written: Any) -> tuple[Type, Any]:
    type_ = TYPES.get(parameter.type, STRING)
    if written is None:
        return type_, None
    value = typed_value(written, type_, name, "E103")
    if parameter.enum is not None and value not in (choices := plain(parameter.enum)):
        remedy = did_you_mean(str(value), map(str, choices))
        raise Refused(f"the parameter `{name}` cannot be `{value}`", code="E103", at=written, remedy=remedy)
    if (bounds := parameter.range) is not None:
        if len(bounds) != 2 or parameter.type not in ("int", "float"):
            fault = f"the `range` of `{name}` is not valid"
            raise Refused(fault, code="E101", at=name, remedy="give a number [min, max]")
        if not bounds[0] <= value <= bounds[1]:
            remedy = f"keep it from {bounds[0]:g} to {bounds[1]:g}"
            raise Refused(f"the parameter `{name}` cannot be {value}", code="E103", at=written, remedy=remedy)
    return type_, value
