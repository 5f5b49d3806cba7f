"""The plan as text, as JSON and as a Graphviz graph."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from holdback.nodes.aggregate import Aggregate
from holdback.nodes.sink import Sink
from holdback.nodes.source import Source
from holdback.nodes.step import Step
from holdback.plan import Plan


def describe(plan: Plan) -> dict[str, Any]:
    regions = plan.regions
    retraction = {
        "buffer_mode_windows": [step.name for step in plan.steps if step.windowed and step.number in regions.looped],
        "fanout_policy": plan.error_handling.correlation_fanout_policy,
        "regions": [_region(plan, producer) for producer in regions.producers],
    }
    return {
        "pipeline": plan.settings.name,
        "strategy": plan.error_handling.strategy,
        "nodes": [_node(step) for step in plan.steps],
        "retraction": retraction if regions.producers else None,
    }


def _node(step: Step) -> dict[str, Any]:
    layout = step.layout if isinstance(step, Sink) else next(iter(step.ports.values()))
    node = {
        "name": step.name,
        "type": step.kind,
        "inputs": [{"node": feed.step.name, "port": feed.port or None, "looked_up": feed.side} for feed in step.feeds],
        "ports": [port for port in step.ports if port],
        "columns": {name: str(type_) for name, type_ in layout.columns.items()},
        "keys": [list(key.fields) for key in layout.keys],
        "sequential": step.sequential or None,
    }
    if isinstance(step, Aggregate):
        return node | {"group_by": list(step.group_by), "correlation": step.correlation}
    if isinstance(step, Source):
        return node | {"path": step.config.path or step.config.paths or step.config.glob or step.config.regex}
    return node | ({"path": step.config.path} if isinstance(step, Sink) else {})


def _region(plan: Plan, producer: Aggregate) -> dict[str, Any]:
    regions = plan.regions
    members = [step for step in plan.steps if producer.number in regions.behind[step.number]]
    repeated = [plan.steps[number] for number in sorted(regions.behind[producer.number] & regions.looped)]
    feeds = [
        feed
        for step in (*repeated, producer, *members)
        for feed in step.feeds
        if feed.step.number not in regions.looped and regions.parks(feed.step, feed.port)
    ]
    return {
        "aggregate": producer.name,
        "mode": "buffer" if regions.is_buffered(producer) else "lineage",
        "column": f"$ck.aggregate.{producer.name}",
        "retract": producer.config.retract,
        "outputs": [step.name for step in members if isinstance(step, Sink)],
        "members": [step.name for step in members],
        "reevaluated": [step.name for step in repeated if step.cross_row],
        "parked_inputs": list(dict.fromkeys(feed.step.port_name(feed.port) for feed in feeds)),
    }


def as_text(plan: Plan) -> str:
    described = describe(plan)
    lines = [f"=== Execution Plan: {described['pipeline']} ===", f"error strategy: {described['strategy']}"]
    lines += [line for node in described["nodes"] for line in _node_lines(node)]
    if retraction := described["retraction"]:
        lines += ["", "=== Retraction ===", *_retraction_lines(retraction)]
    return plan.document.redact("\n".join(lines))


def _node_lines(node: dict[str, Any]) -> Iterator[str]:
    inputs = [one["node"] + (f".{one['port']}" if one["port"] else "") for one in node["inputs"]]
    yield f"\n{node['type']} {node['name']}" + (f" ← {', '.join(inputs)}" if inputs else "")
    details = {
        "path": node.get("path"),
        "ports": ", ".join(node["ports"]),
        "totals": "correlation" in node and f"{node['correlation']}, by {_listed(node['group_by'])}",
        "columns": ", ".join(f"{name}: {type_}" for name, type_ in node["columns"].items()),
        "keys": ", ".join(map(_listed, node["keys"])),
        "runs in one task": node["sequential"],
    }
    yield from (f"  {label}: {value}" for label, value in details.items() if value)


def _retraction_lines(retraction: dict[str, Any]) -> Iterator[str]:
    yield (
        f"retraction enabled — {len(retraction['regions'])} relaxed aggregates, "
        f"{len(retraction['buffer_mode_windows'])} buffer-mode windows, fanout policy: {retraction['fanout_policy']}."
    )
    for region in retraction["regions"]:
        yield f"\nAggregate '{region['aggregate']}':"
        yield f"  {region['mode']} mode, retract: {region['retract']}"
        yield f"  column: {region['column']}"
        yield f"  Deferred Region: {region['aggregate']} → {_listed(region['outputs'])}"
        yield f"    members: {_listed(region['members'])}"
        yield f"    parked inputs: {_listed(region['parked_inputs'])}"
        if region["reevaluated"]:
            yield f"    re-evaluated before it: {_listed(region['reevaluated'])}"


def _listed(names: Iterable[str]) -> str:
    return f"[{', '.join(names)}]"


def as_json(plan: Plan) -> str:
    return json.dumps(plan.document.redact_all(describe(plan)), indent=2, ensure_ascii=False)


def as_dot(plan: Plan) -> str:
    def quoted(text: str) -> str:
        return json.dumps(text, ensure_ascii=False)

    described = plan.document.redact_all(describe(plan))
    lines = [f"digraph {quoted(described['pipeline'])} {{", "  rankdir=LR;", "  node [shape=box];"]
    for node in described["nodes"]:
        label = f"{node['name']}\n{node.get('correlation', '')} {node['type']}".replace("\n ", "\n")
        lines.append(f"  {quoted(node['name'])} [label={quoted(label)}];")
        for one in node["inputs"]:
            style = f"label={quoted(one['port'] or '')}, style={'dashed' if one['looked_up'] else 'solid'}"
            lines.append(f"  {quoted(one['node'])} -> {quoted(node['name'])} [{style}];")
    return "\n".join([*lines, "}"])


FORMATS: dict[str, Callable[[Plan], str]] = {"text": as_text, "json": as_json, "dot": as_dot}
