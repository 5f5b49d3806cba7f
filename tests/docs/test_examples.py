"""Follows each page of the manual as a reader would: saves its files, makes its edits and types its commands."""

import re
from pathlib import Path

import pytest

from tests.cli.pages import DOCS
from tests.examples.console import type_commands
from tests.report.page.runs import edit

PAGES = ["tutorial.md", "groups.md", "pipeline.md", "nodes.md", "recipes.md", "clinker.md"]
# A block is about the file whose name ends the paragraph before it, or else about the last one so named.
BLOCK = re.compile(
    r"(?:`(?P<file>[\w./-]+\.\w+)`:\n\n)?(?P<whole>^```(?P<kind>\w*)\n(?P<text>.*?)^```)", re.DOTALL | re.MULTILINE
)


def side(diff, mark):
    return "".join(line[1:] or "\n" for line in diff.splitlines(keepends=True) if line[0] in (mark, " ", "\n"))


@pytest.mark.parametrize("page", PAGES)
def test_a_page_does_what_it_shows(page, folder, capsys):
    typed, file, saved = [], None, {}
    for block in BLOCK.finditer((DOCS / page).read_text()):
        if block["kind"] == "console":
            typed += type_commands(block["whole"], capsys)
            continue
        file = block["file"] or file
        if block["kind"] == "diff":
            edit(file, side(block["text"], "-"), side(block["text"], "+"))
        elif block["text"].startswith("  - "):  # nodes that end the file, in place of the last such
            Path(file).write_text(saved[file] + block["text"])
        else:
            assert block["file"], f"no file is named for:\n{block['whole']}"
            saved[file] = block["text"]
            Path(file).write_text(saved[file])
    assert any(command.startswith("holdback run") for command in typed)
