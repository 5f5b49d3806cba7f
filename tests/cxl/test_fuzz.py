import random
from itertools import product

import pytest

from fuzz.cxl import exercise, next_program
from holdback.cxl.builtins.table import builtins
from tests.cxl.harness import COLUMNS, total, value_of

COLUMN_OF = {type_.kind: name for name, type_ in COLUMNS.items()}


def columns_of(kinds):
    return [COLUMN_OF[kind] for kind in kinds] + ["thing"]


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
        "emit out = (0.0 + ((qty).clamp(rate, -1)).round(-1))",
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
    arguments = (["it => it"] if each.takes == "closure" else columns_of(each.kinds) for each in entry.parameters)
    for receiver, *given in product(columns_of(entry.receivers), *arguments):
        if not {"rate", "price"} <= {*given}:  # which do not mix
            assert value_of(f"{receiver}.{entry.name}({', '.join(given)})") in (None, True, "null")
