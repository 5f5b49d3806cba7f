import random

import pytest

from fuzz.cxl import exercise, next_program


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
