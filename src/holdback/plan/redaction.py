"""A value from the environment may be a password, so in logs, reports and metrics its name stands for it."""

import re
from collections.abc import Mapping
from itertools import takewhile

_SHORTEST_SECRET = 4  # a shorter value would match all over ordinary text
_SHORTEST_BEGINNING = 8
_SURELY_A_BEGINNING = 80  # a shorter one may be a folder that two paths share


def redacted(text: str, secrets: Mapping[str, str]) -> str:
    names = {
        spelling: f"${{{name}}}"
        for name, value in secrets.items()
        if len(value) >= _SHORTEST_SECRET
        for spelling in (value, repr(value)[1:-1], f"${{{name}}}")  # the last, so that twice is as once
    }
    if any(spelling in text for spelling in names):
        pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        text = re.sub(pattern, lambda found: names[found[0]], text)
    for spelling, name in names.items():
        text = _without_beginnings(text, spelling, name) if spelling != name else text
    return text


def _without_beginnings(text: str, secret: str, name: str) -> str:
    """Messages cut a long value short, and what is left would still give much of it away."""
    start = text.find(head := secret[:_SHORTEST_BEGINNING])
    while start >= 0 and len(secret) > len(head):
        pairs = zip(text[start : start + len(secret)], secret, strict=False)
        end = start + sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
        if text.startswith("…", end) or end - start >= _SURELY_A_BEGINNING:
            text, end = text[:start] + name + text[end:], start + len(name)
        start = text.find(head, end)
    return text
