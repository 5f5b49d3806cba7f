"""A short cut for records that differ only in their values, as most programs write them.

One regex shows that a whole piece follows its first record. Splitting it at the quotes then gives the columns, and no
Python object is made for any record. Every other piece is left to the general reader, which gives the same cells.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import polars as pl

from holdback.formats.input.fields import MAX_NAME_BYTES
from holdback.formats.input.header import extras_column
from holdback.formats.input.reader import MAX_RECORD_BYTES
from holdback.formats.json.shape import JsonShape
from holdback.formats.json.syntax import Malformed, value_length
from holdback.formats.json.values import boxes_of, cells_of, strings_of
from holdback.values import BOXED, LINE, Kind
from holdback.values.boxes import TAGS
from holdback.values.series import mended, one_text

_LONGEST, _WIDEST, _DEEPEST = 2**14, 200, 8
_QUOTED_KINDS = (Kind.STRING, Kind.DATE, Kind.DATETIME)
_NULL = "\0"  # stands between quotes for null, so that every record has as many of them

_MEMBER = re.compile(r'("([^"]*)"\s*:\s*)("[^"]*"|[{\[]|[^\s,}]+)|\}')
_ESCAPE = r"\\(?:[/bfnrt]|u(?i:[0-9a-cef]H{3}|d[0-7]H{2}|d[89ab]H{2}(?-i:\\u)d[c-f]H{2}))".replace("H", "[0-9a-f]")
_STRING = rf'"(?:(?:[^"\\\x00-\x1f]|{_ESCAPE})*|\x00)"'
_BARE = r"(?:-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?|true|false|null)"


class _Slot(NamedTuple):
    name: str
    lead: str  # its key and colon
    start: int
    end: int
    quoted: bool


def uniform_cells(data: bytes, in_array: bool, shape: JsonShape) -> pl.DataFrame | None:
    """`data` is UTF-8, with LF for each line end."""
    if len(data) > MAX_RECORD_BYTES or b"\0" in data or not (framing := _first_record(data, in_array)):
        return None
    model, separator = framing
    if not (slots := _slots(model, shape)):
        return None
    edges = [0, *(edge for slot in slots for edge in (slot.start, slot.end)), len(model)]
    literals = [model[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    opening = literals[0].partition('"')[0]
    literals[-1] += separator + opening
    body = data.removesuffix(b"\n") if not in_array else data.rstrip()
    text = _regular(_with_plain_quotes(body) + (separator + opening).encode(), slots)
    values = (_STRING if slot.quoted else _BARE for slot in slots)
    record = "".join(value + pl.escape_regex(literal) for value, literal in zip(values, literals[1:], strict=True))
    head = pl.escape_regex(literals[0].removeprefix(opening))
    if not text.str.contains(f"^{pl.escape_regex(opening)}(?:{head}{record})+$").item():
        return None
    columns = _columns(text, slots, literals)
    height = len(columns[slots[0].name])
    strings = partial(_strings, may_be_null=_has(text, _NULL), may_be_escaped=b"\\" in data)
    lines = pl.int_range(height, dtype=pl.UInt32, eager=True) * (model + separator).count("\n") + 1
    return _cells(lines.to_frame(LINE), columns, slots, shape, strings)


def _first_record(data: bytes, in_array: bool) -> tuple[str, str] | None:
    """It, and what stands between it and the next."""
    try:
        length = value_length(data[:_LONGEST], False)
    except Malformed:
        return None
    if length is None or not data.startswith(b"{"):
        return None
    record = data[:length].rstrip()
    between = re.compile(rb"[ \t\n]*,[ \t\n]*" if in_array else rb"[ \t]*\n").match(data, len(record))
    if between is None or (not in_array and b"\n" in record):
        return None
    return _with_plain_quotes(record).decode(), between[0].decode()


def _with_plain_quotes(data: bytes) -> bytes:
    """Every quote that is left opens or closes a string."""
    return data.replace(b"\\\\", b"\\u005c").replace(b'\\"', b"\\u0022") if b"\\" in data else data


def _slots(model: str, shape: JsonShape) -> list[_Slot] | None:
    kinds = {column.field: column.kind for column in shape.columns}
    prefixes, names, slots = [""], set[str](), list[_Slot]()
    for found in _MEMBER.finditer(model):
        lead, key, value = found.groups()
        if lead is None:
            prefixes.pop()
            continue
        name = prefixes[-1] + key
        if name in names or value == "[" or re.search(r"^[\s,:}]|\\", key) or len(name.encode()) > MAX_NAME_BYTES:
            return None
        names.add(name)
        if value != "{":
            quoted = value[0] == '"' or (value == "null" and kinds.get(name, Kind.STRING) in _QUOTED_KINDS)
            slots.append(_Slot(name, lead, *found.span(3), quoted))
        elif kinds.get(name) in (Kind.MAP, Kind.ANY) or len(prefixes) > _DEEPEST:
            return None
        else:
            prefixes.append(name + ".")
    return slots if len(slots) <= _WIDEST else None


def _regular(data: bytes, slots: list[_Slot]) -> pl.Series:
    text = one_text(data)
    nulls = {f"{slot.lead}null": f'{slot.lead}"{_NULL}"' for slot in slots if slot.quoted}
    return text.str.replace_many(nulls) if nulls and _has(text, "null") else text


def _columns(text: pl.Series, slots: list[_Slot], literals: list[str]) -> dict[str, pl.Series]:
    """The JSON texts of each slot, less their quotes."""
    parts = text.str.split('"').explode()
    stride = sum(literal.count('"') for literal in literals) + 2 * sum(slot.quoted for slot in slots)
    columns, quotes = {}, 0
    for slot, before, after in zip(slots, literals, literals[1:], strict=False):
        quotes += before.count('"') + slot.quoted
        values = parts.gather_every(stride, quotes)
        if not slot.quoted:
            values = values.str.strip_prefix(before.rpartition('"')[2]).str.strip_suffix(after.partition('"')[0])
        columns[slot.name], quotes = values, quotes + slot.quoted
    return columns


def _cells(
    records: pl.DataFrame,
    columns: dict[str, pl.Series],
    slots: list[_Slot],
    shape: JsonShape,
    strings: Callable[[pl.Series], pl.Series],
) -> pl.DataFrame:
    quoted = {slot.name for slot in slots if slot.quoted}
    cells = []
    for column in shape.columns:
        if (values := columns.get(column.field)) is None:
            values = cells_of(pl.repeat("null", records.height, eager=True), column)
        elif column.field not in quoted:
            values = cells_of(values, column)
        elif column.multiple or column.kind in BOXED:
            values = cells_of(('"' + values + '"').replace(f'"{_NULL}"', "null"), column)
        else:
            values = strings(values)
        cells.append(values.alias(column.name))
    if not shape.extras:
        return records.hstack(cells)
    declared = {column.field for column in shape.columns}
    boxes = {
        name: pl.lit(TAGS[Kind.STRING] + strings(values) if name in quoted else boxes_of(values))
        for name, values in columns.items()
        if name not in declared
    }
    return records.hstack(cells).with_columns(extras_column(boxes))


def _has(text: pl.Series, part: str) -> bool:
    return bool(text.str.contains(part, literal=True).item())


def _strings(values: pl.Series, may_be_null: bool, may_be_escaped: bool) -> pl.Series:
    values = values.set(values == _NULL, None) if may_be_null else values
    if not may_be_escaped:
        return values
    return mended(values, values.str.contains("\\", literal=True), lambda escaped: strings_of('"' + escaped + '"'))
