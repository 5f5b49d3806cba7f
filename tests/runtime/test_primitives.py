import random

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from holdback.runtime import (
    Limits,
    LocalEngine,
    SortKey,
    Stream,
    align,
    fold,
    lookup,
    numbered,
    park,
    sort,
    sort_frame,
    without,
)
from holdback.runtime.exchange import scatter

ROOMY = Limits(2, 1 << 20, 1 << 20, 1 << 20, 1 << 20)
CRAMPED = Limits(2, 1, 100, 600, 0)


@pytest.fixture(params=[ROOMY, CRAMPED], ids=["in-memory", "spilled"])
def engine(request):
    with LocalEngine(request.param) as engine:
        yield engine


def streamed(engine, frame, rows=5):
    pieces = list(frame.iter_slices(rows)) or [frame]
    return Stream(engine, iter([lambda _, piece=piece: [piece] for piece in pieces]), len(pieces))


def random_frame(seed):
    rng = random.Random(seed)
    height = rng.choice([0, 1, 40, 150])
    skew = rng.choice([0, 0.9])

    def column(values):
        return [values[0] if rng.random() < skew else rng.choice(values) for _ in range(height)]

    frame = pl.DataFrame(
        {
            "text": column([*"abcdefghij", "", "é", None]),
            "number": column([None, 0.5, float("nan"), *map(float, range(30))]),
            "flag": column([True, False, None]),
        },
        schema={"text": pl.String, "number": pl.Float64, "flag": pl.Boolean},
    )
    return (frame.sort("text") if rng.random() < 0.3 else frame).with_row_index("row")


@pytest.mark.parametrize("seed", range(25))
def test_sort_is_stable_for_any_keys_and_skew(engine, seed):
    rng, frame = random.Random(seed), random_frame(seed)
    names = rng.sample(["text", "number", "flag"], rng.randint(1, 3))
    keys = [SortKey(pl.col(name), rng.random() < 0.5, rng.random() < 0.5) for name in names]
    assert_frame_equal(park(sort(streamed(engine, frame), keys)).load(), sort_frame(frame, keys))


@pytest.mark.parametrize("seed", range(8))
def test_fold_gives_one_row_a_key(engine, seed):
    frame = random_frame(seed).select("text", "number", "row")
    folded = fold(streamed(engine, frame), ["text", "number"], lambda _: [pl.col("row").sum()])
    assert_frame_equal(park(folded).load(), frame.group_by("text", "number").sum(), check_row_order=False)


@pytest.mark.parametrize("seed", range(8))
def test_joins_keep_the_left_order_and_match_nulls(engine, seed):
    left, keys = random_frame(seed), ["text", "number"]
    right = random_frame(seed + 100).unique(keys).select(*keys, found="row")
    table = park(streamed(engine, right))
    for primitive, how in ((lookup, "left"), (without, "anti")):
        expected = left.join(right, on=keys, how=how, nulls_equal=True, maintain_order="left")
        assert_frame_equal(park(primitive(streamed(engine, left), table, keys)).load(), expected)


@pytest.mark.parametrize("seed", range(8))
def test_align_puts_each_value_beside_its_row(engine, seed):
    def ranks(rows, position):
        ranked = numbered(sort(rows, [SortKey(pl.col("text"))]), "rank")
        return ranked.map(lambda frame: frame.select(position, "rank"))

    frame = random_frame(seed)
    expected = frame.sort("text", maintain_order=True).with_columns(rank=pl.int_range(pl.len())).sort("row")
    assert_frame_equal(park(align(streamed(engine, frame), ranks)).load(), expected)


def test_an_error_in_one_task_reaches_the_driver_and_blocks_no_other(engine):
    def fail_once(frame):
        if 7 in frame["row"]:
            raise ValueError("seven")
        return frame

    with pytest.raises(ValueError, match="seven"):
        park(numbered(streamed(engine, pl.DataFrame({"row": range(100)})).map(fail_once), "position"))


@pytest.mark.parametrize("count", [1, 8, 9, 64, 65, 200])
def test_rows_reach_their_buckets_in_order_however_many_rounds_it_takes(count):
    frame = pl.DataFrame({"bucket": random.Random(count).choices(range(count), k=300)}).with_row_index("row")
    with LocalEngine(CRAMPED) as engine:
        buckets = scatter(streamed(engine, frame), lambda rows: rows["bucket"], count)
        dealt = {bucket: table.load()["row"].to_list() for bucket, table in buckets.items()}
    assert list(dealt.items()) == frame.group_by("bucket").agg("row").sort("bucket").rows()
