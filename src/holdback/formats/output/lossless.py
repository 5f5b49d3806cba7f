"""For a file that must take any row at all, as the dead-letter file must."""

import polars as pl

from holdback.formats.output.json_text import JsonValues
from holdback.formats.output.series import contents
from holdback.values import ANY, CONTAINERS, Kind, holds
from holdback.values.boxes import TAGS
from holdback.values.series import evaluate, listed, mended


def unnested(names: pl.Series) -> pl.Series:
    """Spelled so that JSON takes each for one key, which then cannot clash with another."""
    return names.str.replace_many(["\\", "."], ["\\\\", "\\."])


def always_writable(extras: pl.Series, nests: bool) -> pl.Series:
    """In a format that has only cells, an array or a map becomes its JSON text."""
    rows, keys, values = contents(extras)
    if nests:
        keys = unnested(keys)
    elif (nested := evaluate(values, holds(pl.first(), *CONTAINERS))).any():
        values = mended(values, nested, lambda boxes: TAGS[Kind.STRING] + JsonValues().text(boxes, ANY))
    else:
        return extras
    return listed(pl.DataFrame({"key": keys, "value": values}).to_struct(), rows, len(extras)).alias(extras.name)
