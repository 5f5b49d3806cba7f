from datetime import date
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from holdback import values as v
from tests.values.strategies import decimals, evaluate, ints, seeded

x = pl.col("x")


def groups(values, type_):
    frame = v.from_python(values, type_).to_frame("x").with_row_index()
    return frame.group_by(key=v.group_key(x, type_), maintain_order=True).agg("index")["index"].to_list()


def test_equal_numbers_share_a_group_whatever_their_type():
    values = [1, 1.0, Decimal("1.00"), "1", True, 0, -0.0, Decimal("2.5"), Decimal("2.50"), 10, Decimal(10), None, ""]
    assert groups(values, v.ANY) == [[0, 1, 2], [3], [4], [5, 6], [7, 8], [9, 10], [11], [12]]
    assert groups([0.0, -0.0], v.FLOAT) == groups([Decimal("2.5"), Decimal("2.50")], v.DECIMAL) == [[0, 1]]


def test_large_ints_are_not_rounded_into_one_group():
    assert groups([2**62, 2**62 + 1, float(2**62)], v.ANY) == [[0, 2], [1]]


@seeded
@given(st.lists(ints | decimals | st.integers(-999, 999).map(lambda eighths: eighths / 8), min_size=30))
def test_boxed_numbers_sort_by_value(numbers):
    numbers.sort(key=Fraction)
    keys = evaluate(v.comparable(x, v.ANY), v.STRING, x=(numbers, v.ANY))
    assert [a < b for a, b in pairwise(keys)] == [a < b for a, b in pairwise(numbers)]
    assert keys == sorted(keys)


def test_boxes_of_different_kinds_sort_kind_by_kind():
    inf = float("inf")
    values = [False, True, -inf, -1e300, -1.25, -1.2, -1, 1e-9, 9, 10, inf, inf - inf, "", "Z", "a", date(1, 1, 1)]
    keys = evaluate(v.comparable(x, v.ANY), v.STRING, x=([*values, None], v.ANY))
    assert keys.pop() is None
    assert keys == sorted(set(keys))


def test_nan_arrays_and_maps_cannot_be_keys():
    values = [float("nan"), [], {}, "NaN", 1.5, None]
    assert evaluate(v.unkeyable(x, v.ANY), v.BOOL, x=(values, v.ANY)) == [True] * 3 + [False] * 3
    assert evaluate(v.unkeyable(x, v.FLOAT), v.BOOL, x=([values[0], None], v.FLOAT)) == [True, False]
    assert v.unkeyable(x, v.STRING) is None
