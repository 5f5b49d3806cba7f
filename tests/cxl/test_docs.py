import re
from decimal import Decimal
from pathlib import Path

import pytest

from holdback.cxl.builtins.manual import page
from holdback.cxl.builtins.table import builtins
from tests.cxl.harness import run, value_of
from tests.cxl.reference import text

DOCS = Path(__file__).parents[2] / "docs"
EXAMPLES = re.findall(r"```cxl\n(.*?)```", (DOCS / "cxl.md").read_text(), re.DOTALL)


def shown(value):
    return "null" if value is None else text(value)


@pytest.mark.parametrize("entry", builtins(), ids=lambda entry: entry.signature)
def test_the_example_of_a_method_gives_its_result(entry):
    assert entry.doc
    assert f".{entry.name}(" in entry.example
    assert shown(value_of(entry.example)) == entry.gives


def test_the_page_of_methods_is_current():
    assert (DOCS / "cxl-builtins.md").read_text() == page()


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_the_manual_shows_what_its_examples_emit(example):
    ((row,),) = run(example, [{"qty": 3, "price": Decimal("2.50"), "name": "tea", "tags": ["hot", "new"]}])
    assert {name: shown(value) for name, value in row.items()} == dict(re.findall(r"emit (\w+) = .*# (.*)", example))
