"""Writes the pages of the manual that are made from the source: python -m tests.cli.pages"""

import argparse
from pathlib import Path

from holdback.cli import parser
from holdback.report.codes import CODES

DOCS = Path(__file__).parents[2] / "docs"
NOTICE = "<!-- Made from the source by `python -m tests.cli.pages`. -->"
EXIT_CODES = """| Exit code | Meaning |
|---|---|
| 0 | Done |
| 1 | Refused: the arguments, the pipeline, or what it asks of its files |
| 2 | Published, with dead letters |
| 3 | Stopped by failing rows; nothing is published |
| 4 | An input cannot be read, or an output cannot be written; nothing is published |
| 130 | Cancelled; nothing is published |"""


def table(heads, rows):
    lines = [heads, ["---"] * len(heads), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def spelled(action):
    value = action.metavar or ("|".join(action.choices) if action.choices else action.dest.upper())
    value = f"{value[0]} [{value[1]} ...]" if isinstance(value, tuple) else value
    if not action.option_strings:
        return f"`{value}`"
    value = {0: "", "?": f" [{value}]"}.get(action.nargs, f" {value}")
    return ", ".join(f"`{flag}{value}`" for flag in action.option_strings)


def sections(command, words, told):
    """A flag that an earlier command has explained in the same words is only named."""
    for group in (one for one in command._actions if isinstance(one, argparse._SubParsersAction)):
        for choice in group._choices_actions:
            own, name = group.choices[choice.dest], f"{words} {choice.dest}"
            yield f"## `{name}`"
            yield " ".join(filter(None, [f"{choice.help[0].upper()}{choice.help[1:]}.", own.epilog]))
            shown = [one for one in own._actions if one.dest != "help" and one.help not in (None, argparse.SUPPRESS)]
            again = [one for one in shown if one.option_strings and (spelled(one), one.help) in told]
            if new := [(spelled(one), one.help) for one in shown if one not in again]:
                yield table(["Argument", "Meaning"], new)
            if again:
                yield "As above: " + ", ".join(f"`{one.option_strings[0]}`" for one in again) + "."
            told.update(new)
            yield from sections(own, name, told)


def cli_page():
    return "\n\n".join(["# The command line", NOTICE, EXIT_CODES, *sections(parser(), "holdback", set())]) + "\n"


def codes_page():
    about = "An error starts with E and a warning with W. `holdback explain --code E216` prints one of them."
    rows = [(code.code, code.meaning, code.correction) for code in CODES.values()]
    return "\n\n".join(["# Diagnostic codes", NOTICE, about, table(["Code", "Meaning", "What to do"], rows)]) + "\n"


PAGES = {"cli.md": cli_page, "codes.md": codes_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (DOCS / name).write_text(page())
