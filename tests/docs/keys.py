"""Brings the manual's tables of keys up to date: python -m tests.docs.keys

The keys, types and defaults come from the models. Each meaning is written in the page, and kept.
"""

import re

import msgspec
from msgspec import inspect as kinds

from holdback.nodes import KINDS, node_model
from holdback.plan.composition import CallNode, CompositionFile
from holdback.plan.settings import PipelineFile
from tests.cli.pages import DOCS, table

PAGES = [DOCS / name for name in ("groups.md", "pipeline.md", "nodes.md")]
TABLE = re.compile(r"^<!-- keys of (\w+) -->\n((?:\|.*\n)*)", re.MULTILINE)
SCALARS = {kinds.StrType: "text", kinds.IntType: "int", kinds.FloatType: "number", kinds.BoolType: "bool"}
EXPLAINED = {"SortField": "sort field", "Column": "column"}


def models_in(type_):
    if isinstance(type_, kinds.StructType):
        yield type_
    parts = [field.type for field in getattr(type_, "fields", ())] + list(getattr(type_, "types", ()))
    for part in parts + [getattr(type_, name) for name in ("item_type", "value_type") if hasattr(type_, name)]:
        yield from models_in(part)


ROOTS = kinds.multi_type_info([PipelineFile, CompositionFile, CallNode, *map(node_model, KINDS)])
MODELS = {model.cls.__name__: model for root in ROOTS for model in models_in(root)}
TABLED = {name for page in PAGES for name, _ in TABLE.findall(page.read_text())}


def shape(model):
    """As `{a, b: {c}}`."""
    keys = []
    for field in model.fields:
        inner = [one for one in getattr(field.type, "types", [field.type]) if isinstance(one, kinds.StructType)]
        keys.append(": ".join([field.encode_name, *map(shape, inner)]))
    return "{" + ", ".join(keys) + "}"


def spelled(type_):
    match type_:
        case kinds.StructType(cls=model):
            name = model.__name__
            return EXPLAINED.get(name) or ("map" if name in TABLED else f"`{shape(type_)}`")
        case kinds.UnionType(types=types):
            return " or ".join(spelled(one) for one in types if not isinstance(one, kinds.NoneType))
        case kinds.LiteralType(values=values):
            return ", ".join(f"`{value}`" for value in values)
        case kinds.ListType(item_type=item):
            return f"list of {spelled(item)}".removesuffix(" of any").removesuffix(" of map")
        case kinds.DictType(value_type=value):
            return f"names to {spelled(value)}".replace("names to any", "map").replace("to map", "to maps")
    return SCALARS.get(type(type_), "any")


def default(field):
    if field.required:
        return "required"
    if isinstance(field.default, str | int | float):
        return "`" + msgspec.json.encode(field.default).decode().strip('"') + "`"
    return ""


def filled(found):
    meanings = dict(re.findall(r"^\| `(\w+)` \|(?:.*\|)? (.*) \|$", found[2], re.MULTILINE))
    fields = sorted(MODELS[found[1]].fields, key=lambda field: [*meanings, field.encode_name].index(field.encode_name))
    rows = [
        (f"`{field.encode_name}`", spelled(field.type), default(field), meanings.get(field.encode_name, ""))
        for field in fields
    ]
    return f"<!-- keys of {found[1]} -->\n{table(['Key', 'Type', 'Default', 'Meaning'], rows)}\n"


def current(page):
    return TABLE.sub(filled, page.read_text())


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(current(page))
