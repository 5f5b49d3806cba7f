import random

import polars as pl
import pytest

from holdback.runtime import SortKey, sort_frame

CHOICES = [
    (pl.Int64, [-3, 0, 1, 7]),
    (pl.Int64, [-(2**63), -1, 2**63 - 1]),
    (pl.Int64, [2**63 - 3, 2**63 - 1]),
    (pl.Int8, [-128, 127]),
    (pl.UInt64, [2**64 - 1, 2**64 - 5]),
    (pl.Int128, [-(2**100), 9 - 2**100]),
    (pl.Boolean, [False, True]),
    (pl.String, ["", "a", "B", "é"]),
    (pl.Float64, [-1.5, 0.0, -0.0, float("inf")]),
    (pl.Null, []),
]


@pytest.mark.parametrize("seed", range(150))
def test_a_frame_is_sorted_as_python_would_sort_it(seed):
    rng = random.Random(seed)
    kinds = rng.choices(CHOICES, k=rng.randint(1, 3))
    rows = [[rng.choice([*values, None]) for _, values in kinds] for _ in range(rng.randrange(12))]
    rows = [row for row in rows for _ in range(rng.choice([1, 1 + seed % 6]))]
    frame = pl.DataFrame(rows, schema={str(at): dtype for at, (dtype, _) in enumerate(kinds)}, orient="row")
    keys = [SortKey(pl.col(name), rng.random() < 0.5, rng.random() < 0.5) for name in frame.columns]

    expected = list(range(len(rows)))
    for at, key in reversed(list(enumerate(keys))):
        nulls = [number for number in expected if rows[number][at] is None]
        others = sorted((n for n in expected if n not in nulls), key=lambda n: rows[n][at], reverse=key.descending)
        expected = others + nulls if key.nulls_last else nulls + others

    assert sort_frame(frame.with_row_index(), keys)["index"].to_list() == expected
