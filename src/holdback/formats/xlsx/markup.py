"""The XML of a sheet, or of a workbook's list of texts, as a string for each element that matters.

Expat has checked it, and its few elements are known, so it can be cut at their start tags. That makes a fifth as many
pieces as the general XML reader would.
"""

import re
from collections.abc import Iterator, Sequence
from html import escape

import polars as pl

from holdback.formats.input.reader import MAX_RECORD_BYTES
from holdback.formats.xlsx.workbook import MIB, Workbook
from holdback.formats.xml.syntax import resolved
from holdback.values.series import mended, one_text

_ASIDE = re.compile(rb"<!--.*?-->|<\?.*?\?>|<!\[CDATA\[(.*?)\]\]>|(<[!?].*)", re.DOTALL)
_PREFIX = r"<(/?)[^\s<>/:]+:"
_TEXT = r"<[vt](?:\s[^>/]*)?>([^<]*)"
_PHONETIC_GUIDE = r"(?s)<rPh[^>]*[^/]>.*?</rPh"


def elements(book: Workbook, part: str, names: Sequence[str], size: int) -> Iterator[pl.Series]:
    """Each runs from the name in its start tag to the next of them. A run has whole elements of the first name."""
    starts = {f"<{name}{after}": f"\0{name}{after}" for name in names for after in " \t\n/>"}
    last_start = re.compile(rf"(?s).*(<(?:[^\s<>/:]+:)?{names[0]}[\s/>])".encode())
    held, done = b"", False
    with book.document(part) as document:
        while not document.ended:
            data = document.read(max(size, min(len(held), MIB)))
            if done:
                continue  # what follows a sheet's rows is only checked
            data, unfinished = _without_asides(held + data)
            closing = re.search(rb"</(?:[^\s<>:]+:)?sheetData", data) if b"sheetData" in data else None
            done = document.ended or closing is not None
            found = None if done else last_start.match(data)
            end = closing.start() if closing else len(data) if done else found.start(1) if found else 0
            if len(held := data[end:] + unfinished) > MAX_RECORD_BYTES:
                raise book.too_large(f"a row or text of over {MAX_RECORD_BYTES // MIB} MiB")
            text = one_text(data[:end])
            if text.str.contains(f":(?:{'|'.join(names)})[ \t\n/>]").item():
                text = text.str.replace_all(_PREFIX, "<$1")
            if len(run := text.str.replace_many(starts).str.split("\0").explode()[1:]):
                yield run


def texts_in(contents: pl.Series) -> pl.Series:
    """The value or text that each holds, or null."""
    texts = contents.str.extract(_TEXT)
    if len(formatted := contents.str.contains("<r", literal=True).arg_true()):  # these have it in several parts
        parts = contents.gather(formatted).str.replace_all(_PHONETIC_GUIDE, "").str.extract_all(_TEXT)
        texts.scatter(formatted, parts.list.join("").str.replace_all("<[^>]*>", ""))
    texts = resolved(texts)
    return mended(texts, texts.str.contains("_x", literal=True), _unescaped)


def _without_asides(data: bytes) -> tuple[bytes, bytes]:
    """Comments and instructions go, and CDATA becomes text. One that is still open at the end is given apart."""
    unfinished = b""

    def plain(aside: re.Match[bytes]) -> bytes:
        nonlocal unfinished
        unfinished = aside[2] or b""
        return escape((aside[1] or b"").decode(), quote=False).encode()

    return (_ASIDE.sub(plain, data) if b"<!" in data or b"<?" in data else data), unfinished


def _unescaped(texts: pl.Series) -> pl.Series:
    """A workbook spells the characters that XML cannot hold as in _x000D_. Half of a surrogate pair is left alone."""
    spelled = texts.str.extract_all("_x(?i:[0-9a-cef][0-9a-f]|d[0-7])[0-9A-Fa-f]{2}_").explode().drop_nulls().unique()
    return texts.str.replace_many({each: chr(int(each[2:6], 16)) for each in spelled}) if len(spelled) else texts
