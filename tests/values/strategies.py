"""Values of every type, leaning toward the edges of their ranges."""

from decimal import Decimal

import polars as pl
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from holdback import values as v

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=15, suppress_health_check=HealthCheck)


def decimal_type(scale):
    return v.Type(v.Kind.DECIMAL, scale)


def decimals_at(scale):
    largest = 10 ** (20 + scale) - 1
    edges = [0, 1, 5, 15, 25, 10**scale, largest, largest - 4, largest // 2, largest // 2 + 1, 2**63, 10**10]
    units = st.sampled_from(edges) | st.integers(0, 9999) | st.integers(0, largest)
    return st.builds(lambda sign, count: Decimal(f"{sign * count}e-{scale}"), st.sampled_from([1, -1]), units)


ints = st.integers(-(2**63), 2**63 - 1) | st.integers(-9, 9) | st.sampled_from([-(2**63), 2**63 - 1])
decimals = st.integers(0, 18).flatmap(decimals_at)
datetimes = st.datetimes().map(lambda moment: moment.replace(fold=0))
strings = st.text("\x1f012aé ,", max_size=6)
scalars = st.none() | st.booleans() | ints | st.floats() | decimals | strings | st.dates() | datetimes
anything = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(strings, inner, max_size=3), max_leaves=6
)

OF_TYPE = {
    v.NULL: st.none(),
    v.BOOL: st.booleans(),
    v.INT: ints,
    v.FLOAT: st.floats(),
    v.DECIMAL: decimals,
    **{decimal_type(scale): decimals_at(scale) for scale in (0, 2, 11, 18)},
    v.STRING: strings,
    v.DATE: st.dates(),
    v.DATETIME: datetimes,
    v.ARRAY: st.lists(anything, max_size=3),
    v.MAP: st.dictionaries(strings, anything, max_size=3),
    v.ANY: anything,
}


def column_of(type_, min_size=0, max_size=20):
    return st.lists(st.none() | OF_TYPE[type_] | OF_TYPE[type_], min_size=min_size, max_size=max_size)


def evaluate(expr, result_type, **columns):
    """The Python values of `expr`, over columns given as (values, type)."""
    frame = pl.DataFrame({name: v.from_python(*column) for name, column in columns.items()})
    result = frame.with_columns(result=expr)["result"]
    assert result.dtype == result_type.dtype
    return v.to_python(result, result_type)


def same(actual, expected):
    """Equal in type, scale and sign too, with NaN equal to itself."""
    return repr(actual) == repr(expected)
