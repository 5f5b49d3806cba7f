import random
from datetime import date, timedelta
from decimal import Decimal

import polars as pl
import pytest

from holdback.runtime import KeyIndex

KINDS = {
    "text": (pl.String, lambda n: "a long text that is not held inline" * (n % 2) + str(n)),
    "int": (pl.Int64, lambda n: n - 2**62),
    "float": (pl.Float64, lambda n: [0.0, -0.0, n / 8][min(n % 50, 2)]),
    "decimal": (pl.Decimal(38, 2), lambda n: Decimal(n) / 100),
    "date": (pl.Date, lambda n: date(2000, 1, 1) + timedelta(n)),
    "bool": (pl.Boolean, lambda n: n % 2 == 0),
}


def keys(rng, kinds, height, nulls):
    def column(dtype, make):
        spread = 9000 if len(kinds) == 1 else 120
        return pl.Series(
            [None if rng.random() < nulls else make(rng.randrange(spread)) for _ in range(height)], dtype=dtype
        )

    return pl.DataFrame({kind: column(*KINDS[kind]) for kind in kinds})


@pytest.mark.parametrize("height", [0, 40, 6000])
@pytest.mark.parametrize(
    "kinds", [*([kind] for kind in KINDS), ["text", "int"], ["float", "bool", "decimal"]], ids="+".join
)
def test_a_row_finds_the_first_row_with_its_keys(kinds, height):
    rng = random.Random(height)
    table = keys(rng, kinds, height, nulls=0.02)
    firsts = {row: number for number, row in reversed(list(enumerate(table.rows())))}
    index = KeyIndex(table, kinds)

    assert index.firsts.to_list() == [firsts[row] for row in table.rows()]
    assert index.unique == (len(firsts) == height)
    for nulls in (0, 0.1):
        wanted = pl.concat([keys(rng, kinds, 300, nulls), keys(rng, kinds, 300, 0)], rechunk=False)
        assert index.find(wanted).to_list() == [firsts.get(row) for row in wanted.rows()]
