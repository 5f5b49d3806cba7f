"""Past a limit comes a short refusal. `measure.py` gives its time and memory."""

from pathlib import Path

import pytest

from holdback.cxl.lowering import lowering
from holdback.formats.input import fanning
from tests.promises.extremes import past_limits
from tests.promises.jobs import RUN

JOBS = past_limits(mebibytes=26)


@pytest.mark.parametrize("name", JOBS)
def test_input_past_a_limit_is_refused_in_few_words(name, command, monkeypatch):
    # These two take a second to reach.
    monkeypatch.setattr(lowering, "MAX_NODES", lowering.MAX_NODES // 10)
    monkeypatch.setattr(fanning, "MAX_ROWS", fanning.MAX_ROWS // 100)
    words, write = JOBS[name]
    write()
    code, _, told = command(RUN)
    assert code in (1, 3, 4)
    assert words in told and "help:" in told
    assert len(told) < 500
    assert not Path("out.csv").exists()
