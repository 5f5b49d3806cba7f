"""Values as JSON text."""

from functools import partial
from typing import NamedTuple

import polars as pl

from holdback.formats.output.nesting import literal_keys
from holdback.formats.output.series import any_holds, anywhere, as_text, by_kind, choose, concat, contents, rejoin
from holdback.values import ANY, Kind, Type

NOT_FINITE = "JSON has no NaN or infinity"

_ESCAPED = ['"', "\\", *map(chr, range(0x20))]


def not_finite(values: pl.Series, type: Type) -> pl.Series:
    return anywhere(values, type, Kind.FLOAT, lambda floats: ~floats.is_finite())


def quoted(texts: pl.Series) -> pl.Series:
    """Polars encodes only objects, so each text is cut out of one."""
    if not any_holds(texts, _ESCAPED):
        return concat('"', texts, '"')
    objects = texts.to_frame("v").to_struct().struct.json_encode()
    return choose(texts.is_null(), None, objects.str.strip_prefix('{"v":').str.strip_suffix("}"))


class JsonValues(NamedTuple):
    """`depth` counts the containers around a value. A null stays null, since a caller may leave it out."""

    pretty: bool = False

    def text(self, values: pl.Series, type: Type, depth: int = 0) -> pl.Series:
        match type.kind:
            case Kind.ANY:
                return by_kind(values, partial(self.text, depth=depth))
            case Kind.ARRAY | Kind.MAP:
                inside = contents(values)
                texts = self.text(inside["value"], ANY, depth + 1).fill_null("null")
                if type.kind is Kind.MAP:
                    texts = self.member(literal_keys(inside["key"]), texts)
                brackets = "{}" if type.kind is Kind.MAP else "[]"
                content = rejoin(texts, inside["row"], len(values), self.separator(depth))
                return choose(values.is_null(), None, self.enclosed(content, brackets, depth).fill_null(brackets))
            case Kind.STRING:
                return quoted(values)
            case Kind.DECIMAL | Kind.DATE | Kind.DATETIME:
                return concat('"', as_text(values, type), '"')
        return values.cast(pl.String)

    def member(self, keys: pl.Series, texts: pl.Series) -> pl.Series:
        return concat(concat(quoted(keys), ": " if self.pretty else ":"), texts)

    def separator(self, depth: int) -> str:
        """Between the members of a container that stands at this depth."""
        return "," + self._new_line(depth + 1)

    def enclosed(self, content: pl.Series, brackets: str, depth: int) -> pl.Series:
        return concat(brackets[0] + self._new_line(depth + 1), content, self._new_line(depth) + brackets[1])

    def _new_line(self, depth: int) -> str:
        return "\n" + "  " * depth if self.pretty else ""
