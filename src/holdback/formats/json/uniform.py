"""A short cut, twice as fast, for records that differ only in their values, as most programs write them.

One regex shows that a whole piece follows its first record. Cutting the piece after each key then gives the columns,
and no Python object is made for any record. Other pieces are left to the general reader, which gives the same cells.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from holdback.formats.input.fields import MAX_NAME_BYTES
from holdback.formats.input.reader import MAX_RECORD_BYTES
from holdback.formats.json.syntax import WHITE, Malformed, value_length
from holdback.values import LINE
from holdback.values.series import one_text

_LONGEST, _WIDEST, _DEEPEST = 2**14, 200, 8  # bytes, fields and levels of the first record

_ESCAPE = r"\\(?:[/bfnrt]|u(?i:[0-9a-cef]H{3}|d[0-7]H{2}|d[89ab]H{2}(?-i:\\u)d[c-f]H{2}))".replace("H", "[0-9a-f]")
_NUMBER = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?"
_SCALAR = rf'(?:"(?:[^"\\\x00-\x1f]|{_ESCAPE})*"|{_NUMBER}|true|false|null)'
_AFTER_KEY = re.compile(r'(?P<value>"[^"]*"|[\w.+-]*)(?P<rest>(?P<marks>[\s,{}]*)"(?P<key>[^"\\]*))')


class _Member(NamedTuple):
    """What stands between the colon of one key and the end of the next."""

    name: str | None  # dotted; None for an object, which has members in place of a value
    rest: str  # what follows the value

    @property
    def pattern(self) -> str:
        return ("" if self.name is None else _SCALAR) + pl.escape_regex(self.rest)


def uniform_values(data: bytes, in_array: bool, whole: Sequence[str]) -> tuple[pl.Series, dict[str, pl.Series]] | None:
    """Each record's LINE, and the JSON texts of each field. `data` is UTF-8, with LF for each line end.

    `whole` names the objects that must not give way to their members.
    """
    if len(data) > MAX_RECORD_BYTES or not (first := _first_record(data, in_array)):
        return None
    record, separator = first
    if not (found := re.search(r'"\s*:\s*', record)):
        return None
    colon = found[0]  # with the quote before it, so only the very start of a string can be mistaken for it
    head, *parts = _unambiguous(record.encode(), colon).item().split(colon)
    # Every record, the last one too, is followed by the start of another.
    parts[-1] += separator + head
    if not (members := _members(head, parts, whole)):
        return None
    text = _unambiguous(data.rstrip(WHITE) + (separator + head).encode(), colon)
    pattern = "".join(pl.escape_regex(colon) + member.pattern for member in members)
    if not text.str.contains(f"^{pl.escape_regex(head)}(?:{pattern})+$").item():
        return None
    cut = text.str.split(colon).explode()[1:]
    values = {
        name: cut.gather_every(len(members), place).str.head(-len(rest))
        for place, (name, rest) in enumerate(members)
        if name is not None
    }
    rows = pl.int_range(len(cut) // len(members), dtype=pl.UInt32, eager=True)
    return (rows * (record + separator).count("\n") + 1).alias(LINE), values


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
    return record.decode(), between[0].decode()


def _unambiguous(data: bytes, colon: str) -> pl.Series:
    """The same JSON, spelled so that no string holds a quote or starts like `colon`."""
    if b"\\" in data:
        data = data.replace(b"\\\\", b"\\u005c").replace(b'\\"', b"\\u0022")
    text, twice = one_text(data), colon + colon
    if text.str.contains(twice, literal=True).item():  # far cheaper than a replacement that finds nothing
        return text.str.replace_all(twice, colon + colon.replace(":", "\\u003a"), literal=True)
    return text


def _members(head: str, parts: list[str], whole: Sequence[str]) -> list[_Member] | None:
    """None for a record with an array, or with names that the general reader must judge."""
    key, prefixes, names, members = head.partition('"')[2], [""], set[str](), list[_Member]()
    for part in parts:
        name = prefixes[-1] + key
        if not (found := _AFTER_KEY.fullmatch(part)) or name in names or len(name.encode()) > MAX_NAME_BYTES:
            return None
        names.add(name)
        if not found["value"]:
            if name in whole or len(prefixes) > _DEEPEST:
                return None
            prefixes.append(f"{name}.")
        members.append(_Member(name if found["value"] else None, found["rest"]))
        for _ in range(found["marks"].count("}")):
            prefixes.pop()
        key = found["key"]
    return members if sum(member.name is not None for member in members) <= _WIDEST else None
