"""The job that the promises are tested on. It has a key, a sort, a join, a total that fails and a running variable."""

import json
import sys
from pathlib import Path

from tests.nodes.harness import aggregate, combine, pipeline, sink, source, transform

HOLDBACK = Path(sys.executable).with_name("holdback")
RUN = ["run", "pipeline.yaml"]


def save(*nodes, **settings):
    Path("pipeline.yaml").write_text(json.dumps(pipeline(*nodes, **settings), indent=1))


def orders(rows):
    lines = (
        f"o{n * 7919 % rows // 3},d{n % 5},{'x' if n % 97 == 5 else n % 89}.25,{n / 7},2031-04-{n % 28 + 1:02}"
        for n in range(rows)
    )
    return source("orders", " | ".join(["order,dept,amount:decimal,weight:float,day:date", *lines]), "order")


def save_job(rows, *sinks, running=False):
    """The sinks read the joined lines."""
    tally = {"name": "n", "scope": "pipeline", "type": "int", "default": 0}
    count = transform("emit $pipeline.n = $pipeline.n + 1", "count", "orders", declares=[tally])
    columns = "\n".join(f"emit {name} = orders.{name}" for name in ("order", "amount", "weight", "day"))
    save(
        orders(rows),
        *([count, sink("counted", path="out/counted.csv")] if running else []),
        aggregate(["dept"], "emit total = sum(amount)\nemit mass = sum(weight)", input="orders"),
        transform("", "checked", validations=[{"check": 'dept != "d0" or total < 0'}] if running else []),
        sink("by_dept", path="out/totals.csv"),
        combine("orders.dept == totals.dept", f"{columns}\nemit mass = totals.mass", ["orders", "totals"]),
        *(sinks or [sink(path="out/lines.xlsx", sort_order=["day"])]),
        errors={"strategy": "continue", "dlq": {"path": "out/held.csv"}},
    )


def files():
    """Every file below the working directory, hidden ones too."""
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}
