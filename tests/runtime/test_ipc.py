import random
from decimal import Decimal

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from holdback.runtime import Table, stack
from holdback.runtime.spill import Budget, SpillStore

HEIGHT = 1200  # enough for columns to be left out


def repetitive_frame(rng):
    """Its columns are constant or copies, or differ from that in one row."""
    texts = [rng.choice(["a", "", None, "é" * 20]) for _ in range(HEIGHT)]
    numbers = [rng.randrange(3) for _ in range(HEIGHT)]
    constants = [[text] * HEIGHT for text in (None, "", '["x", "copy"]\0', "x" * 300)]
    columns = {}
    for at in range(6):
        values = list(rng.choice([numbers] if at > 3 else [texts, *constants]))
        if rng.random() < 0.3:
            values[rng.randrange(HEIGHT)] = rng.choice([None, 7 if at > 3 else "odd"])
        columns[f'c"{at}'] = pl.Series(values, dtype=pl.Int64 if at > 3 else pl.String)
    return pl.DataFrame(columns)


@pytest.mark.parametrize("budget", [0, 1 << 30], ids=["spilled", "held"])
@pytest.mark.parametrize("seed", range(20))
def test_slices_come_back_as_they_were_in_any_company(seed, budget):
    rng, store, pairs = random.Random(seed), SpillStore(Budget(budget)), []
    for frame in (repetitive_frame(rng) for _ in range(3)):
        cut = rng.randrange(HEIGHT)
        blocks = store.keep_slices(frame, [cut, 0, HEIGHT - cut])
        pairs += zip(blocks, [frame[:cut], frame.clear(), frame[cut:]], strict=True)
    blocks, frames = zip(*rng.choices(pairs, k=12), strict=True)
    assert_frame_equal(Table(blocks).load(), stack(frames))


def test_every_type_keeps_its_values():
    frame = pl.DataFrame(
        {
            "wide": pl.Series([2**100, None], dtype=pl.Int128),
            "decimal": [Decimal("1.50"), None],
            "items": [[{"key": "k", "value": "v" * 30}], []],
            "nothing": [None, None],
        }
    )
    assert_frame_equal(Table(SpillStore(Budget(0)).keep_slices(frame, [1, 1])).load(), frame)


def test_a_slice_of_long_rows_counts_as_larger():
    short, long = SpillStore(Budget(0)).keep_slices(pl.DataFrame({"text": ["x", "x" * 10**6]}), [1, 1])
    assert short.size < 10**4 < 10**6 * 0.9 < long.size


def test_memory_comes_back_when_a_block_is_dropped():
    block = SpillStore(budget := Budget(10**6)).keep(pl.DataFrame({"n": range(1000)}))
    assert budget.free < 10**6 - 8000
    del block
    assert budget.free == 10**6
