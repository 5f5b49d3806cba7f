import pickle
from datetime import date, datetime
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from holdback import values as v
from tests.values.strategies import OF_TYPE, column_of, decimal_type, evaluate, same, seeded

x = pl.col("x")
every_type = pytest.mark.parametrize("type_", OF_TYPE, ids=repr)


@every_type
@seeded
@given(data=st.data())
def test_columns_and_python_box_alike_and_lose_nothing(type_, data):
    values = data.draw(column_of(type_))
    assert evaluate(v.box(x, type_), v.STRING, x=(values, type_)) == [v.box_value(value) for value in values]
    assert same(evaluate(v.unbox(v.box(x, type_), type_), type_, x=(values, type_)), values)


@every_type
@seeded
@given(data=st.data())
def test_a_literal_fills_a_column_of_its_type(type_, data):
    value = data.draw(st.none() | OF_TYPE[type_])
    assert same(evaluate(v.literal(value, type_), type_, x=([1, 2], v.INT)), [value, value])
    assert evaluate(v.literal(value, type_), type_, x=([], v.INT)) == []


MIXED = [None, True, 1, 1.5, Decimal("2.50"), "1", date(1, 2, 3), datetime(2031, 2, 3, 4, 5), [None], {"": []}]


@pytest.mark.parametrize("value", MIXED, ids=repr)
def test_a_box_gives_up_only_its_own_kind(value):
    kind = v.type_of(value).kind
    is_it = [other is value for other in MIXED]
    assert evaluate(v.holds(x, kind), v.BOOL, x=(MIXED, v.ANY)) == is_it
    assert evaluate(v.kind_of(x) == kind.value, v.BOOL, x=(MIXED, v.ANY)) == is_it
    unboxed = evaluate(v.unbox(x, v.Type(kind)), v.Type(kind), x=(MIXED, v.ANY))
    assert same(unboxed, [value if found else None for found in is_it])


def test_boxes_grow_gently_with_depth():
    nested = "\x1f"
    for _ in range(64):
        nested = [nested]
    assert len(v.box_value(nested)) < 3000
    assert v.unbox_value(v.box_value(nested)) == nested


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (True, "true"),
        (3.0, "3"),
        (-0.0, "-0"),
        (1e-7, "0.0000001"),
        (-1.25e22, "-12500000000000000000000"),
        (float("nan"), "NaN"),
        (float("-inf"), "-inf"),
        (Decimal("4.50"), "4.50"),
        (date(31, 2, 3), "0031-02-03"),
        (datetime(2031, 2, 3, 4, 5, 0), "2031-02-03 04:05:00"),
        (datetime(2031, 2, 3, 4, 5, 6, 100000), "2031-02-03 04:05:06.100"),
        (datetime(2031, 2, 3, 4, 5, 6, 100), "2031-02-03 04:05:06.000100"),
        ([1, "a", None], "[1, a, ]"),
        ({"k": [1.0, {}], "s": None}, "{k: [1, {}], s: }"),
        (None, None),
    ],
)
def test_text_is_the_same_boxed_or_not(value, expected):
    for type_ in (v.type_of(value), v.ANY):
        expr = pickle.loads(pickle.dumps(v.text(x, type_)))
        assert evaluate(expr, v.STRING, x=([value, None], type_)) == [expected, None]


@pytest.mark.parametrize(
    ("a", "b", "common"),
    [
        (v.STRING, v.NULL, v.STRING),
        (v.DATE, v.ANY, v.ANY),
        (v.INT, v.FLOAT, v.FLOAT),
        (v.INT, decimal_type(0), decimal_type(0)),
        (v.INT, decimal_type(2), v.DECIMAL),
        (decimal_type(2), decimal_type(11), v.DECIMAL),
        (v.FLOAT, v.DECIMAL, None),
        (v.DATE, v.DATETIME, None),
    ],
)
def test_types_unify_in_either_order(a, b, common):
    assert v.unify(a, b) == v.unify(b, a) == common


@pytest.mark.parametrize(
    ("value", "target", "expected"),
    [
        (1, v.FLOAT, 1.0),
        (1, v.DECIMAL, Decimal(1)),
        (Decimal("2.50"), v.DECIMAL, Decimal("2.50")),
        (0.1, v.DECIMAL, Decimal("0.1")),
        (None, v.DECIMAL, None),
        (None, v.MAP, None),
        ([1], v.ANY, [1]),
    ],
)
def test_converting_keeps_the_value_and_its_scale(value, target, expected):
    source = v.type_of(value)
    assert same(evaluate(v.convert(x, source, target), target, x=([value, None], source)), [expected, None])
