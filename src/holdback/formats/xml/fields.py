"""From the tags of records to dotted fields."""

import polars as pl

from holdback.formats.input.fields import KEY, MAX_NAME_BYTES, VALUE, Fields
from holdback.formats.xml.cutter import Run
from holdback.formats.xml.syntax import resolved
from holdback.formats.xml.tags import DEPTH, OPENS, TAG, TEXT, WHITE
from holdback.values import LINE

# An entry is an element, an attribute or, with neither of these flags, the text of an element that has attributes.
STARTS = pl.col("starts")  # an occurrence of its field
HOLDER = pl.col("holder")  # it only marks that start, and is no field itself

HAS_TEXT = TEXT.str.contains(f"[^{WHITE}]")
_ELEMENT, _LEVEL = pl.col("element"), pl.col("level")
_ATTRIBUTE = f"""[^{WHITE}=]+[{WHITE}]*=[{WHITE}]*(?:"[^"]*"|'[^']*')"""


def fields_of(run: Run, attribute_prefix: str) -> Fields:
    tags = run.tags.with_row_index("element")
    elements = _with_keys(_elements(tags), run)
    has_attributes = pl.col("has_attributes")
    holder = pl.col("has_children") & VALUE.is_null()
    inner = elements.filter(_LEVEL > 0)
    entries = inner.select("element", "row", "key", "value", starts=~has_attributes, holder=holder)
    if (bearers := elements.filter(has_attributes)).height:
        marks = bearers.filter(_LEVEL > 0).select("element", "row", "key", value=pl.lit(None, pl.String))
        attributes = _attributes(bearers, attribute_prefix).with_columns(starts=True, holder=False)
        entries = pl.concat([marks.with_columns(starts=True, holder=True), attributes, entries])
        entries = entries.sort("element", maintain_order=True)
    return Fields(run.records, entries.drop("element"), run.blame)


def _elements(tags: pl.DataFrame) -> pl.DataFrame:
    """Each with its own text as `value`."""
    is_open = OPENS & ~TAG.str.ends_with("/")
    elements = tags.filter(OPENS).select(
        "element",
        "row",
        "name",
        "level",
        "tag",
        value=pl.when(is_open).then(TEXT),
        has_children=_LEVEL.shift(-1, fill_value=0) > _LEVEL,
        has_attributes=TAG.str.contains("=", literal=True),
    )
    if tags.select((~is_open & (DEPTH > 0) & HAS_TEXT).any()).item():  # text that follows a child, comment or CDATA
        owner = pl.when(is_open).then(_ELEMENT).forward_fill().over(DEPTH)
        parts = tags.filter(DEPTH > 0).select(owner.alias("element"), TEXT).filter(TEXT != "")
        texts = parts.group_by("element").agg(value=TEXT).with_columns(VALUE.list.join(""))
        elements = elements.drop("value").join(texts, on="element", how="left", maintain_order="left")
    return elements.with_columns(value=resolved(elements["value"].str.strip_chars(WHITE)))


def _with_keys(elements: pl.DataFrame, run: Run) -> pl.DataFrame:
    keys, levels = elements["name"].clone(), elements["level"]
    above = (levels == 1).arg_true()
    for level in range(2, elements.select(_LEVEL.max()).item() + 1):
        places = (levels == level).arg_true()
        parents = above.gather(above.search_sorted(places) - 1)
        prefixes = keys.gather(parents)
        for parent in parents.filter(prefixes.str.len_bytes() > MAX_NAME_BYTES).head(1):
            fault = f"the dotted name of an element is longer than the limit of {MAX_NAME_BYTES} bytes"
            raise run.blame(run.records[LINE][elements["row"][parent]], fault, "lengthen `record_path`")
        keys, above = keys.scatter(places, prefixes + "." + keys.gather(places)), places
    return elements.with_columns(key=keys).drop("name")


def _attributes(elements: pl.DataFrame, prefix: str) -> pl.DataFrame:
    found = elements.select("element", "row", "key", "level", TAG.str.extract_all(_ATTRIBUTE)).explode("tag")
    names, quoted = found["tag"].str.splitn("=", 2).struct.unnest()
    values = quoted.str.strip_chars_start(WHITE).str.slice(1).str.head(-1).str.replace_all("[\t\n]", " ")
    owner = pl.when(_LEVEL > 0).then(KEY + ".").otherwise(pl.lit(""))
    key = owner + pl.lit(prefix) + names.str.strip_chars_end(WHITE)
    return found.select("element", "row", key=key, value=resolved(values))
