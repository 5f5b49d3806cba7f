"""The cases of the wide benchmark. Each is a pipeline over the order lines, or over one of their shapes."""

from collections.abc import Sequence
from itertools import accumulate, cycle
from typing import Any, NamedTuple

from timing import HOLDBACK, RUN, script

type Node = dict[str, Any]

PRICE = {"type": "decimal", "scale": 2}
ORDERS = {
    "order_id": "string", "line_no": "int", "customer_id": "string", "dept": "string", "day": "date",
    "sku": "string", "qty": "string", "price": PRICE, "note": "string",
}  # fmt: skip


def schema(types: dict[str, Any]) -> list[Node]:
    return [{"name": name, **(type_ if isinstance(type_, dict) else {"type": type_})} for name, type_ in types.items()]


_SIZES = [11, 2, 7, 4, 10, 9, 3, 7, 25]
_COMPACT = schema(ORDERS | {"day": {"type": "date", "format": "%Y%m%d"}})
WIDTHS = [
    {**column, "start": start, "width": width}
    for column, start, width in zip(_COMPACT, accumulate([0, *_SIZES]), _SIZES, strict=False)
]
MANY_COLUMNS = schema({f"c{at}": type_ for at, type_ in zip(range(300), cycle(ORDERS.values()))})


def node(kind: str, name: str | None = None, input: Any = None, **config: Any) -> Node:
    return {"type": kind, "name": name or kind, "config": config} | ({"input": input} if input else {})


def source(path: str = "orders.csv", name: str = "orders", strict: bool = False, **config: Any) -> Node:
    """With `strict`, one line in a thousand is rejected."""
    where = {"glob" if "*" in path else "path": path}
    return node("source", name, **where, **{"schema": schema(ORDERS | ({"qty": "int"} if strict else {}))} | config)


def sink(path: str = "out/out.csv", name: str = "out", input: str | None = None, **config: Any) -> Node:
    return node("sink", name, input, path=path, **config)


def transform(*statements: str, **config: Any) -> Node:
    return node("transform", cxl="\n".join(statements), **config)


def emits(*values: str) -> list[str]:
    return [f"emit v{at} = {value}" for at, value in enumerate(values)]


def pipeline(*nodes: Node) -> Node:
    """A node that names no input reads the one before it."""
    wired = [
        one if one["type"] in ("source", "merge") else {"input": nodes[at - 1]["name"]} | one
        for at, one in enumerate(nodes)
    ]
    handling = {"strategy": "continue", "dlq": {"path": "out/dlq.csv"}}
    return {"pipeline": {"name": "wide"}, "error_handling": handling, "nodes": wired}


class Case(NamedTuple):
    nodes: Sequence[Node]  # the order lines come before them, and a CSV file after, unless they say otherwise
    size: float = 1  # as a multiple of the benchmark's lines
    argv: Sequence[str] = RUN
    needs: Sequence[str] = ()  # files, besides those of its Sources

    @property
    def pipeline(self) -> Node:
        kinds = [one["type"] for one in self.nodes]
        has_orders = any(one["name"] == "orders" for one in self.nodes)
        return pipeline(*[source()] * (not has_orders), *self.nodes, *[sink()] * ("sink" not in kinds))

    @property
    def files(self) -> list[str]:
        read = [one["config"] for one in self.pipeline["nodes"] if one["type"] == "source"]
        return [*(config.get("path") or config["glob"].split("/")[0] for config in read), *self.needs]


def case(*nodes: Node, **more: Any) -> Case:
    return Case(nodes, **more)


def beyond_memory(*nodes: Node) -> Case:
    """A line takes about 200 bytes as columns, so by default these are over twice the limit."""
    return Case(nodes, 3, [*RUN, "--memory-limit", "256M"])


def computing(*values: str) -> Case:
    return case(transform(*emits(*values)))


def window(keys: list[str], *calls: str) -> Node:
    spec = {"group_by": keys, "sort_by": ["day"]}
    return transform(*emits(*(f"$window.{call}" for call in calls)), analytic_window=spec)


def totals(keys: list[str], *calls: str, **config: Any) -> Node:
    return node("aggregate", group_by=keys, cxl="\n".join(emits(*calls or ["sum(price)", "count(*)"])), **config)


def cull(keys: list[str]) -> list[Node]:
    rules = [{"name": "small", "drop_group_when": "sum(price) < 1000"}]
    removed = sink("out/small.csv", "removed", "cull.small")
    return [node("cull", partition_by=keys, removed_to="small", rules=rules), sink(), removed]


def reshape(keys: list[str]) -> Node:
    fee = {"copy_from": "trigger", "overrides": {"sku": "'FEE'"}}
    rule = {"name": "fee", "when": "price < 100", "mutate": {"set": {"note": "'small'"}}, "synthesize": fee}
    return node("reshape", partition_by=keys, order_by=["day"], rules=[rule])


def joined(build: Node, where: str, added: str, onto: str = "orders", **config: Any) -> list[Node]:
    cxl = "\n".join([*(f"emit {name} = o.{name}" for name in ORDERS), f"emit added = b.{added}"])
    name, inputs = f"with_{build['name']}", {"o": onto, "b": build["name"]}
    return [build, node("combine", name, inputs, where=where, cxl=cxl, **config)]


def timed(**time_window: Any) -> Case:
    events = source("events.csv", schema=schema(ORDERS | {"day": "date_time"}), watermark={"column": "day"})
    return case(events, totals(["dept"], time_window=time_window))


KEYED = source(strict=True, correlation_key="order_id")
AGAIN = source(name="again")
CUSTOMERS = source("customers.csv", "customers", schema=schema({"customer_id": "string", "region": "string"}))
BANDS = source("bands.csv", "bands", schema=schema({"band": "int", "low": PRICE, "high": PRICE}))
RATES = source("rates.csv", "rates", schema=schema({"rate": "int", "dept": "string", "since": "date"}))
SAME_CUSTOMER, SAME_ORDER = "o.customer_id == b.customer_id", "o.order_id == b.order_id"
IN_BAND, AS_OF = "o.price >= b.low and o.price < b.high", "o.dept == b.dept and o.day >= b.since"
ROUTE = node("route", conditions={"dear": "price > 500", "early": "day.month() < 4"}, default="rest")
PORTS = ["route.dear", "route.early", "route.rest"]
BY_DAY = ["dept", "day"]
RUNNING = [{"name": "total", "scope": "pipeline", "type": "int", "default": 0}]
SUFFIXES = {"CSV, gzip": "csv.gz", "CSV, zstd": "csv.zst", "JSON": "json", "NDJSON": "ndjson", "Parquet": "parquet"}
WHY = [*HOLDBACK, "why", "pipeline.yaml"]
FIXED = {"type": "fixed_width", "schema": WIDTHS}
EUROPEAN = {"delimiter": ";", "decimal_separator": ",", "encoding": "cp1252"}

FORMATS = {
    **{f"read {name}": case(source(f"orders.{suffix}")) for name, suffix in SUFFIXES.items()},
    **{f"write {name}": case(sink(f"out/out.{suffix}")) for name, suffix in SUFFIXES.items()},
    "read XML": case(source("orders.xml", options={"record_path": "Root/Record"})),
    "write XML": case(sink("out/out.xml")),
    "read fixed-width": case(source("orders.txt", **FIXED)),
    "write fixed-width": case(sink("out/out.txt", **FIXED)),
    "read xlsx": case(source("orders.xlsx"), size=0.1),
    "write xlsx": case(sink("out/out.xlsx"), size=0.1),
}
FILES = {
    "all cells quoted": case(source("quoted.csv")),
    "line breaks in cells": case(source("breaks.csv")),
    "ragged lines throughout": case(source("ragged.csv")),
    "every line rejected": case(source(schema=schema(ORDERS | {"sku": "int"}))),
    "European CSV": case(
        source(
            "european.csv", options=EUROPEAN, schema=schema(ORDERS | {"day": {"type": "date", "format": "%d.%m.%Y"}})
        )
    ),
    "300 columns": case(source("columns.csv", schema=MANY_COLUMNS)),
    "undeclared columns": case(source(schema=schema({"order_id": "string"}))),
    "5,000 small files": case(source("files/*.csv")),
    "a file for each of 5,000": case(source("files/*.csv"), sink("out/{source_file}.csv")),
    "split output": case(sink(split={"max_records": 10_000, "group_key": "order_id"})),
}
NODES = {
    "unique lines": case(source(unique=["order_id", "line_no"])),
    "sorted Sink": case(sink(sort_order=["customer_id", "day"])),
    "validations": case(transform(validations=[{"check": "not_empty", "field": "sku"}, {"check": "price > 2"}])),
    "Route": case(ROUTE, *(sink(f"out/{at}.csv", f"out{at}", port) for at, port in enumerate(PORTS))),
    "Route, 30 ports": case(
        node("route", conditions={f"p{at}": f'dept == "D{at:03}"' for at in range(29)}, default="p29"),
        *(sink(f"out/{at}.csv", f"out{at}", f"route.p{at}") for at in range(30)),
    ),
    "Merge": case(ROUTE, {"type": "merge", "name": "merge", "inputs": PORTS}),
    "Merge, interleaved": case(ROUTE, node("merge", mode="interleave") | {"inputs": PORTS}),
    "composition": case(
        {"type": "composition", "name": "call", "use": "priced.comp.yaml", "inputs": {"lines": "orders"}}
    ),
    "Aggregate": case(totals(BY_DAY, "sum(price)", "avg(price)", "min(sku)", "weighted_avg(price, line_no)")),
    "Aggregate, collect": case(totals(["customer_id"], "collect(sku)")),
    "Aggregate, long collections": case(totals(["dept"], "collect(note)"), size=3),
    "Aggregate, a group per line": case(totals(["order_id", "line_no"])),
    "tumbling windows": timed(tumbling={"size": "1h"}),
    "hopping windows": timed(hopping={"size": "4h", "slide": "1h"}),
    "session windows": timed(session={"gap": "10m"}),
    "window, totals": case(window(["customer_id"], "sum(price)", "max(price)", "count()")),
    "window, positions": case(window(["customer_id"], "rank()", "lag(1).price", "cumulative_sum(price)")),
    "window, a partition per line": case(window(["order_id", "line_no"], "sum(price)", "row_number()")),
    "window, collect": case(window(["dept"], "collect(sku).length()"), size=0.1),
    "Cull": case(*cull(["order_id"])),
    "Reshape": case(reshape(["order_id"])),
    "lookup join": case(*joined(CUSTOMERS, SAME_CUSTOMER, "region")),
    "band join": case(*joined(BANDS, IN_BAND, "band")),
    "as-of join": case(*joined(RATES, AS_OF, "rate")),
    "join that multiplies by 4": case(*joined(AGAIN, SAME_ORDER, "sku", match="all")),
    "join that collects": case(
        CUSTOMERS,
        node("combine", input={"o": "orders", "b": "customers"}, where=SAME_CUSTOMER, match="collect"),
        sink("out/out.ndjson"),
    ),
    "three chained joins": case(
        *joined(CUSTOMERS, SAME_CUSTOMER, "region"),
        *joined(BANDS, IN_BAND, "band", "with_customers"),
        *joined(RATES, AS_OF, "rate", "with_bands"),
    ),
}
LANGUAGE = {
    "strings": computing("note.upper().trim()", 'sku.replace("-", "").pad_left(12, "0")', "dept + sku.right(2)"),
    "patterns": computing(r'sku.capture("-(\d+)", 1)', 'note.matches("door|wrap")'),
    "paths": computing('(dept + "/" + sku + ".csv").file_stem()', '(dept + "/" + sku).parent()'),
    "numbers": computing("(line_no * 7 - 3).abs().clamp(5, 20)", "(line_no / 3.0).round(2)", "(line_no * 1.5).ceil()"),
    "decimals": computing("(price * 1.2).round(2)", "(price / line_no).round(2)", "price * price"),
    "dates": computing("day.add_months(1)", "day.diff_months(#2020-02-29#)", 'day.format_date("%-d %B %Y")'),
    "conversions": computing("qty.try_int()", "qty.try_decimal()", "price.to_float()", "day.to_string().to_date()"),
    "general, choices": computing("note.is_empty()", "qty.type_of()", 'match line_no { 1 => "first", _ => dept }'),
    "arrays": computing('note.split(" ").filter(it => it.length() > 4).map(it => it.upper()).join("+")'),
    "maps": computing('{sku: sku, n: line_no}.merge({n: dept}).remove_field("sku").keys().length()'),
    "map paths": computing('{sku: sku}.set("a.b", line_no).a.b'),
    "strings that grow 50-fold": case(transform(*emits("note.repeat(300)")), size=0.1),
    "emit each": case(transform('emit each word in note.split(" ") { emit word = word }')),
    "distinct": case(transform("distinct")),
    "a variable that feeds itself": case(
        transform("emit $pipeline.total = $pipeline.total + line_no", *emits("$pipeline.total"), declares=RUNNING)
    ),
    "a variable that no rule predicts": case(
        transform("emit $pipeline.total = ($pipeline.total * 31 + line_no) % 1009", declares=RUNNING), size=0.005
    ),
}
GROUPS = {
    "groups of four lines": case(KEYED),
    "groups, undeclared columns": case(
        source(schema=schema({"order_id": "string", "qty": "int"}), correlation_key="order_id")
    ),
    "a group per line": case(source(strict=True, correlation_key=["order_id", "line_no"])),
    "a line fails on a sibling branch": case(
        source(correlation_key="order_id"),
        totals(BY_DAY),
        sink(),
        transform("emit q = qty.to_int()") | {"input": "orders"},
        sink("out/lines.csv", "lines"),
    ),
    "totals retract whole groups": case(KEYED, totals(BY_DAY, retract="group")),
    "lines joined to their totals": case(KEYED, *joined(totals(["dept"]), "o.dept == b.dept", "v0")),
}
BEYOND_MEMORY = {
    "one huge group": beyond_memory(
        source(schema=schema(ORDERS | {"all": {"type": "int", "default": 1}}), correlation_key="all")
    ),
    "one huge group, held back": beyond_memory(
        source(schema=schema(ORDERS | {"qty": "int", "all": {"type": "int", "default": 1}}), correlation_key="all")
    ),
    "a build side beyond memory": beyond_memory(*joined(AGAIN, f"{SAME_ORDER} and o.line_no == b.line_no", "note")),
    "a build key beyond memory": beyond_memory(*joined(AGAIN, "o.dept.left(1) == b.dept.left(1)", "note")),
    "bands beyond memory": beyond_memory(
        *joined(AGAIN, "o.order_id >= b.order_id and o.order_id <= b.order_id", "sku")
    ),
    "a window partition beyond memory": beyond_memory(window([], "sum(price)", "rank()", "lag(1).sku")),
    "a Cull group beyond memory": beyond_memory(*cull([])),
    "a Reshape group beyond memory": beyond_memory(reshape([])),
}
TOOLS = {
    "why, a line": case(KEYED, argv=[*WHY, "--row", "orders:17"]),
    "why, a total": case(KEYED, totals(["note"]), argv=[*WHY, "--total", "aggregate", "note=gift wrap"]),
    "fix": case(source(strict=True), argv=[*HOLDBACK, "fix", "pipeline.yaml", "--output", "out/fixes.csv"]),
    "run --fixes": case(source(strict=True), argv=[*RUN, "--fixes", "fixes.csv"], needs=["fixes.csv"]),
    **{
        f"Python API, {library}": case(argv=script("with_frames.py", library), needs=["orders.parquet"])
        for library in ("polars", "pandas", "arrow")
    },
}

COPY = case()
CASES = FORMATS | FILES | NODES | LANGUAGE | GROUPS | BEYOND_MEMORY | TOOLS
