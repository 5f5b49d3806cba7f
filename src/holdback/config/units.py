"""Durations and memory sizes."""

import re

from holdback.errors import Refused

_MICROSECONDS = {"ms": 10**3, "s": 10**6, "m": 60 * 10**6, "h": 3600 * 10**6, "d": 86400 * 10**6}
_LONGEST = 3_000_000 * _MICROSECONDS["d"]  # keeps sums of times and durations within 64 bits


def parse_duration(text: str) -> int:
    """In microseconds."""
    found = re.fullmatch(r"([0-9]{1,18})(ms|s|m|h|d)", text.strip())
    if found and (length := int(found[1]) * _MICROSECONDS[found[2]]) <= _LONGEST:
        return length
    raise Refused(f"`{text}` is not a duration", at=text, remedy="write a whole number and ms, s, m, h or d, as in 15m")


def parse_memory(text: str) -> int:
    """In bytes."""
    found = re.fullmatch(r"([0-9]{1,18}(?:\.[0-9]+)?) ?(?:([kmg])i?)?b?", text.strip().lower())
    if not found:
        raise Refused(f"`{text}` is not a memory size", at=text, remedy="write bytes, or as in 512M, 512MiB or 1.5G")
    return int(float(found[1]) * 1024 ** " kmg".index(found[2] or " "))
