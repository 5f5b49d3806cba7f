"""Short ways to write a pipeline and read its results. A table is one text: `k,v:int | A,1 | B,2`."""

import csv
import json
from pathlib import Path

import pytest

import holdback

CONTINUE = {"strategy": "continue"}


def node(kind, name, input=None, **config):
    """Without `input` it reads the node listed before it."""
    return {"type": kind, "name": name, "config": config} | ({"input": input} if input else {})


def source(name, table, key=None, **config):
    """Writes its file. A header cell is `name`, `name:type`, `name:type?` if nullable, or `name:-` if undeclared."""
    header, *lines = table.split(" | ")
    columns = [(*cell.split(":"), "string")[:2] for cell in header.split(",")]
    Path(f"{name}.csv").write_text("\n".join([",".join(name for name, _ in columns), *lines, ""]))
    schema = [{"name": n, "type": f"nullable({t[:-1]})" if t[-1] == "?" else t} for n, t in columns if t != "-"]
    config |= {} if "glob" in config else {"path": f"{name}.csv"}
    return node("source", name, schema=schema, **config, **({"correlation_key": key} if key else {}))


def transform(cxl, name="step", input=None, **config):
    return node("transform", name, input, cxl=cxl, **config)


def window(cxl, group_by, name="step", input=None, **config):
    return transform(cxl, name, input, analytic_window={"group_by": group_by, **config})


def aggregate(group_by, cxl="emit total = sum(v)", name="totals", input=None, **config):
    return node("aggregate", name, input, group_by=group_by, cxl=cxl, **config)


def route(conditions, name="fork", input=None, default="rest", **config):
    return node("route", name, input, conditions=conditions, default=default, **config)


def merge(*inputs, name="both", **config):
    return node("merge", name, **config) | {"inputs": list(inputs)}


def combine(where, cxl=None, inputs="ab", name="joined", **config):
    wiring = inputs if isinstance(inputs, dict) else {qualifier: qualifier for qualifier in inputs}
    return node("combine", name, wiring, where=where, **({"cxl": cxl} if cxl else {}), **config)


def cull(partition_by, *conditions, removed_to="gone", **config):
    rules = [{"name": f"r{n}", "drop_group_when": condition} for n, condition in enumerate(conditions, 1)]
    return node("cull", "sieve", partition_by=partition_by, removed_to=removed_to, rules=rules, **config)


def reshape(partition_by, *rules, **config):
    named = [{"name": f"r{n}", "when": "true"} | rule for n, rule in enumerate(rules, 1)]
    return node("reshape", "shape", partition_by=partition_by, rules=named, **config)


def sink(name="out", input=None, **config):
    return node("sink", name, input, **{"path": f"{name}.csv"} | config)


def composition(*nodes, file="part", **header):
    """Writes a composition whose input port is `rows`, and whose output is its last node."""
    header = {"name": file, "inputs": {"rows": {}}, "outputs": {"out": nodes[-1]["name"] if nodes else "x"}} | header
    path = Path(f"{file}.comp.yaml")
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"_compose": header, "nodes": chained(nodes, "rows")}))


def call(input, name="call", use="part", **keys):
    return {"type": "composition", "name": name, "use": f"{use}.comp.yaml", "inputs": {"rows": input}} | keys


def chained(nodes, previous=None):
    wired = []
    for one in nodes:
        is_wired = one["type"] == "source" or one.keys() & {"input", "inputs"}
        wired.append(one if is_wired else one | {"input": previous})
        previous = previous if one["type"] == "sink" else one["name"]
    return wired


def pipeline(*nodes, errors=CONTINUE, **settings):
    """Unless there is a Sink, `out` is added."""
    ending = [] if any(one["type"] == "sink" for one in nodes) else [sink()]
    return {"pipeline": {"name": "test"} | settings, "error_handling": errors, "nodes": chained([*nodes, *ending])}


def run(*nodes, **settings):
    return holdback.run(pipeline(*nodes, **settings))


def written(name="out"):
    return " | ".join(Path(f"{name}.csv").read_text().splitlines())


def output(*nodes, **settings):
    run(*nodes, **settings)
    return written()


def letter_rows(path="test.dlq.csv"):
    lines = Path(path).read_text().splitlines(keepends=True) if Path(path).exists() else []
    return [{name.removeprefix("_cxl_dlq_"): cell for name, cell in row.items()} for row in csv.DictReader(lines)]


def letters(columns="source_row error_category trigger", path="test.dlq.csv"):
    return " | ".join(",".join(row[name] for name in columns.split()) for row in letter_rows(path))


def stopped(*nodes, **settings):
    """The error that ends the run, which must have written nothing."""
    with pytest.raises(holdback.Error) as caught:
        run(*nodes, **settings)
    assert "fault in Holdback" not in str(caught.value), caught.value
    assert not Path("out.csv").exists()
    return caught.value


def refusal(*nodes, **settings):
    """The code that the pipeline is refused with."""
    error = stopped(*nodes, **settings)
    assert error.exit_code == 1
    return error.code
