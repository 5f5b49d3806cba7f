"""Small pieces of English, and the user's text made fit for a message."""

import re

# Controls other than the line feed, and the marks that reorder or break the text around them.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: str) -> str:
    """Characters that a terminal or a browser would act on are spelled out, as `\\x1b`."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def some(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def grouped(number: str) -> str:
    """An exact sum, with its thousands set apart."""
    return re.sub(r"^(-?)(\d+)", lambda found: f"{found[1]}{int(found[2]):,}", number)
