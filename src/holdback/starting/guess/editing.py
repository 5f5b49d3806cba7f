"""Changing one word of a pipeline file, and no other byte."""

import re
from pathlib import Path

from holdback.errors import Fatal
from holdback.plan.document import Document

_LINE = r"[^\r\n]*(?:\r\n?|\n)"
_ANCHORS_AND_TAGS = r"^(?:[&!]\S*\s+)*"


def word_offset(document: Document, scalar: str, word: str) -> int | None:
    """Where a word of a YAML scalar is written.

    The scalar's place is in the text after `${NAME}` was replaced, so the word is found again by its rank.
    """
    written, expanded, place = document.text, document.expanded, getattr(scalar, "place", None)
    offsets = [found.start() for found in re.finditer(word, written)]
    if place is None or len(offsets) != expanded.count(word) or re.search(rf"\$\{{[^}}\n]*{word}", written):
        return None
    start = sum(map(len, re.findall(_LINE, expanded)[: place.line - 1])) + place.column - 1
    after = re.sub(_ANCHORS_AND_TAGS, "", expanded[start:]).count(word)
    return offsets[-after] if after else None


def replace_word(document: Document, scalar: str, word: str, replacement: str) -> None:
    """The file is never seen half written, and keeps its mode and byte order mark."""
    path, text, start = Path(document.path).resolve(), document.text, word_offset(document, scalar, word)
    assert start is not None
    edited = text[:start] + replacement + text[start + len(word) :]
    staged = path.with_name(f".{path.name}.guess")
    try:
        data = path.read_bytes()
        if data.decode("utf-8-sig", "replace") != text:
            raise Fatal(f"{document.path} changed while its input was read", remedy="run the command again")
        path.copy(staged, preserve_metadata=True).write_bytes(data.replace(text.encode(), edited.encode()))
        staged.replace(path)
    except OSError as error:
        staged.unlink(missing_ok=True)
        raise Fatal(f"cannot write {document.path}: {error.strerror}", remedy="edit it by hand") from None
