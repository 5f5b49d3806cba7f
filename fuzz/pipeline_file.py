"""Fuzz the pipeline file: python -m fuzz.pipeline_file SECONDS [SEED].

The variant picks an acceptance case, and each word of the input seeds one edit of its pipeline. Whatever results is
run, publishing nothing, and gives a result or one of our errors: never an internal error or unbalanced accounts.
"""

import copy
import json
import random
import re
import tomllib
import warnings
from contextlib import chdir, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from ruamel.yaml import YAML, YAMLError

import holdback
from fuzz.mutation import Target
from holdback.errors import REPORT_IT

MAX_EDITS = 4
ODD_VALUES = [None, True, 0, -1, 1.5, 2**63, 10**30, "", " ", ".", "é\0", "a.b.c", "$x", "0s", "9" * 30 + "d", [], {}]
ODD_TEXT = [*"{}[]:,#&*!|>'\"%@`\t\n-?$\0\ufeff", "${", "&a ", "*a ", "<<: ", "!!set ", "---\n", "? [a]: ", "\\u"]
LEAVES_THE_FOLDER = re.compile(r"""://|::|\.\./|[\s"'\[,]~?/[^\s]|["']/["']""")
CASES = [
    case["files"]
    for path in sorted((Path(__file__).parents[1] / "tests" / "cases").glob("*.toml"))
    for case in tomllib.loads(path.read_text())["case"]
    if "pipeline.yaml" in case["files"] and path.stem != "cxl"
]


@cache
def parsed(text):
    with suppress(YAMLError), warnings.catch_warnings(action="ignore"):  # of an anchor that is used twice
        return json.loads(json.dumps(YAML(typ="safe").load(text), default=str))
    return {}


def slots(tree):
    """Every (container, key) of a tree."""
    keys = tree if isinstance(tree, dict) else range(len(tree)) if isinstance(tree, list) else ()
    return [slot for key in keys for slot in [(tree, key), *slots(tree[key])]]


def edit_tree(tree, rng):
    if not (own := slots(tree)):
        return
    foreign = slots(copy.deepcopy(parsed(rng.choice(CASES)["pipeline.yaml"]))) or own
    holder, key = rng.choice(own)
    match rng.choice(["odd", "delete", "alike", "alike", "sibling", "sibling", "graft", "graft", "continue", "key"]):
        case "odd":
            odd = copy.deepcopy(rng.choice(ODD_VALUES))
            holder[key] = rng.choice([odd, odd, [odd], [holder[key], copy.deepcopy(holder[key])]])
        case "delete":
            del holder[key]
        case "alike":
            alike = [other[name] for other, name in own + foreign if name == key]
            holder[key] = copy.deepcopy(rng.choice(alike))
        case "sibling":
            add_keys_of_a_like_map(holder, foreign, rng)
        case "graft":
            graft_node(own, foreign, rng)
        case "continue" if isinstance(tree, dict):
            tree["error_handling"] = {"strategy": "continue"}
        case "key":
            for config in [other for other, name in own if name == "schema"]:
                columns = [column["name"] for column, name in slots(config["schema"]) if name == "name"]
                config["correlation_key"] = rng.sample(columns, min(len(columns), rng.randint(1, 2)))


def add_keys_of_a_like_map(holder, foreign, rng):
    maps = [other for other, _ in foreign if isinstance(other, dict)]
    if isinstance(holder, dict) and (alike := [other for other in maps if other.keys() & holder.keys()]):
        holder.update(copy.deepcopy(rng.choice(alike)) | holder)


def graft_node(own, foreign, rng):
    """Puts a copy of some node, or one that suits any columns, on an edge."""
    if not (edges := [node for node, key in own if key == "input"]):
        return
    reader, name = rng.choice(edges), f"graft{len(own)}"
    column = rng.choice([holder[key] for holder, key in own if key == "name" and "config" not in holder] or ["a"])
    rule = {"name": "r", "when": "true", "synthesize": {"copy_from": "trigger"}}
    node = rng.choice(
        [
            rng.choice([copy.deepcopy(node) for node, key in own + foreign if key == "input"]),
            {"type": "transform", "config": {"cxl": f"let x = {column}.to_string().to_int()"}},
            {"type": "transform", "config": {"cxl": f"distinct by {column}"}},
            {"type": "transform", "config": {"cxl": f"emit w = $window.lag(1).{column}", "analytic_window": {}}},
            {"type": "aggregate", "config": {"group_by": [column], "cxl": f"emit all = collect({column})"}},
            {"type": "reshape", "config": {"partition_by": [column], "rules": [rule]}},
        ]
    )
    if isinstance(config := node.get("config"), dict) and config.get("analytic_window") == {}:
        config["analytic_window"] = {"group_by": [column]}
    for holder in [holder for holder, key in own if key == "nodes" and isinstance(holder[key], list)][:1]:
        holder["nodes"].append(node | {"name": name, "input": reader["input"]})
        reader["input"] = name


def edited(text, words):
    edits = [random.Random(word) for word in words]
    on_text = [rng for rng in edits if rng.random() < 0.1]
    if len(on_text) < len(edits):
        tree = copy.deepcopy(parsed(text))
        for rng in edits:
            if rng not in on_text:
                edit_tree(tree, rng)
        text = json.dumps(tree, indent=1)
    for rng in on_text:
        start = rng.randrange(len(text) + 1)
        text = text[:start] + rng.choice(ODD_TEXT) + text[start + rng.choice([0, 0, 1, 9]) :]
    return text


def check(folder, variant, data):
    files = dict(CASES[variant])
    names = [name for name in files if name.endswith(".yaml")]
    name = names[len(data) % len(names)]
    files[name] = text = edited(files[name], data.split()[:MAX_EDITS])
    if LEAVES_THE_FOLDER.search(text):
        return
    with TemporaryDirectory(dir=folder) as scratch, chdir(scratch):
        for name, content in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(content.encode())
        try:
            holdback.explain("pipeline.yaml", ("text", "json", "dot")[len(data) % 3])
            repr(holdback.run("pipeline.yaml", write=False))
        except holdback.Error as error:
            if error.remedy == REPORT_IT:
                error.add_note(text)
                raise


TARGET = Target(check, len(CASES), [b""], [b" %d " % number for number in range(10_000)])

if __name__ == "__main__":
    TARGET.main()
