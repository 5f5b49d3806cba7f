"""Dotted names become nested members, for the formats that have them.

Columns are the same on every row, so they form a tree. Extras that differ from row to row stay
a long list of entries, which is folded a level at a time: the work grows with the data, not with its variety.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple, Protocol

import polars as pl

from holdback.errors import EXCERPT_WIDTH, Fatal
from holdback.formats.output.encoder import Layout
from holdback.formats.output.series import choose, concat, rejoin
from holdback.formats.output.table import Field, Table
from holdback.values import ANY, Type
from holdback.values.series import nulls

MAX_PARTS = 200

type Tree = dict[str, Tree | str]  # a leaf is the name of its column


class Members(NamedTuple):
    """What stands in one container on each row. Either text is null where there is nothing of its sort."""

    attributes: pl.Series
    content: pl.Series


class Markup(Protocol):
    """How a format spells members. `keys` are the last parts of `names`. Null means that nothing is written."""

    def separator(self, depth: int) -> str: ...
    def is_attribute(self, keys: pl.Series) -> pl.Series: ...
    def leaf(self, names: pl.Series, keys: pl.Series, values: pl.Series, type: Type, depth: int) -> pl.Series: ...
    def branch(self, keys: pl.Series, members: Members, depth: int) -> pl.Series: ...


def literal_keys(keys: pl.Series) -> pl.Series:
    """Map keys, less the backslash that denies one its special role."""
    return keys.str.replace(r"^\\(@|#text|\\)", "$1")


class Nesting:
    def __init__(self, layout: Layout, markup: Markup) -> None:
        self._layout = layout
        self._markup = markup
        self._tree(layout.columns)  # refuses the names that clash

    def _tree(self, names: Iterable[str]) -> Tree:
        tree: Tree = {}
        for name in names:
            *outer, last = self.parts(name)
            level = tree
            for part in outer:
                inner = level.setdefault(part, {})
                if isinstance(inner, str):
                    raise self._clash(inner, name)
                level = inner
            if last in level:
                raise self._clash(name, _a_name_in(level[last]))
            level[last] = name
        return tree

    def parts(self, name: str) -> list[str]:
        parts = [""]
        for piece in re.findall(r"(?s)\\.?|\.|[^\\.]+", name):
            if piece == ".":
                parts.append("")
            elif piece[0] != "\\" or piece[1:] in (".", "[", "\\"):
                parts[-1] += piece.removeprefix("\\")
            else:
                remedy = r"in a name, a backslash may only stand before `.`, `[` or `\`; rename it with `mapping`"
                raise self._layout.fatal(f"cannot nest `{name[:EXCERPT_WIDTH]}`, which has a stray backslash", remedy)
        if len(parts) > MAX_PARTS:
            what = f"cannot nest `{name[:EXCERPT_WIDTH]}`, which has more than {MAX_PARTS} parts"
            raise self._layout.fatal(what, "rename it with `mapping`, or `exclude` it")
        return parts

    def members(self, table: Table) -> Members:
        """Those of each row's record."""
        extras = table.extras
        if extras is not None:
            names = table.extra_names()
            parts = pl.DataFrame({"key": names, "parts": [self.parts(name) for name in names]})
            extras = extras.join(parts, on="key", maintain_order="left")
        fields = {field.name: field for field in table.fields}
        return self._members(self._tree(fields), fields, extras, table.height, 0)

    def _members(
        self, tree: Tree, fields: dict[str, Field], extras: pl.DataFrame | None, height: int, depth: int
    ) -> Members:
        attributes: list[pl.Series] = []
        content: list[pl.Series] = []
        inside: dict[str, pl.DataFrame] = {}
        if extras is not None:
            extras = _at_depth(extras, depth)
            shared = extras["part"].is_in(list(tree))
            # An input's `"site": null` says no more than the null columns below `site` do.
            rivals = extras.filter(shared & ~(extras["last"] & extras["value"].is_null()))
            inside = {entries["part"][0]: entries for entries in rivals.partition_by("part")}
            extras = extras.filter(~shared)
        for key, node in tree.items():
            keys, entries = pl.Series([key]), inside.get(key)
            if entries is not None and (isinstance(node, str) or entries["last"].any()):
                raise self._clash(_a_name_in(node), entries.sort("last", descending=True)["key"][0])
            if isinstance(node, str):
                text = self._markup.leaf(pl.Series([node]), keys, fields[node].values, fields[node].type, depth)
                (attributes if self._markup.is_attribute(keys)[0] else content).append(text)
            else:
                members = self._members(node, fields, entries, height, depth + 1)
                content.append(self._markup.branch(keys, members, depth))
        if extras is not None and extras.height:
            loose = self._loose(extras, height, depth)
            attributes.append(loose.attributes)
            content.append(loose.content)
        return Members(_joined(attributes, "", height), _joined(content, self._markup.separator(depth), height))

    def _loose(self, entries: pl.DataFrame, height: int, depth: int) -> Members:
        """The members that only extras make."""
        markup = self._markup
        entries = entries.with_columns(order=pl.int_range(pl.len()))
        leaves, deeper = entries.filter("last"), entries.filter(~pl.col("last"))
        texts = markup.leaf(leaves["key"], leaves["part"], leaves["value"], ANY, depth) if leaves.height else nulls(0)
        members = leaves.select("row", "order", attribute=markup.is_attribute(leaves["part"]), text=texts)
        if deeper.height:
            on = ["row", "part"]
            if (both := leaves.join(deeper, on=on)).height:
                raise self._clash(both["key"][0], both["key_right"][0])
            branches = deeper.select(*on, "order").unique(on, keep="first", maintain_order=True)
            branches = branches.with_row_index("branch")
            inner = deeper.join(branches.drop("order"), on=on).sort("branch", "order").with_columns(row="branch")
            inner = _at_depth(inner.drop("branch"), depth + 1)
            texts = markup.branch(branches["part"], self._loose(inner, branches.height, depth + 1), depth)
            members = pl.concat([members, branches.select("row", "order", attribute=False, text=texts)]).sort("order")
        attributes, content = members.filter("attribute"), members.filter(~pl.col("attribute"))
        return Members(
            rejoin(attributes["text"], attributes["row"], height),
            rejoin(content["text"], content["row"], height, markup.separator(depth)),
        )

    def _clash(self, one: str, other: str) -> Fatal:
        what = f"cannot write both `{one}` and `{other}`: one name cannot hold a value and other fields too"
        return self._layout.fatal(what, r"rename one with `mapping`, where `\.` is a dot that does not nest")


def _at_depth(entries: pl.DataFrame, depth: int) -> pl.DataFrame:
    return entries.with_columns(part=pl.col("parts").list.get(depth), last=pl.col("parts").list.len() == depth + 1)


def _joined(texts: list[pl.Series], separator: str, height: int) -> pl.Series:
    if not texts:
        return nulls(height)
    joined = concat(*texts, separator=separator, skip_nulls=True)
    return choose(joined == "", None, joined)


def _a_name_in(node: Tree | str) -> str:
    return node if isinstance(node, str) else _a_name_in(next(iter(node.values())))
