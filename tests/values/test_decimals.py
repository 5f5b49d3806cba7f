import math
import random
from decimal import Decimal
from fractions import Fraction

import polars as pl
import pytest

from holdback import values as v
from holdback.values import decimals
from tests.values.strategies import decimal_type, evaluate, same

a, b = pl.col("a"), pl.col("b")
TYPES = [v.INT, decimal_type(0), decimal_type(2), decimal_type(11), decimal_type(18), v.DECIMAL]


def sample(type_, seed, count=400):
    """Numbers of every length, many of them at a boundary or an exact half."""
    draw = random.Random(seed)

    def number():
        scale = draw.randrange(19) if type_ == v.DECIMAL else type_.scale or 0
        limit = 10 ** draw.choice([draw.randint(1, 20 + scale), 20 + scale, scale + 1])
        units = draw.choice([draw.randrange(limit), limit - 1, limit // 2, limit // 10, limit // 4, draw.randrange(4)])
        units *= draw.choice([1, -1])
        return max(-(2**63), min(units, 2**63 - 1)) if type_ == v.INT else Decimal(f"{units}e-{scale}")

    return [None if draw.random() < 0.03 else number() for _ in range(count)]


def scale(number):
    return -Decimal(number).as_tuple().exponent


def at_scale(exact, places):
    """Rounded half to even; None if the whole part is too long."""
    units = round(Fraction(exact) * 10**places)
    return Decimal(f"{units}e-{places}") if abs(units) < 10 ** (20 + places) else None


def quotient(x, y):
    rounded = at_scale(Fraction(x) / Fraction(y), 18) if y else None
    if rounded is None:
        return None
    return next(q for places in range(max(scale(x) - scale(y), 0), 19) if (q := at_scale(rounded, places)) == rounded)


def remainder(x, y):
    whole = math.trunc(Fraction(x) / Fraction(y)) if y else None
    return at_scale(Fraction(x) - whole * Fraction(y), max(scale(x), scale(y))) if y else None


BINARY = {
    decimals.add: lambda x, y: at_scale(Fraction(x) + Fraction(y), max(scale(x), scale(y))),
    decimals.subtract: lambda x, y: at_scale(Fraction(x) - Fraction(y), max(scale(x), scale(y))),
    decimals.multiply: lambda x, y: at_scale(Fraction(x) * Fraction(y), min(scale(x) + scale(y), 18)),
    decimals.divide: quotient,
    decimals.remainder: remainder,
}


@pytest.mark.parametrize("operation", BINARY)
@pytest.mark.parametrize("left", TYPES, ids=repr)
def test_arithmetic_is_exact_and_reports_every_overflow(operation, left):
    for right in TYPES:
        columns = {"a": (sample(left, 1), left), "b": (sample(right, 2), right)}
        pairs = list(zip(columns["a"][0], columns["b"][0], strict=True))
        expected = [None if None in pair else BINARY[operation](*pair) for pair in pairs]
        result = operation((a, left), (b, right))
        assert same(evaluate(result.value, result.type, **columns), expected)
        divides = operation in (decimals.divide, decimals.remainder)
        computable = [None not in pair and not (divides and pair[1] == 0) for pair in pairs]
        overflowed = [ok and value is None for ok, value in zip(computable, expected, strict=True)]
        assert evaluate(result.overflow, v.BOOL, **columns) == overflowed


UNARY = {
    "negate": (decimals.negate, lambda x: at_scale(-Fraction(x), scale(x))),
    "absolute": (decimals.absolute, lambda x: at_scale(abs(Fraction(x)), scale(x))),
    "floor": (decimals.floor, lambda x: at_scale(math.floor(x), 0)),
    "ceil": (decimals.ceil, lambda x: at_scale(math.ceil(x), 0)),
    "rescale": (lambda x: decimals.rescale(x, 4), lambda x: at_scale(x, 4)),
    "round": (lambda x: decimals.round_to(x, 1), lambda x: at_scale(x, min(1, scale(x)))),
    "round to none": (lambda x: decimals.round_to(x, -3), lambda x: at_scale(x, 0)),
    "round by row": (lambda x: decimals.round_to(x, pl.lit(5)), lambda x: at_scale(x, min(5, scale(x)))),
    "to_int": (decimals.to_int, lambda x: int(x) if -(2**63) <= int(x) < 2**63 else None),
}


@pytest.mark.parametrize("name", UNARY)
@pytest.mark.parametrize("type_", TYPES, ids=repr)
def test_rounding_and_signs_are_exact(name, type_):
    operation, reference = UNARY[name]
    numbers = sample(type_, 3)
    expected = [None if number is None else reference(number) for number in numbers]
    result = operation((a, type_))
    assert same(evaluate(result.value, result.type, a=(numbers, type_)), expected)
    assert sum(evaluate(result.overflow, v.BOOL, a=(numbers, type_))) == expected.count(None) - numbers.count(None)


@pytest.mark.parametrize("type_", TYPES, ids=repr)
def test_a_decimal_becomes_the_nearest_float(type_):
    numbers = sample(type_, 4, 3000)
    expected = [None if number is None else float(number) for number in numbers]
    assert evaluate(decimals.to_float((a, type_)), v.FLOAT, a=(numbers, type_)) == expected


def test_a_float_becomes_the_decimal_its_text_spells():
    draw = random.Random(5)
    floats = [0.1, 2.5e-18, 3.5e-18, 5e-324, -1e-30, 1e20, 1e300, 9.999999999999998e19, 3.0, -0.0]
    floats += [draw.uniform(-1, 1) * 10 ** draw.randint(-25, 22) for _ in range(1000)]
    spelled = [Decimal(repr(number)).normalize() for number in floats]
    expected = [at_scale(number, min(max(scale(number), 0), 18)) for number in spelled]
    actual = evaluate(decimals.from_float(a), v.DECIMAL, a=([*floats, math.inf, math.nan], v.FLOAT))
    assert same(actual, [*expected, None, None])


SPELLINGS = {
    "1.50": "1.50", "+5.": "5", ".5": "0.5", "-0.00": "0.00", "25e-3": "0.025", "1.5E+3": "1500", "1.50e1": "15.0",
    "0" * 50 + "7": "7", "1." + "0" * 40: "1." + "0" * 18, "1" + "0" * 50 + "e-49": "10." + "0" * 18,
    "9" * 20 + "." + "9" * 18: "9" * 20 + "." + "9" * 18, "0e" + "9" * 30: "0", "-1e19": "-1" + "0" * 19,
    "1e20": None, "1" + "0" * 20: None, "1e-19": None, "0." + "0" * 18 + "1": None, "1e" + "9" * 30: None,
    "": None, ".": None, "-": None, "e5": None, ".e5": None, "1e": None, " 1": None, "1\n": None, "1_0": None,
    "1.2.3": None, "NaN": None, "inf": None, "٣": None, "--1": None,
}  # fmt: skip


def test_parsing_keeps_the_written_scale_and_never_rounds():
    parsed = evaluate(v.text(decimals.parse(a), v.DECIMAL), v.STRING, a=(list(SPELLINGS), v.STRING))
    assert dict(zip(SPELLINGS, parsed, strict=True)) == SPELLINGS


@pytest.mark.parametrize("places", [0, 2, 18])
def test_parsing_to_a_scale_refuses_what_would_change(places):
    numbers = [text and Decimal(text) for text in SPELLINGS.values()]
    expected = [at_scale(n, places) if n is not None and at_scale(n, places) == n else None for n in numbers]
    assert same(evaluate(decimals.parse(a, places), decimal_type(places), a=(list(SPELLINGS), v.STRING)), expected)


def test_an_underscore_may_follow_a_digit_where_allowed():
    parsed = evaluate(decimals.parse(a, underscores=True), v.DECIMAL, a=(["1_000.5_", "_1", "1._5"], v.STRING))
    assert parsed == [Decimal("1000.5"), None, None]


def test_nested_arithmetic_does_not_double_in_size():
    operand = (a, v.DECIMAL)
    for _ in range(20):
        operand = decimals.multiply(operand, (b, v.INT))[:2]
    assert evaluate(*operand, a=([Decimal("1.5")], v.DECIMAL), b=([2], v.INT)) == [Decimal("1.5") * 2**20]
