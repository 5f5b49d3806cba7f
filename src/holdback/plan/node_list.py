"""One file's `nodes`, read and put in an order in which each follows its inputs."""

import heapq
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from graphlib import CycleError, TopologicalSorter
from typing import Any

from holdback.config import convert
from holdback.errors import Refused, did_you_mean
from holdback.nodes import KINDS, node_model
from holdback.nodes.step import Node
from holdback.plan.composition import CallNode

TYPES = (*KINDS, "composition")


def model_of(kind: str) -> type[Node]:
    return CallNode if kind == "composition" else node_model(kind)


@contextmanager
def within(name: Any) -> Iterator[None]:
    """Makes sure that a refusal names its node, and has a place."""
    try:
        yield
    except Refused as refusal:
        if isinstance(name, str) and f"`{name}`" not in refusal.message:
            refusal.message += f", in the node `{name}`"
        refusal.place = refusal.place or getattr(name, "place", None)
        raise


def read_nodes(entries: Sequence[Any], reserved: Container[str] = ()) -> dict[str, Node]:
    nodes: dict[str, Node] = {}
    for entry in entries:
        if not isinstance(entry, dict) or not isinstance(kind := entry.get("type"), str):
            raise Refused("a node has no `type`", at=entry, remedy="write each node as {type: …, name: …, config: …}")
        with within(entry.get("name")):
            if kind == "output":
                raise Refused("`output` is not a type of node", code="E376", at=kind, remedy="write `type: sink`")
            if kind not in TYPES:
                raise Refused(f"`{kind}` is not a type of node", at=kind, remedy=did_you_mean(kind, TYPES))
            node = convert(entry, model_of(kind))
        if "." in node.name or not node.name.strip():
            fault = f"`{node.name}` cannot name a node"
            raise Refused(fault, code="E010", at=node.name, remedy="use a word without `.`")
        if node.name in nodes or node.name in reserved:
            fault = f"the name `{node.name}` is used twice"
            raise Refused(fault, code="E001", at=node.name, remedy="rename one of them")
        nodes[node.name] = node
    return nodes


def in_order(nodes: Mapping[str, Node], cycle_code: str) -> list[Node]:
    """As listed, as far as the wiring allows, but init nodes and their inputs come first."""
    graph = {name: _inputs(node, nodes) for name, node in nodes.items()}
    try:
        downward = list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        cycle = error.args[1]
        fault = "the nodes form a cycle: " + " → ".join(f"`{name}`" for name in cycle[:20])
        raise Refused(fault, code=cycle_code, at=nodes[cycle[0]].name, remedy="change one of those inputs") from None
    early = {name for name, node in nodes.items() if node.runs_first()}
    for name in reversed(downward):
        early.update(graph[name] if name in early else ())
    ranks = {name: (name not in early, index, name) for index, name in enumerate(nodes)}
    sorter = TopologicalSorter(graph)
    sorter.prepare()
    ready: list[tuple[bool, int, str]] = []
    ordered = []
    while sorter.is_active():
        for name in sorter.get_ready():
            heapq.heappush(ready, ranks[name])
        *_, name = heapq.heappop(ready)
        ordered.append(nodes[name])
        sorter.done(name)
    return ordered


def _inputs(node: Node, nodes: Mapping[str, Node]) -> list[str]:
    for ref in node.refs():
        if (name := ref.partition(".")[0]) == node.name:
            fault = f"`{name}` is its own input"
            raise Refused(fault, code="E002", at=ref, remedy="name the node that comes before it")
        if name in nodes and nodes[name].runs_first() and not node.runs_first():
            fault = f"`{node.name}` takes its input from `{name}`, which has `phase: init`"
            raise Refused(fault, code="E164", at=ref, remedy="an init node only sets variables: read its input instead")
    sources = [name for name, other in nodes.items() if other.type == "source"] if node.source_refs() else []
    for ref in node.source_refs():
        if ref not in sources:
            fault = f"the window of `{node.name}` names `{ref}`, which is not a Source in this file"
            raise Refused(fault, code="E003", at=ref, remedy=did_you_mean(ref, sources))
    return [name for ref in (*node.refs(), *node.source_refs()) if (name := ref.partition(".")[0]) in nodes]
