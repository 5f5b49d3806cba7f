"""Random pipelines over random files, against the model. HOLDBACK_SEEDS=5000 asks for more of them."""

import os

import pytest

from holdback.runtime import Limits
from tests.conftest import SIZES
from tests.model.comparison import check_fail_fast, check_seed

SEEDS = int(os.environ.get("HOLDBACK_SEEDS", "45"))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_engine_agrees_with_the_model(seed, folder):
    check_seed(seed, folder)


@pytest.mark.parametrize("seed", range(SEEDS, SEEDS + SEEDS // 6))
def test_results_dead_letter_order_and_the_failure_that_stops_a_run_are_the_same_at_every_size(
    seed, folder, monkeypatch
):
    letters, reported = check_seed(seed, folder), check_fail_fast(seed, folder)
    for limits in filter(None, SIZES.values()):
        monkeypatch.setattr(Limits, "within", lambda *_, limits=limits: limits)
        assert check_seed(seed, folder) == letters
        assert check_fail_fast(seed, folder) == reported
