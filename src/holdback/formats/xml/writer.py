"""Writing XML."""

from collections.abc import Iterator

import polars as pl

from holdback.config import Model
from holdback.errors import EXCERPT_WIDTH, Refused
from holdback.formats.output.encoder import Fault, Frame, Layout, TextEncoder
from holdback.formats.output.nesting import Members, Nesting, literal_keys
from holdback.formats.output.series import anywhere, as_text, by_kind, choose, concat, contents, holding, pick, rejoin
from holdback.formats.output.table import Field, Table
from holdback.formats.xml.syntax import FORBIDDEN, IN_ATTRIBUTE, IN_TEXT, NAME, escaped
from holdback.values import ANY, CONTAINERS, Kind, Type
from holdback.values.series import nulls

_TEXT_KEY = "#text"


class Options(Model, frozen=True):
    root_element: str = "Root"
    record_element: str = "Record"
    attribute_prefix: str = "@"


class XmlEncoder(TextEncoder):
    keys = ("preserve_nulls", "join_values", "max_bytes")

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self._options = options = layout.options_as(Options)
        self._prefix = str(options.attribute_prefix)
        self._nesting = Nesting(layout, self)
        joins = layout.joins.values()
        self._item_names = {join.field: join.repeat_as for join in joins if join.repeat_as is not None}
        self._wrappers = {join.field: join.wrap_in for join in joins if join.wrap_in is not None}
        for join in joins:
            if join.delimiter or join.escape or join.on_conflict:
                layout.warn(f"the items of `{join.field}` are elements, so only `repeat_as` and `wrap_in` have effect")
        for name in layout.multiple:
            if self.is_attribute(pl.Series(self._nesting.parts(name)))[-1]:
                message = f"`{name}` holds several values, and an XML attribute holds one"
                raise Refused(message, code="E359", at=layout.config.path, remedy="make it an element with `mapping`")
        names = [options.root_element, options.record_element, *self._item_names.values(), *self._wrappers.values()]
        for column in layout.columns:
            *outer, last = self._nesting.parts(column)
            names += [*outer, self._item_names.get(column, last.removeprefix(self._prefix))]
        self._checked(pl.Series(names))

    def can_fail(self, name: str, type: Type) -> bool:
        return type.kind in (Kind.STRING, Kind.ANY, Kind.ARRAY, Kind.MAP)

    def faults(self, field: Field) -> Iterator[Fault]:
        found = anywhere(field.values, field.type, Kind.STRING, lambda texts: holding(texts, FORBIDDEN))
        yield Fault(found, "it holds a control character that XML forbids")

    def frame(self, blank: Table, with_header: bool) -> Frame:
        root = self._options.root_element
        return Frame(f"<{root}>".encode(), f"</{root}>".encode())

    def lines(self, table: Table) -> pl.Series:
        record = self._options.record_element
        attributes, content = self._nesting.members(table.flattened())
        return concat(f"<{record}", attributes, ">", content, f"</{record}>", skip_nulls=True)

    def separator(self, depth: int) -> str:
        return ""

    def is_attribute(self, keys: pl.Series) -> pl.Series:
        return keys.str.starts_with(self._prefix) & bool(self._prefix)

    def leaf(self, names: pl.Series, keys: pl.Series, values: pl.Series, type: Type, depth: int) -> pl.Series:
        attribute = self.is_attribute(keys)
        if attribute.all():
            return self._attributes(keys, values, type)
        if attribute.any():
            texts = nulls(len(values))
            for rows in (attribute.arg_true(), (~attribute).arg_true()):
                texts = texts.scatter(rows, self.leaf(names[rows], keys[rows], values[rows], type, depth))
            return texts
        if self._item_names:
            keys = names.replace_strict(self._item_names, default=keys, return_dtype=pl.String)
        elements = self._elements(values, type, self._checked(keys))
        if not self._wrappers:
            return elements
        wrappers = names.replace_strict(self._wrappers, default=None, return_dtype=pl.String)
        return concat("<", wrappers, ">", elements, "</", wrappers, ">").fill_null(elements)

    def branch(self, keys: pl.Series, members: Members, depth: int) -> pl.Series:
        written = members.attributes.is_not_null() | members.content.is_not_null()
        return choose(written, _element(self._checked(keys), members), None)

    def _elements(self, values: pl.Series, type: Type, names: pl.Series) -> pl.Series:
        elements = self._filled(values, type, names)
        return choose(values.is_null(), concat("<", names, "/>"), elements) if self._keeps_nulls else elements

    def _filled(self, values: pl.Series, type: Type, names: pl.Series) -> pl.Series:
        """The elements of the values that are not null."""
        match type.kind:
            case Kind.ANY:
                return by_kind(values, self._filled, names)
            case Kind.ARRAY:
                items = contents(values)
                its_names = pick(names, items["row"])
                elements = by_kind(items["value"], self._item, its_names)
                if self._keeps_nulls:
                    elements = choose(elements.is_null(), concat("<", its_names, "/>"), elements)
                return rejoin(elements, items["row"], len(values))
            case Kind.MAP:
                return choose(values.is_null(), None, _element(names, self._entries(values)))
        texts = self._text(values, type, names, IN_TEXT)
        elements = concat(concat("<", names, ">"), texts, concat("</", names, ">"))
        return choose(empty, concat("<", names, "/>"), elements) if (empty := texts == "").any() else elements

    def _item(self, values: pl.Series, type: Type, names: pl.Series) -> pl.Series:
        if type.kind is Kind.ARRAY:
            what = f"cannot write an array directly inside the array `{_first(names, values)}`"
            raise self.layout.fatal(what, "flatten it, put each inner array in a map, or write JSON")
        return self._filled(values, type, names)

    def _entries(self, maps: pl.Series) -> Members:
        entries = contents(maps)
        keys, values = entries["key"], entries["value"]
        is_text = keys == _TEXT_KEY
        is_attribute = self.is_attribute(keys) & ~is_text
        attributes = entries.filter(is_attribute)
        written = self._attributes(attributes["key"], attributes["value"], ANY)
        texts, children = is_text.arg_true(), (~is_text & ~is_attribute).arg_true()
        content = nulls(entries.height).scatter(texts, self._text(values[texts], ANY, keys[texts], IN_TEXT))
        elements = self._elements(values[children], ANY, self._checked(literal_keys(keys[children])))
        content = rejoin(content.scatter(children, elements), entries["row"], len(maps))
        return Members(rejoin(written, attributes["row"], len(maps)), choose(content == "", None, content))

    def _attributes(self, keys: pl.Series, values: pl.Series, type: Type) -> pl.Series:
        names = self._checked(keys.str.strip_prefix(self._prefix))
        return concat(concat(" ", names, '="'), self._text(values, type, keys, IN_ATTRIBUTE), '"')

    def _text(self, values: pl.Series, type: Type, keys: pl.Series, entities: dict[str, str]) -> pl.Series:
        if type.kind is Kind.ANY:
            return by_kind(values, lambda held, kind, its: self._text(held, kind, its, entities), keys)
        if type.kind in CONTAINERS and values.count():
            what = f"cannot write the {type} in `{_first(keys, values)}`, where XML takes a single value"
            raise self.layout.fatal(what, "make it an element, or convert it to text")
        return escaped(values, entities) if type.kind is Kind.STRING else as_text(values, type)

    def _checked(self, names: pl.Series) -> pl.Series:
        distinct = names.unique(maintain_order=True)
        if len(invalid := distinct.filter(~distinct.str.contains(NAME))):
            remedy = "a name starts with a letter or `_`, and has no spaces; rename a column with `mapping`"
            raise self.layout.fatal(f"cannot write `{invalid[0][:EXCERPT_WIDTH]}`, an invalid XML name", remedy)
        return names

    @property
    def _keeps_nulls(self) -> bool:
        return self.layout.config.preserve_nulls


def _element(names: pl.Series, members: Members) -> pl.Series:
    rest = concat(">", members.content, concat("</", names, ">")).fill_null("/>")
    return concat("<", names, members.attributes, rest, skip_nulls=True)


def _first(names: pl.Series, values: pl.Series) -> str:
    return str(pick(names, values.is_not_null().arg_true())[0])


ENCODER = XmlEncoder
