"""XML's rules for names and characters."""

import re

import polars as pl

from holdback.formats.output.series import any_holds
from holdback.values.series import mended

FORBIDDEN = [chr(code) for code in (*range(0x09), 0x0B, 0x0C, *range(0x0E, 0x20), 0xFFFE, 0xFFFF)]

_NAME_START = (
    r":A-Z_a-z\xc0-\xd6\xd8-\xf6\xf8-\x{2ff}\x{370}-\x{37d}\x{37f}-\x{1fff}\x{200c}\x{200d}\x{2070}-\x{218f}"
    r"\x{2c00}-\x{2fef}\x{3001}-\x{d7ff}\x{f900}-\x{fdcf}\x{fdf0}-\x{fffd}\x{10000}-\x{effff}"
)
NAME = rf"^[{_NAME_START}][{_NAME_START}\-.0-9\xb7\x{{300}}-\x{{36f}}\x{{203f}}\x{{2040}}]*$"

IN_TEXT = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&apos;"}
IN_ATTRIBUTE = IN_TEXT | {"\t": "&#9;", "\n": "&#10;", "\r": "&#13;"}
_ENTITIES = {entity: character for character, entity in IN_TEXT.items()}


def escaped(texts: pl.Series, entities: dict[str, str]) -> pl.Series:
    return texts.str.replace_many(entities) if any_holds(texts, entities) else texts


def resolved(texts: pl.Series) -> pl.Series:
    """Entities and character references become characters, and an empty text is no value."""

    def resolve(texts: pl.Series) -> pl.Series:
        references = texts.str.extract_all("&#[^;]+;").explode().drop_nulls().unique()
        return texts.str.replace_many(_ENTITIES | {reference: _character(reference) for reference in references})

    texts = mended(texts, texts.str.contains("&", literal=True), resolve)
    return texts.set(texts == "", None)


def _character(reference: str) -> str:
    digits = re.sub("^&#x?0*|;$", "", reference)
    return chr(int(digits, 16 if "x" in reference else 10))
