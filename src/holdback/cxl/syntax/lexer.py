"""Cutting source text into tokens."""

import re
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from holdback.cxl.syntax.source import SYNTAX, Source, quoted
from holdback.values.types import MAX_INT

KEYWORDS = frozenset({
    "let", "emit", "if", "then", "else", "and", "or", "not", "match", "use", "as", "fn", "trace", "null", "true",
    "false", "now", "it", "filter", "distinct", "by", "for", "in", "_",
})  # fmt: skip

_TOKEN = r"""(?x)
      (?P<space>[ \t\r]+)
    | (?P<break>\n)
    | (?P<date>\#[0-9][0-9-]*\#?)
    | (?P<comment>\#[^\n]*)
    | (?P<number>[0-9]+(?:\.[0-9]+)?[A-Za-z0-9_]*)
    | (?P<fraction>(?<![\w)\]])\.[0-9]+)
    | (?P<name>[A-Za-z_][A-Za-z0-9_]*)
    | (?P<string>"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')
    | (?P<foreign>&&|\|\||<>|\*\*|//|::)
    | (?P<symbol>\?\?|=>|[=!<>]=|[-+*/%<>=.,:$()\[\]{}])
    | (?P<stray>.)
"""
_ESCAPES = {"\\": "\\", '"': '"', "'": "'", "n": "\n", "t": "\t", "r": "\r"}
_INSTEAD = {
    "&&": "write `and`",
    "&": "write `and`, or join text with `+`",
    "||": "write `or`, or join text with `+`",
    "|": "write `or`",
    "!": "write `not`",
    "<>": "write `!=`",
    "**": "multiply with `*`; there is no power operator",
    "//": "`/` already truncates Ints, and a comment starts with `#`",
    "::": "convert with a method, such as `.to_int()`",
    "?": "write `if a then b else c`, or `a ?? b` for a default",
    ";": "remove it: statements need no separator",
}


class Token(NamedTuple):
    kind: str  # "name", "literal", "break", "comment", "end", or a keyword or symbol itself
    text: str
    at: int
    value: int | Decimal | str | date | None = None  # a Float is a Decimal here, so that its digits are kept


def tokenize(source: Source) -> Iterator[Token]:
    for found in re.finditer(_TOKEN, source.text):
        text, at = found[0], found.start()
        match found.lastgroup:
            case "space":
                pass
            case "break" | "comment" as kind:
                yield Token(kind, text, at)
            case "name":
                yield Token(text if text in KEYWORDS else "name", text, at)
            case "symbol":
                yield Token(text, text, at)
            case "fraction":
                raise source.refusal(at, SYNTAX, f"{quoted(text)} is not a number", f"write it as 0{text[:60]}")
            case "number":
                yield Token("literal", text, at, _number(source, text, at))
            case "date":
                yield Token("literal", text, at, _date(source, text, at))
            case "string" if not re.search("[\ud800-\udfff]", text):
                body = re.sub(r"\\(.)", lambda pair: _ESCAPES.get(pair[1], pair[0]), text[1:-1])
                yield Token("literal", text, at, body)
            case "string":
                raise source.refusal(at, SYNTAX, "this string is not UTF-8 text", "write it in UTF-8")
            case _ if text in "\"'":
                raise source.refusal(at, SYNTAX, "this string is never closed", f"end it with {text} on the same line")
            case _:
                shown = quoted(text) if text.isprintable() else ascii(text)
                remedy = _INSTEAD.get(text, "remove it; names hold only ASCII letters, digits and `_`")
                raise source.refusal(at, SYNTAX, f"{shown} is not part of CXL", remedy)
    yield Token("end", "", len(source.text.rstrip()))


def _number(source: Source, text: str, at: int) -> int | Decimal:
    if not text.replace(".", "").isdigit():
        raise source.refusal(at, SYNTAX, f"{quoted(text)} is not a number", "write plain digits, as in 1000 or 0.25")
    number = Decimal(text)
    if "." in text:
        return number
    if number > MAX_INT:
        raise source.refusal(at, SYNTAX, f"{quoted(text)} is too large for an Int", "add `.0` to make it a Float")
    return int(number)


def _date(source: Source, text: str, at: int) -> date:
    parts = re.fullmatch(r"#(\d{4})-(\d\d?)-(\d\d?)#", text)
    if not parts:
        remedy = "write a date as #2031-02-03#, or put a space after the `#` of a comment"
        raise source.refusal(at, SYNTAX, f"{quoted(text)} is not a date", remedy)
    try:
        return date(*map(int, parts.groups()))
    except ValueError:
        raise source.refusal(at, SYNTAX, f"{text} is not a real date", "write it as #year-month-day#") from None
