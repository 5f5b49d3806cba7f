"""XML's rules for names and characters."""

import polars as pl

FORBIDDEN = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"

_NAME_START = (
    r":A-Z_a-z\xc0-\xd6\xd8-\xf6\xf8-\x{2ff}\x{370}-\x{37d}\x{37f}-\x{1fff}\x{200c}\x{200d}\x{2070}-\x{218f}"
    r"\x{2c00}-\x{2fef}\x{3001}-\x{d7ff}\x{f900}-\x{fdcf}\x{fdf0}-\x{fffd}\x{10000}-\x{effff}"
)
NAME = rf"^[{_NAME_START}][{_NAME_START}\-.0-9\xb7\x{{300}}-\x{{36f}}\x{{203f}}\x{{2040}}]*$"

IN_TEXT = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&apos;"}
IN_ATTRIBUTE = IN_TEXT | {"\t": "&#9;", "\n": "&#10;", "\r": "&#13;"}


def escaped(texts: pl.Series, entities: dict[str, str]) -> pl.Series:
    return texts.str.replace_many(entities)
