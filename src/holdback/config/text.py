"""A YAML scalar, kept as it was written."""

import re
from typing import Any

from holdback.errors import Place

_INT = re.compile(r"[-+]?[0-9]{1,100}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_BOOLS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}


class Text(str):
    """Text that can point back into its file."""

    place: Place | None = None
    bare = False  # written without quotes, so it may stand for a number or a boolean
    following: tuple[str, ...] = ()  # the file's lines that it spans

    @property
    def cut_by_comment(self) -> bool:
        """Whether YAML took for a comment a `#` that looks like part of the text, since no space follows it."""
        last = self.following[-1] if self.bare and self.following else ""
        return any(self.endswith(last[: mark.start()].split()[-1]) for mark in re.finditer(r"(?<=\S)\s+#\S", last))

    def place_of(self, offset: int) -> Place | None:
        """Where the character at `offset` stands, as nearly as quoting and folding allow."""
        if self.place is None:
            return None
        start = self.rfind("\n", 0, offset) + 1
        wanted = self[start:].partition("\n")[0]
        skipped = min(self.count("\n", 0, start), len(self.following) - 1)
        for number, line in enumerate(self.following[skipped:], skipped):
            column = line.find(wanted, self.place.column - 1 if number == 0 else 0)
            if wanted and column >= 0:
                return Place(self.place.file, self.place.line + number, column + offset - start + 1, line)
        return self.place


def plain(value: Any) -> Any:
    """What YAML 1.2 makes of a value whose type no model declares, such as a `default`."""
    match value:
        case dict():
            return {str(key): plain(item) for key, item in value.items()}
        case list():
            return [plain(item) for item in value]
        case Text(bare=True) if value in _BOOLS:
            return _BOOLS[value]
        case Text(bare=True) if _INT.fullmatch(value):
            return int(value)
        case Text(bare=True) if _FLOAT.fullmatch(value):
            return float(value)
        case Text():
            return str(value)
    return value
