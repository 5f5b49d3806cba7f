import csv
import json
from pathlib import Path

SCHEMA = [
    {"name": "id", "type": "string"},
    {"name": "dept", "type": "string"},
    {"name": "qty", "type": "int"},
    {"name": "price", "type": "decimal", "source_name": "cost"},
]
HEADER = "id,dept,qty,cost\n"


def node(kind, name, input, **config):
    return {"type": kind, "name": name, "input": input, "config": config}


def source(name="orders", **config):
    config = {"path": f"{name}.csv", "schema": SCHEMA, "correlation_key": "id"} | config
    return {"type": "source", "name": name, "config": {key: value for key, value in config.items() if value}}


def sink(input, name="out", **config):
    return node("sink", name, input, **{"path": f"{name}.csv"} | config)


def pipeline(*nodes, **handling):
    """Written to pipeline.yaml. By default: priced lines, and their totals."""
    nodes = nodes or (source(),)
    if len(nodes) == 1:
        nodes += (
            node(
                "transform", "priced", "orders", cxl="emit amount = qty * price", validations=[{"check": "amount > 0"}]
            ),
            sink("priced"),
            node("aggregate", "totals", "priced", group_by=["dept"], cxl="emit total = sum(amount)"),
            sink("totals", "sums"),
        )
    whole = {"pipeline": {"name": "p"}, "error_handling": {"strategy": "continue"} | handling, "nodes": nodes}
    Path("pipeline.yaml").write_text(json.dumps(whole, indent=1))
    return "pipeline.yaml"


def orders(lines):
    Path("orders.csv").write_text(HEADER + lines)


def rows(path="fixes.csv"):
    with Path(path).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def save(listed, path="fixes.csv", encoding="utf-8", **dialect):
    with Path(path).open("w", newline="", encoding=encoding) as file:
        writer = csv.DictWriter(file, list(listed[0]), **dialect)
        writer.writeheader()
        writer.writerows(listed)


def answer(*nows):
    save([row | {"now": now} for row, now in zip(rows(), nows, strict=True)])


def cells():
    return [(row["source"], int(row["row"]), row["column"]) for row in rows()]
