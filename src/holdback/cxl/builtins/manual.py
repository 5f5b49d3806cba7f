"""The page that lists the methods: python -m holdback.cxl.builtins.manual > docs/cxl-builtins.md."""

import sys
from itertools import groupby

from holdback.cxl.builtins.table import Builtin, builtins

_INTRODUCTION = """\
# CXL methods

<!-- Made by `python -m holdback.cxl.builtins.manual`. Edit the table in the source, not this page. -->

The methods of [the expression language](cxl.md). Unless its entry says otherwise, a method gives null when its receiver
or an argument is null, or is an Any that holds the wrong type. `?` marks an argument that may be left out and `…` one
that may be repeated. `value` and `any` stand for every type, `text` for a String or an Any, and `same` for the
receiver's type.
"""


def page() -> str:
    lines = [_INTRODUCTION]
    for topic, entries in groupby(builtins(), lambda entry: entry.topic):
        about = sys.modules[f"{__package__}.{topic}"].__doc__ or ""
        lines += [f"## {topic.title()}\n", f"{about}\n", "| Method | What it gives | Example |", "|---|---|---|"]
        lines += [*map(_row, entries), ""]
    return "\n".join(lines)


def _row(entry: Builtin) -> str:
    cells = [f"`{entry.signature}`", entry.doc, f"`{entry.example}` → `{entry.gives}`"]
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


if __name__ == "__main__":
    sys.stdout.write(page())
