import random

import pytest

from fuzz.cxl import exercise, next_program
from holdback.cxl.builtins.table import builtins
from tests.cxl.harness import total, value_of

OF_TYPE = {
    "string": "name", "regex": "name", "text": "name", "value": "name", "int": "qty", "number": "rate", "moment": "day",
    "array": "tags", "map": "meta", "any": "thing", "closure": "it => it",
}  # fmt: skip


def test_random_programs_are_refused_or_run_alike_in_any_batch():
    choose, valid = random.Random(8), []
    for _ in range(120):
        if exercise(program := next_program(choose, valid)):
            valid.append(program)
    assert 20 < len(valid) < 100


@pytest.mark.parametrize(
    "program",
    [
        "emit each x in tags { emit out = meta.k }",
        pytest.param('emit out = name.try_date("' + "%Y%m%d" * 5000 + '")', id="long format"),
        "trace if ok (true).catch(at)",
        "emit out = [rate % 0.1, 1.0 % rate]",
    ],
)
def test_hard_programs_run(program):
    assert exercise(program)


def test_a_total_of_repeated_null_text_runs():
    source = 'emit out = count(true.to_date().format_date("k.j[0]".concat("12")).repeat(0 / (1 - 0)))'
    assert total(source, [{}]) == []


@pytest.mark.parametrize("entry", builtins(), ids=lambda entry: entry.signature)
def test_a_method_runs_on_a_lone_row_of_nulls(entry):
    """In a batch of one row Polars takes a column for a constant, and refuses some constants that are null."""
    receiver = entry.signature.partition(".")[0].partition("|")[0]
    arguments = ", ".join(OF_TYPE[parameter.takes] for parameter in entry.parameters)
    assert value_of(f"{OF_TYPE[receiver]}.{entry.name}({arguments})") in (None, True, "null")
