"""Jobs past each limit, and jobs of any size. Each function writes `pipeline.yaml` and its input."""

import gzip
import json
from pathlib import Path

from tests.nodes.harness import call, composition, node, source, transform
from tests.promises.jobs import save

MIB = 1 << 20


def pipeline_text(text):
    Path("pipeline.yaml").write_text(text)


def program(cxl, **config):
    save(source("a", "v:int | 1"), transform(cxl, **config), errors={})


def reading(path, head, body=b"", times=1, schema=({"name": "a", "type": "string"},), **config):
    with gzip.open(path, "wb", compresslevel=1) if path.endswith(".gz") else Path(path).open("wb") as file:
        file.write(head)
        for _ in range(times):
            file.write(body)
    save(node("source", "a", path=path, schema=schema, **config), errors={})


def aliases():
    pipeline_text("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20)))


def calls():
    """Each composition calls the next one twice."""
    composition(transform(""), file="c0")
    for n in range(30):
        composition(call("rows", "one", f"c{n}"), call("one", "two", f"c{n}"), file=f"c{n + 1}")
    save(source("a", "v:int | 1"), call("a", use="c30"))


def functions():
    Path("rules").mkdir()
    lines = [f"fn f{n + 1}(x) = f{n}.call(x) + f{n}.call(x)" for n in range(40)]
    Path("rules/m.cxl").write_text("\n".join(["fn f0(x) = x", *lines]))
    program("use m\nemit w = m.f40(v)")


def product():
    record = json.dumps({name: list(range(1000)) for name in "abc"}).encode()
    reading("in.json", record, schema=[{"name": "a", "type": "int"}], split_to_rows=[{"field": name} for name in "abc"])


def past_limits(mebibytes):
    """For each, words of its refusal. An endless cell or record goes on for so many MiB."""
    text, lines = b"x" * MIB, (b"x" * 63 + b"\n") * (MIB // 64)
    fixed = {"type": "fixed_width", "schema": [{"name": "a", "type": "string", "start": 0, "width": 2}]}
    return {
        "pipeline size": ("1 MiB", lambda: pipeline_text("#" * 2 * MIB)),
        "pipeline nesting": ("64", lambda: pipeline_text("[" * 500_000)),
        "aliases": ("aliases", aliases),
        "CXL depth": ("256", lambda: program("emit w = " + "(" * 20_000 + "v" + ")" * 20_000)),
        "CXL length": ("64 KiB", lambda: program("emit w = v\n" * 50_000)),
        "CXL chain": ("too large", lambda: program("emit w = v" + "+v" * 30_000)),
        "CXL functions": ("too large", functions),
        "cell": ("16 MiB", lambda: reading("in.csv", b"a\n", text, mebibytes)),
        "unclosed quote": ("16 MiB", lambda: reading("in.csv", b'a\n"', lines, mebibytes)),
        "compressed cell": ("16 MiB", lambda: reading("in.csv.gz", b"a\n", text, mebibytes)),
        "compressed quote": ("16 MiB", lambda: reading("in.csv.gz", b'a\n"', lines, mebibytes)),
        "fixed-width record": ("16 MiB", lambda: reading("in.txt", b"", text, mebibytes, **fixed)),
        "JSON record": ("16 MiB", lambda: reading("in.json.gz", b'[{"a":"', text, mebibytes)),
        "NDJSON record": ("16 MiB", lambda: reading("in.ndjson.gz", b'{"a":"', text, mebibytes)),
        "XML record": ("16 MiB", lambda: reading("in.xml.gz", b"<r><o><a>", text, mebibytes)),
        "JSON nesting": ("128", lambda: reading("in.json", b'{"a":' * 100_000 + b"1" + b"}" * 100_000)),
        "XML nesting": ("128", lambda: reading("in.xml", b"<a>" * 100_000 + b"</a>" * 100_000)),
        "columns": ("10,000", lambda: reading("in.csv", b"a" + b",b" * 1_000_000 + b"\n1\n")),
        "rows of a record": ("rows from one record", product),
        "rows of a row": (
            "max_expansion",
            lambda: program(
                'let n = "x,".repeat(999).split(",")\n'
                "emit each a in n { emit each b in n { emit each c in n { emit w = c } } }"
            ),
        ),
        "calls": ("2000", calls),
    }


def nodes(count):
    save(
        source("a", " | ".join(["v:int", *map(str, range(1000))])),
        *(transform("emit v = v + 1", f"t{n}") for n in range(count)),
    )


def columns(count):
    header, line = ",".join(f"c{n}:int" for n in range(count)), ",".join(["1"] * count)
    save(source("a", " | ".join([header, *[line] * 1000, "x" + line]), "c1"), transform("emit w = c0 + 1"))


def statements(count):
    program("\n".join(f"emit c{n} = v + {n}" for n in range(count)))


GROWING = {nodes: 50, columns: 200, statements: 200}  # with a usual size
