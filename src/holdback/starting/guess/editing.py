"""Putting a proposed type in the pipeline file, and changing no other byte."""

import re
from collections.abc import Sequence
from pathlib import Path

from holdback.commit.publication.disk import failing_to, replace_whole
from holdback.errors import Fatal, Place
from holdback.formats.schema import Nullable
from holdback.plan.document import Document
from holdback.starting.guess.candidates import Candidate

_WORD = "numeric"
_LINE = r"[^\r\n]*(?:\r\n?|\n)"
_ANCHORS_AND_TAGS = r"^(?:[&!]\S*\s+)*"


def write_type(document: Document, selected: Sequence[Candidate], candidates: Sequence[Candidate]) -> str | None:
    """If the file must stay as it is, gives the reason."""
    one, *others = selected
    if others:
        return "it takes one column at a time; choose one with --field"
    if isinstance(one.config.schema, str):
        return f"`{one.field}` is declared in a schema file; edit that file"
    if one.evidence.proposed_type is None:
        return f"`{one.field}` is unresolved"
    if [_place(other) for other in candidates].count(_place(one)) > 1:
        return f"`{one.field}` shares its declaration with another column, through an alias"
    if (start := _offset(document, _place(one))) is None:
        return f"a `${{NAME}}` hides where the type of `{one.field}` is written"
    edited = document.text[:start] + one.evidence.proposed_type + document.text[start + len(_WORD) :]
    # A rename would replace a read-only file too, so the file is opened for writing.
    with failing_to(f"write {document.path}"), Path(document.path).open("r+b") as file:
        data = file.read()  # with its byte order mark
        if data.decode("utf-8-sig", "replace") != document.text:
            raise Fatal(f"{document.path} changed while its input was read", remedy="run the command again")
        replace_whole(Path(document.path), data.replace(document.text.encode(), edited.encode()))
    return None


def _place(candidate: Candidate) -> Place | None:
    """Of the YAML scalar that holds the word."""
    declared = candidate.evidence.column.type
    return getattr(declared.nullable if isinstance(declared, Nullable) else declared, "place", None)


def _offset(document: Document, place: Place | None) -> int | None:
    """The place is in the text after `${NAME}` was replaced, so the word is found in the file by its rank."""
    written, expanded = document.text, document.expanded
    offsets = [found.start() for found in re.finditer(_WORD, written)]
    if place is None or len(offsets) != expanded.count(_WORD) or re.search(rf"\$\{{[^}}\n]*{_WORD}", written):
        return None
    start = sum(map(len, re.findall(_LINE, expanded)[: place.line - 1])) + place.column - 1
    after = re.sub(_ANCHORS_AND_TAGS, "", expanded[start:]).count(_WORD)
    return offsets[-after] if after else None
