"""The JSON Schema of pipeline files, for editors. It is made from the models that read them."""

from typing import Any

import msgspec

from holdback.formats.registry import FORMATS
from holdback.plan.node_list import TYPES, model_of
from holdback.plan.settings import PipelineFile

type Schema = dict[str, Any]

_VARIABLE = {"type": "string", "pattern": r"\$\{"}


def pipeline_schema() -> Schema:
    nodes = {kind: model_of(kind) for kind in TYPES}
    options = _option_models()
    models = [PipelineFile, *nodes.values(), *options.values()]
    references, definitions = msgspec.json.schema_components(models, ref_template="#/$defs/{name}")
    reference = dict(zip(models, references, strict=True))
    definitions = {name: _as_read(definition) for name, definition in definitions.items()}
    for (config, format), model in options.items():
        own_options = _if_type(format, {"properties": {"options": reference[model]}})
        definitions[config].setdefault("allOf", []).append(own_options)
    file = definitions.pop("PipelineFile")
    file["properties"]["nodes"]["items"] = {
        "type": "object",
        "required": ["type"],
        "properties": {"type": {"enum": list(nodes)}},
        "allOf": [_if_type(kind, reference[model]) for kind, model in nodes.items()],
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **file,
        "title": "Holdback pipeline",
        "$defs": definitions,
    }


def _option_models() -> dict[tuple[str, str], Any]:
    """By the config that holds them, and the format."""
    models = {}
    for name, format in FORMATS.items():
        models["SourceConfig", name] = format.module("reader").Options
        models["SinkConfig", name] = format.module("writer").Options
    return models


def _if_type(name: str, then: Schema) -> Schema:
    return {"if": {"properties": {"type": {"const": name}}, "required": ["type"]}, "then": then}


def _as_read(schema: Schema) -> Schema:
    """A model takes any scalar as text, and `${NAME}` may stand for any scalar."""
    schema = {key: value for key, value in schema.items() if key not in ("title", "description")}
    if "properties" in schema:
        schema["properties"] = {name: _as_read(part) for name, part in schema["properties"].items()}
    if "anyOf" in schema:
        schema["anyOf"] = [_as_read(part) for part in schema["anyOf"]]
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            schema[key] = _as_read(schema[key])
    if schema.get("type") == "string":
        return schema | {"type": ["string", "number", "boolean", "null"]}
    if "enum" in schema or schema.get("type") in ("integer", "number", "boolean"):
        return {"anyOf": [schema, _VARIABLE]}
    return schema
