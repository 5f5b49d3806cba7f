"""Pipelines for the report's tests, and a way to read a page without a browser."""

import shutil
from pathlib import Path

from lxml import html

EXAMPLES = Path(__file__).parents[3] / "examples"


def copy_example(name, folder):
    shutil.copytree(EXAMPLES / name, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("out"))


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


def orders(*more_nodes, columns=("id", "qty"), key="id", **error_handling):
    """Reads orders.csv, whose `qty` is an int, and writes it."""
    schema = [{"name": name, "type": "int" if name == "qty" else "string"} for name in columns]
    source = {"name": "orders", "type": "csv", "path": "orders.csv", "schema": schema, "correlation_key": key}
    return {
        "pipeline": {"name": "demo"},
        "error_handling": {"strategy": "continue"} | error_handling,
        "nodes": [{"type": "source", "name": "orders", "config": source}, sink("out", "orders"), *more_nodes],
    }


def node(kind, name, reads, **config):
    return {"type": kind, "name": name, "input": reads, "config": config}


def sink(name, reads):
    config = {"name": name, "type": "csv", "path": f"{name}.csv"}
    return {"type": "sink", "name": name, "input": reads, "config": config}


def page(path="report.html"):
    return html.fromstring(Path(path).read_text())


def words(element):
    return " ".join(" ".join(element.itertext()).split())


def texts(element, xpath):
    return [words(found) for found in element.xpath(xpath)]
