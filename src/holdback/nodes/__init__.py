"""A module for each kind of node: its config, its output columns and its work on batches."""

from importlib import import_module

from holdback.nodes.step import Node

KINDS = ("source", "transform", "route", "merge", "combine", "aggregate", "cull", "reshape", "sink")


def node_model(kind: str) -> type[Node]:
    """The module of a kind is imported when a pipeline first uses it."""
    model: type[Node] = getattr(import_module(f"{__name__}.{kind}"), f"{kind.title()}Node")
    return model
