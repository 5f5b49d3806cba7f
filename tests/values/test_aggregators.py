import math
import pickle
import random
from datetime import date
from decimal import Decimal as D
from fractions import Fraction

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from holdback import values as v
from tests.values.strategies import column_of, decimal_type, same, seeded

OVERFLOW = "overflow"
MONEY = decimal_type(2)
ROW = pl.col("row")
inf = math.inf


def aggregate(function, *arguments, engine="in-memory", arrival=ROW):
    """Shuffles the rows, merges them in batches of three, and merges those. Arguments are (values, type)."""
    aggregator = pickle.loads(pickle.dumps(v.aggregator(function, [type_ for _, type_ in arguments], "total")))
    rows = pl.DataFrame({f"a{i}": v.from_python(*argument) for i, argument in enumerate(arguments)})
    columns = [pl.col(name) for name in rows.columns]
    rows = rows.with_row_index("row").with_columns(group=0).sample(fraction=1, shuffle=True, seed=1)

    def merged(frame):
        result = frame.lazy().group_by("group").agg(aggregator.merge(frame.columns)).collect(engine=engine)
        assert (
            result.schema
            == frame.select("group", *aggregator.state_columns(frame.columns)).select(result.columns).schema
        )
        return result

    batches = [rows.clear(), *rows.iter_slices(3)]
    partials = [merged(batch.with_columns(aggregator.start(batch, columns, arrival))) for batch in batches]
    states = merged(pl.concat(partials, how="diagonal"))
    return finished(aggregator, states if len(states) else states.clear(1))


def finished(aggregator, states):
    value, overflow = aggregator.finish(states)
    result = states.with_columns(value=value, overflow=False if overflow is None else overflow)
    assert result["value"].dtype == aggregator.type.dtype
    assert result["overflow"].null_count() == 0
    return OVERFLOW if result["overflow"][0] else v.to_python(result["value"], aggregator.type)[0]


CASES = [
    ("count", [([1, None, 3], v.INT)], 2),
    ("count", [([None, None], v.NULL)], 0),
    ("sum", [([2**63 - 1, 2**63 - 1, None, -(2**63 - 1)], v.INT)], 2**63 - 1),
    ("sum", [([2**63 - 1, 1], v.INT)], OVERFLOW),
    ("sum", [([None], v.INT)], None),
    ("sum", [([None], v.NULL)], None),
    ("sum", [([D("1.5"), D("2.250"), None], v.DECIMAL)], D("3.750")),
    ("sum", [([D("9" * 20)] * 4, v.DECIMAL)], OVERFLOW),
    ("sum", [([0.1] * 10, v.FLOAT)], 1.0),
    ("sum", [([1e300, 1.0, -1e300, 5e-324], v.FLOAT)], 1.0),
    ("sum", [([1.7e308, 1.7e308, -1.7e308], v.FLOAT)], 1.7e308),
    ("sum", [([-1.7e308, -1.7e308, 1.0], v.FLOAT)], -inf),
    ("sum", [([inf, 1.0], v.FLOAT)], inf),
    ("sum", [([inf, -inf], v.FLOAT)], math.nan),
    ("sum", [([0.0, None], v.FLOAT)], 0.0),
    ("sum", [([1, "2", True, 3, None], v.ANY)], 4),
    ("sum", [([1, D("2.50")], v.ANY)], D("3.50")),
    ("sum", [([1, 2.0], v.ANY)], 3.0),
    ("sum", [([2**63 - 1, 1], v.ANY)], OVERFLOW),
    ("sum", [(["x"], v.ANY)], None),
    ("avg", [([2**63 - 1] * 2, v.INT)], 2.0**63),
    ("avg", [([1.0, 2.0, None], v.FLOAT)], 1.5),
    ("avg", [([D("7.50"), D("0.00"), D("0.00")], MONEY)], D("2.50")),
    ("avg", [([1, "x", 2], v.ANY)], 1.5),
    ("weighted_avg", [([1, 4, None, 9], v.INT), ([2, 1, 5, None], v.INT)], 2.0),
    ("weighted_avg", [([1.0, 4.0], v.FLOAT), ([1, -1], v.INT)], None),
    ("weighted_avg", [([D("1.00"), D("4.00")], MONEY), ([2, 1], v.INT)], D("2.00")),
    ("weighted_avg", [([1, 4], v.INT), ([D("1.00"), D("-1.00")], MONEY)], None),
    ("weighted_avg", [([D("9" * 19), D(1)], v.DECIMAL), ([99, 1], v.INT)], OVERFLOW),
    ("weighted_avg", [([1, "x", D("4.0")], v.ANY), ([2, 7, 1], v.INT)], D("2.0")),
    ("min", [(["b", None, "B", "é"], v.STRING)], "B"),
    ("min", [([True, None, False], v.BOOL)], False),
    ("min", [([None], v.NULL)], None),
    ("min", [([None, D(3), D("2.50"), D("2.5")], v.DECIMAL)], D("2.50")),
    ("min", [([10, 9.5, None, D("9.75")], v.ANY)], 9.5),
    ("min", [([0.0, -0.0, 1.0, -0.0], v.FLOAT)], 0.0),
    ("max", [([-0.0, -1.0], v.FLOAT)], 0.0),
    ("max", [([math.nan, 1.0, None, 2.0], v.FLOAT)], 2.0),
    ("max", [([date(2031, 1, 2), date(2031, 1, 10)], v.DATE)], date(2031, 1, 10)),
    ("max", [([D("1.10"), D("-5.00")], MONEY)], D("1.10")),
    ("max", [([D(1), D("2.5"), D("2.50"), None], v.DECIMAL)], D("2.5")),
    ("max", [([9, math.nan, 10, 10.0], v.ANY)], 10),
    ("max", [(["a", "ab", ""], v.ANY)], "ab"),
    ("any", [([None, None, None, None, "b", "a"], v.STRING)], "b"),
    ("any", [([None, {"k": 1}, {}], v.MAP)], {"k": 1}),
    ("any", [([None], v.DECIMAL)], None),
    ("collect", [([3, None, 1, 2, None], v.INT)], [3, None, 1, 2, None]),
    ("collect", [([[1], []], v.ARRAY)], [[1], []]),
]


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize(("function", "arguments", "expected"), CASES)
def test_an_aggregate_is_the_same_in_any_order_and_batching(function, arguments, expected, engine):
    assert repr(aggregate(function, *arguments, engine=engine)) == repr(expected)


@pytest.mark.parametrize(("function", "types"), dict.fromkeys((f, tuple(t for _, t in args)) for f, args, _ in CASES))
def test_no_rows_give_the_result_for_no_values(function, types):
    expected = {"count": 0, "collect": []}.get(function)
    assert aggregate(function, *(([], type_) for type_ in types)) == expected
    assert finished(v.aggregator(function, types, "total"), pl.DataFrame({"group": [0]})) == expected


def test_arrival_may_be_several_columns_with_nulls_first():
    arrival = pl.struct(key=pl.when(pl.col("row") >= 3).then(None).otherwise(pl.lit("k")), row="row")
    letters = (list("abcde"), v.STRING)
    assert aggregate("collect", letters, arrival=arrival) == list("deabc")
    assert aggregate("any", letters, arrival=arrival) == "d"


@pytest.mark.parametrize("type_", [v.INT, MONEY, decimal_type(11), decimal_type(18), v.DECIMAL], ids=repr)
@seeded
@given(data=st.data())
def test_sums_of_ints_and_decimals_are_exact(type_, data):
    numbers = [number for number in data.draw(column_of(type_, 1, 9)) if number is not None] or [1]
    exact = sum(map(Fraction, numbers))
    fits = -(2**63) <= exact < 2**63 if type_ == v.INT else abs(exact) < 10**20
    assert aggregate("sum", (numbers, type_)) == (exact if fits else OVERFLOW)


@pytest.mark.parametrize("exponents", [(0, 3), (-8, 9), (-30, 30), (-323, -300), (-300, 300)])
def test_a_sum_of_floats_is_rounded_once(exponents):
    draw = random.Random(1)
    numbers = [draw.uniform(-1, 1) * 10.0 ** draw.randint(*exponents) for _ in range(3000)]
    rows = pl.DataFrame({"x": numbers, "group": [index % 500 for index in range(3000)]})
    total = v.aggregator("sum", [v.FLOAT], "total")
    rows = rows.with_columns(total.start(rows, [pl.col("x")], pl.lit(0)))
    states = rows.group_by("group").agg(total.merge(rows.columns)).sort("group")
    sums = states.select(total.finish(states)[0]).to_series().to_list()
    assert same(sums, [math.fsum(numbers[group::500]) for group in range(500)])


@pytest.mark.parametrize(
    ("type_", "values", "sums"),
    [
        (v.INT, [None, 1, None, 2], [None, 1, 1, 3]),
        (v.FLOAT, [0.1, 1e30, None, -1e30], [0.1, 1e30, 1e30, 0.1]),
        (v.DECIMAL, [D("1.5"), D("0.25"), D(1)], [D("1.5"), D("1.75"), D("2.75")]),
        (v.ANY, [1, "x", D("0.5"), 0.25], [1, 1, D("1.5"), 1.75]),
    ],
)
def test_a_running_sum_is_exact_at_every_row(type_, values, sums):
    frame, total = pl.DataFrame({"value": v.from_python(values, type_)}), v.aggregator("sum", [type_], "total")
    states = frame.select(total.start(frame, [pl.col("value")], pl.int_range(pl.len())))
    states = states.with_columns(total.running(states.columns))
    assert same(v.to_python(states.select(total.finish(states)[0]).to_series(), total.type), sums)
