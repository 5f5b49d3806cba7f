"""From nodes to steps. A composition's body is wired in place, in a namespace of its own."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct, field, structs

from holdback.errors import Refused, did_you_mean
from holdback.nodes.origin import MAX_STEPS
from holdback.nodes.step import ONLY_PORT, Feed, Node, Site, Step
from holdback.nodes.variables import Variables
from holdback.plan.composition import Call, CallNode, CompositionFile, load_composition
from holdback.plan.node_list import in_order, read_nodes, within
from holdback.plan.workspace import Workspace

MAX_NODES = min(2000, MAX_STEPS - 1)
MAX_NESTING = 50


class _Outputs(NamedTuple):
    ports: Mapping[str, Feed]
    default: str | None
    by_reader: bool = False  # a reader named like a port gets that port


class Namespace(Struct, kw_only=True):
    """The pipeline file, or the body of one call."""

    steps: list[Step]  # of the whole pipeline, in plan order
    workspace: Workspace
    date_formats: Sequence[str]
    variables: Variables
    files: tuple[Path, ...]  # this one, after those that call it
    compositions: dict[Path, CompositionFile] = field(default_factory=dict)  # each is read once for all its calls
    prefix: str = ""
    caller: Namespace | None = None
    input_ports: Sequence[str] = ()
    nodes: Mapping[str, Node] = {}
    outputs: dict[str, _Outputs] = field(default_factory=dict)

    def wire(self, entries: Sequence[Any]) -> None:
        self.nodes = read_nodes(entries, self.input_ports)
        self.variables.init_nodes = {name for name, node in self.nodes.items() if node.runs_first()}
        for node in self.nodes.values():
            for declaration in node.declarations():
                with within(node.name):
                    self.variables.declare(declaration, node.name)
        for node in in_order(self.nodes, "E107" if self.caller else "E003"):
            with within(node.name):
                feeds = [self._feed(ref, node.name) for ref in (*node.refs(), *node.source_refs())]
                if isinstance(node, CallNode):
                    self.outputs[node.name] = self._call(node, feeds)
                else:
                    self.outputs[node.name] = self._add(node, feeds)

    def _add(self, node: Node, feeds: Sequence[Feed]) -> _Outputs:
        if len(self.steps) >= MAX_NODES:
            raise Refused(f"the pipeline has more than {MAX_NODES} nodes", remedy="split it into several pipelines")
        site = Site(self.prefix + node.name, len(self.steps), self.files[0].parent, self.date_formats, self.variables)
        self.steps.append(step := node.plan(site, feeds))
        ports = {port: Feed(step, port, layout) for port, layout in step.ports.items()}
        return _Outputs(ports, step.default_port, by_reader=True)

    def _feed(self, ref: str, reader: str) -> Feed:
        name, dotted, port = ref.partition(".")
        if name not in self.outputs:
            raise self._unknown(ref, name, reader)
        ports, default, by_reader = self.outputs[name]
        if not ports:
            fault = f"`{reader}` reads `{name}`, which has no output"
            raise Refused(fault, code="E004", at=ref, remedy="read its input")
        if by_reader and reader in ports:
            default = reader
        chosen = port if dotted else default
        if chosen is None or chosen not in ports or (dotted and not port):
            fault = f"`{reader}` reads `{ref}`, which " + (f"is no port of `{name}`" if dotted else "has several ports")
            choices = [f"{name}.{port}" if port else name for port in ports]
            raise Refused(fault, code="E004", at=ref, remedy=did_you_mean(ref if dotted else "", choices))
        return ports[chosen]

    def _unknown(self, ref: str, name: str, reader: str) -> Refused:
        if name in self.input_ports:
            fault = f"`{reader}` reads the port `{name}`, which the call does not give"
            return Refused(fault, code="E104", at=ref, remedy="add it to the call's `inputs`")
        if self.caller and name in self.caller.nodes:
            fault = f"`{reader}` reads `{name}`, which belongs to the caller"
            return Refused(fault, code="E108", at=ref, remedy="pass it in through an input port")
        remedy = did_you_mean(name, [*self.nodes.keys() - {reader}, *self.input_ports])
        return Refused(f"`{reader}` reads `{ref}`, but there is no such node", code="E004", at=ref, remedy=remedy)

    def _call(self, node: CallNode, feeds: Sequence[Feed]) -> _Outputs:
        path = self.workspace.composition(node.use, self.files[-1].parent)
        real = path.resolve()
        if len(self.files) > MAX_NESTING or real in map(Path.resolve, self.files[1:]):
            fault = f"`{node.use}` uses itself, or compositions nest more than {MAX_NESTING} deep"
            raise Refused(fault, code="E107", at=node.use, remedy="remove the call that closes the circle")
        if real not in self.compositions:
            self.compositions[real] = load_composition(path, node.use)
        file = self.compositions[real]
        call, prefix = Call(node, file.signature), f"{self.prefix}{node.name}."
        body = structs.replace(
            self,
            variables=call.variables(self.variables, prefix),
            files=(*self.files, path),
            prefix=prefix,
            caller=self,
            input_ports=list(file.signature.inputs),
            outputs={name: _Outputs({ONLY_PORT: feed}, ONLY_PORT) for name, feed in call.ports(feeds).items()},
        )
        body.wire(call.bound(file.nodes or (), self.workspace))
        concealed = frozenset().union(*(feed.layout.concealed for feed in feeds))
        ports = {}
        for port, output in file.signature.outputs.items():
            feed = body._feed(output if isinstance(output, str) else output.ref, port)
            ports[port] = structs.replace(feed, layout=feed.layout.but(concealed=feed.layout.concealed & concealed))
        return _Outputs(ports, next(iter(ports), None))
