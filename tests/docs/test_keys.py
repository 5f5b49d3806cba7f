import re

import pytest

from tests.cli.pages import DOCS
from tests.docs.keys import MODELS, PAGES, TABLE, current


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_tables_of_keys_are_current_and_give_each_a_meaning(page):
    assert page.read_text() == current(page), "run: python -m tests.docs.keys"
    rows = [row for _, rows in TABLE.findall(page.read_text()) for row in rows.splitlines()]
    assert rows
    assert [row for row in rows if row.endswith("|  |")] == []


def test_the_manual_names_every_key_of_every_model():
    pages = [*PAGES, DOCS / "clinker.md", *(DOCS / "formats").glob("*.md")]
    code = [part for page in pages for part in re.findall(r"```.*?```|`[^`]+`", page.read_text(), re.DOTALL)]
    words = set(re.findall(r"\w+", " ".join(code)))
    keys = [(name, field.encode_name) for name, model in MODELS.items() for field in model.fields]
    assert [(name, key) for name, key in keys if key not in words] == []
