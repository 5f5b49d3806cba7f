"""Reading YAML into typed models, with every piece of text knowing where it was written."""

from holdback.config.model import Model, Positive, SortField, SortOrder, convert, sort_fields
from holdback.config.text import Text, plain
from holdback.config.units import parse_duration, parse_memory
from holdback.config.yaml import Mapping, load_yaml, read_text, written

__all__ = [
    "Mapping",
    "Model",
    "Positive",
    "SortField",
    "SortOrder",
    "Text",
    "convert",
    "load_yaml",
    "parse_duration",
    "parse_memory",
    "plain",
    "read_text",
    "sort_fields",
    "written",
]
