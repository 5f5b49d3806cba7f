"""Measuring JSON text without building its values: where one ends, how deep it is, and what is wrong with it."""

import re

import msgspec

from holdback.formats.input.fields import MAX_DEPTH, TOO_DEEP

WHITE = b" \t\r\n"
SMALLER = "set `record_path` to an array of smaller records"

_EXCERPT = 8  # bytes on each side of a fault
LONGEST_TOKEN = 12  # a pair of surrogates; a cut through a token can look like a fault
CLOSERS = {b"[": b"]", b"{": b"}"}
_AS_PARENTHESES = bytes.maketrans(b"[{]}", b"(())")
_NO_MARKS = bytes(set(range(256)) - set(b'"[]{}'))
_NEXT_MARK = re.compile(rb'(?:[^"\[\]{},]++|"[^"]*+")*+(.)', re.DOTALL)
_NEXT_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|"[^"]*+")*+(.)', re.DOTALL)
_any_value = msgspec.json.Decoder(msgspec.Raw).decode


class Malformed(Exception):
    def __init__(self, reason: str, offset: int) -> None:
        self.reason, self.offset = reason, offset


def explained(error: msgspec.DecodeError) -> tuple[str, int | None]:
    """The reason, and the offset just after the fault. There is none if the text merely stops too soon."""
    found = re.fullmatch(r"(?:JSON is malformed: )?(.*) \(byte (\d+)\)", str(error))
    return (found[1], int(found[2])) if found else ("it ends too soon", None)


def value_length(data: bytes, is_last: bool) -> int | None:
    """Of the value that `data` starts with, and the white space after it. None if it may go on."""
    try:
        _any_value(data)
    except RecursionError:
        raise Malformed(TOO_DEEP, 0) from None
    except msgspec.DecodeError as error:
        reason, offset = explained(error)
        if offset is None:
            return None
        near_cut = not is_last and offset > len(data) - LONGEST_TOKEN
        if reason == "trailing characters" and (data[:1] in CLOSERS or not near_cut):
            return offset - 1
        if near_cut:
            return None
        near = " ".join(data[max(0, offset - _EXCERPT) : offset + _EXCERPT].decode(errors="ignore").split())
        raise Malformed(f"the JSON is malformed: {reason}, near {near!r}", offset) from None
    return len(data) if is_last else None


def depth_of(value: bytes) -> int:
    """Counted no further than one past the limit."""
    brackets, depth = _brackets(_without_escapes(value)), 0
    while brackets and depth <= MAX_DEPTH:
        brackets, depth = brackets.replace(b"()", b""), depth + 1
    return depth


def count_values(value: bytes) -> int:
    """Each follows a comma or an opening bracket, outside any string."""
    marks = _without_escapes(value).translate(None, bytes(set(range(256)) - set(b'",[{'))).replace(b'""', b"")
    return len(re.sub(rb'"[^"]*"?', b"", marks))


def _without_escapes(data: bytes) -> bytes:
    return data.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in data else data


def _brackets(plain: bytes) -> bytes:
    """Those outside strings. Two quotes side by side change nothing, and nearly all quotes are such."""
    return re.sub(rb'"[^"]*"?', b"", plain.translate(_AS_PARENTHESES, _NO_MARKS).replace(b'""', b""))


def last_comma(members: bytes) -> int:
    """The offset of the last comma between these members of one container, or 0. It is sought from the end."""
    plain = _without_escapes(members)
    if plain.count(b'"') % 2:
        plain = plain[: plain.rfind(b'"')]
    brackets = _brackets(plain)
    depth, backwards, at = 2 * brackets.count(b"(") - len(brackets), plain[::-1], 0
    while found := (_NEXT_BRACKET if depth else _NEXT_MARK).match(backwards, at):
        at = found.end()
        if found[1] == b",":
            return len(plain) - at
        depth += 1 if found[1] in b"]}" else -1
    return 0
