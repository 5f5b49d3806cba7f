import pytest

from fuzz import csv_framing, fixed_width


@pytest.mark.parametrize("target", [csv_framing.TARGET, fixed_width.TARGET], ids=["csv", "fixed_width"])
def test_a_short_seeded_run_finds_no_fault(tmp_path, target):
    assert target.run(tmp_path, 1, iter(range(60))) == 60
