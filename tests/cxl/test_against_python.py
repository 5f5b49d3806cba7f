"""Operators and methods give what Python's own values do, on typed columns, on Any columns and on literals."""

import math
import operator
import random
import re
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from itertools import product

import pytest

from holdback import values as v
from tests.cxl import reference as py
from tests.cxl.harness import FAILS, MONEY, values_of

_random = random.Random(4)
INTS = [0, 1, -1, 2, 3, -17, 5, 2**31, 2**53 + 1, 3037000500, -(2**63), 2**63 - 1, _random.getrandbits(62)]
FLOATS = [0.0, -0.0, 0.1, 2.5, -3.5, 0.49999999999999994, 1e-7, 5e-324, 1e21, 1.7e308, 2.0**63, -(2.0**63), 2.675]
FLOATS += [math.nan, math.inf, -math.inf, 3.0, *(_random.uniform(-1e6, 1e6) for _ in range(3))]
AMOUNTS = [Decimal(t) for t in ["0.00", "2.50", "-3.50", "7.25", "0.01", "9" * 20 + ".99", "-" + "9" * 20 + ".50"]]
DECIMALS = [*AMOUNTS, *map(Decimal, ["3", "2.5", "-0.125", "1e-18", "5e-18", "10000000000", "0." + "6" * 18])]
DECIMALS += [Decimal(f"{_random.getrandbits(bits)}e-{places}") for bits, places in [(90, 9), (70, 18), (30, 4)]]
STRINGS = ["", " ", "a", "aa", "abab", "straße", "ΟΔΟΣ", "e\u0301", "😀x", "\xa0a b\u3000\n", "$1", ".", "\x1f0", "İ"]
SPELLINGS = [
    "", "0", "1", "-0", "+7", "007", " 1", "1 ", "1\n", "1.0", "1.50", "5.", ".5", "-.5", ".", "-", "+-1", "1e3",
    "25e-3", "1.5E+3", "1e", "e3", "1e400", "0e30", "1e-30", "1_000", "1__0", "_1", "1._5", "1.5_", "0x10", "1,5", "٣",
    "inf", "-Infinity", "+NaN", "infin", "9223372036854775807", "9223372036854775808", "-9223372036854775808", "9" * 20,
    "9" * 21, "0" * 40 + "1", "0." + "0" * 18 + "1", "1." + "0" * 30, "-0.00", "TRUE", "Yes", "no", "on", "y",
    "2031-02-03", "2031-2-3", " 2031-02-03 ", "31-02-03", "2031-02-29", "2032-02-29", "0000-01-01", "0001-01-01",
    "2031-13-01",
    "2031-02-03T04:05:06", "2031-02-03 04:05:06", "2031-02-03T04:05", "2031-02-03T04:05:06Z", "2031-02-03T24:00:00",
    "1969-12-31T23:59:59.123456789", "2031-02-03T4:5:6.5", "2031-02-03T04:05:06.",
]  # fmt: skip
DATES = [date.min, date.max, date(2028, 2, 29), date(2031, 1, 31), date(2031, 3, 30), date(1969, 12, 31)]
DATETIMES = [datetime.min, datetime.max, datetime(1969, 12, 31, 23, 59, 59, 500000), datetime(2028, 2, 29, 4, 5, 6, 7)]
ARRAYS = [[], [None], [1, "a", None], [1.0, "a", None], [math.nan], [[2], {"k": Decimal("2.50")}], [[2], {"k": 2}]]
MAPS = [{}, {"a": 1, "b": None}, {"b": None, "a": 1.0}, {"": [1], "a": {"b": "\x1f0"}}, {"b": "x", "c": 2.5}]

INT, FLOAT, STRING, BOOL = (v.INT, INTS), (v.FLOAT, FLOATS), (v.STRING, STRINGS), (v.BOOL, [True, False])
AMOUNT, DECIMAL, ARRAY, MAP = (MONEY, AMOUNTS), (v.DECIMAL, DECIMALS), (v.ARRAY, ARRAYS), (v.MAP, MAPS)
DATE, DATETIME, SPELLING = (v.DATE, DATES), (v.DATETIME, DATETIMES), (v.STRING, SPELLINGS)
SMALL = (v.INT, [0, 1, 2, 3, 7, 19, -1, -2])
COUNT = (v.INT, [*SMALL[1], 12, -13, 2**32, 2**63 - 1, -(2**63)])
NUMBERS, MOMENTS = [INT, FLOAT, AMOUNT, DECIMAL], [DATE, DATETIME]
EVERY = [*NUMBERS, *MOMENTS, STRING, BOOL, ARRAY, MAP]
NUMBER_PAIRS = [*product([INT, FLOAT], repeat=2), *list(product([INT, AMOUNT, DECIMAL], repeat=2))[1:]]
PAIRS = [*NUMBER_PAIRS, *((each, each) for each in EVERY[4:])]
MIXED = (v.ANY, [value for _, values in EVERY for value in values[:4]])


def strict(function, required=9):
    """Null if one of the first few operands is."""
    return lambda *given: None if any(each is None for each in given[:required]) else function(*given)


def or_null(function):
    return lambda value: None if (result := attempt(function, value)) == FAILS else result


def attempt(function, *operands):
    try:
        return function(*operands)
    except ArithmeticError, ValueError:
        return FAILS


def each(*operands):
    return [(operand,) for operand in operands]


def natural(function):
    return strict(lambda s, n, *rest: None if n < 0 else function(s, n, *rest), 2)


CONVERSIONS = ["int", "float", "decimal", "bool", "date", "datetime"]
RULES = {
    **{f"a {s} b": (NUMBER_PAIRS, partial(py.arithmetic, s)) for s in "+-*/%"},
    **{f"a {s} b": (PAIRS, partial(py.order, s)) for s in py.ORDERS},
    "a == b": (PAIRS, py.equal),
    "a and b": ([(BOOL, BOOL)], py.both),
    "a or b": ([(BOOL, BOOL)], py.either),
    "not a": (each(BOOL, INT), lambda a: not a if isinstance(a, bool) else None),
    "-a": (each(*NUMBERS), strict(py.keeping_type(operator.neg))),
    "a.abs()": (each(*NUMBERS), strict(py.keeping_type(abs))),
    "a.ceil()": (each(*NUMBERS), strict(py.whole(math.ceil))),
    "a.floor()": (each(*NUMBERS), strict(py.whole(math.floor))),
    "a.round(b)": ([*product(NUMBERS, [SMALL])], strict(lambda a, b: py.rounded(a, b or 0), 1)),
    "a.min(b)": ([(n, n) for n in NUMBERS], strict(lambda a, b: a if py.order("<", a, b) else b)),
    "a.max(b)": ([(n, n) for n in NUMBERS], strict(lambda a, b: a if py.order(">", a, b) else b)),
    "a.clamp(b, c)": (
        [(SMALL,) * 3, (AMOUNT,) * 3],
        lambda a, b, c: b if py.order("<", a, b) else c if py.order(">", a, c) else a,
    ),
    "a.upper()": (each(STRING), strict(str.upper)),
    "a.lower()": (each(STRING), strict(str.lower)),
    "a.trim()": (each(STRING), strict(lambda a: a.strip(py.WHITE_SPACE))),
    "a.length()": (each(STRING, ARRAY), strict(len)),
    "a.reverse()": (each(STRING), strict(lambda a: a[::-1])),
    "a.starts_with(b)": ([(STRING, STRING)], strict(str.startswith)),
    "a.ends_with(b)": ([(STRING, STRING)], strict(str.endswith)),
    "a.contains(b)": ([(STRING, STRING)], strict(operator.contains)),
    "a.replace(b, c)": ([(STRING,) * 3], strict(str.replace)),
    "a.split(b)": ([(STRING, STRING)], strict(py.split)),
    "a.concat(b)": ([(STRING, STRING)], strict(lambda a, b: a + (b or ""), 1)),
    "a.substring(b, c)": ([(STRING, COUNT, COUNT)], strict(py.substring, 1)),
    "a.left(b)": ([(STRING, COUNT)], natural(lambda a, n: a[:n])),
    "a.right(b)": ([(STRING, COUNT)], natural(lambda a, n: a[max(len(a) - n, 0) :])),
    "a.repeat(b)": ([(STRING, SMALL)], natural(operator.mul)),
    "a.pad_left(b, c)": ([(STRING, SMALL, STRING)], natural(lambda a, n, fill: a.rjust(n, (fill or " ")[0]))),
    "a.pad_right(b, c)": ([(STRING, SMALL, STRING)], natural(lambda a, n, fill: a.ljust(n, (fill or " ")[0]))),
    **{f"a.to_{to}()": (each(SPELLING, *EVERY), strict(getattr(py, f"to_{to}"))) for to in CONVERSIONS},
    **{f"a.try_{to}()": (each(SPELLING), strict(or_null(getattr(py, f"to_{to}")))) for to in CONVERSIONS},
    "a.to_string()": (each(*EVERY), strict(py.text)),
    "a.is_empty()": (each(*EVERY), lambda a: a in (None, "", [])),
    "[a][0]": (each(*EVERY), lambda a: a),
    "a.add_days(b)": ([*product(MOMENTS, [COUNT])], strict(lambda a, n: py.add_days(a, n or 0), 1)),
    "a.add_months(b)": ([*product(MOMENTS, [COUNT])], strict(lambda a, n: py.add_months(a, n or 0), 1)),
    "a.add_years(b)": ([*product(MOMENTS, [COUNT])], strict(lambda a, n: py.add_months(a, 12 * (n or 0)), 1)),
    "a.diff_days(b)": ([*product(MOMENTS, MOMENTS)], strict(lambda a, b: a.toordinal() - b.toordinal())),
    "a.diff_months(b)": ([*product(MOMENTS, MOMENTS)], strict(py.diff_months)),
    "a.diff_years(b)": ([*product(MOMENTS, MOMENTS)], strict(lambda a, b: int(py.diff_months(a, b) / 12))),
    "a[b]": ([(ARRAY, COUNT)], strict(lambda a, n: a[n] if 0 <= n < len(a) else None)),
    "(a)[b]": ([(MAP, STRING)], strict(dict.get)),
    "a.remove(b)": ([(ARRAY, COUNT)], strict(lambda a, n: [item for at, item in enumerate(a) if at != n])),
    "a.join(b)": ([(ARRAY, STRING)], strict(lambda a, b: b.join(map(py.text, a)))),
    "a.merge(b)": ([(MAP, MAP)], strict(operator.or_)),
    "a.remove_field(b)": ([(MAP, STRING)], strict(lambda a, b: {key: a[key] for key in a if key != b})),
    'a.set("b", b)': ([(MAP, MIXED)], strict(lambda a, b: a | {"b": b}, 1)),
    'a.unset("b")': (each(MAP), strict(lambda a: {key: a[key] for key in a if key != "b"})),
}


def assert_agrees(expression, meaning, types, rows):
    actual = values_of(
        expression, [dict(zip("abc", row, strict=False)) for row in rows], dict(zip("abc", types, strict=False))
    )
    expected = [attempt(meaning, *row) for row in rows]
    assert [case for case in zip(rows, actual, expected, strict=True) if repr(case[1]) != repr(case[2])][:4] == [], (
        expression
    )


def rows_of(operands):
    return list(product(*([None, *values] for _, values in operands)))


def written(value):
    if value is None or type(value) is bool:
        return py.text(value) or "null"
    if isinstance(value, str):
        return '"' + value.replace("\n", r"\n") + '"'
    if type(value) is int and value > -(2**63):
        return f"({value})"
    return f"#{value}#" if type(value) is date else None


@pytest.mark.parametrize("expression", RULES)
def test_typed_columns(expression):
    signatures, meaning = RULES[expression]
    for operands in signatures:
        assert_agrees(expression, meaning, [type_ for type_, _ in operands], rows_of(operands))


@pytest.mark.parametrize("expression", RULES)
def test_any_columns_act_on_the_value_present(expression):
    signatures, meaning = RULES[expression]
    rows = [row for operands in signatures for row in rows_of(operands)]
    assert_agrees(expression, meaning, [v.ANY] * len(signatures[0]), rows)


@pytest.mark.parametrize("expression", [each for each in RULES if len(RULES[each][0][0]) > 1])
def test_literal_operands(expression):
    signatures, meaning = RULES[expression]
    cases = [(operands, row) for operands in signatures for row in rows_of(operands) if all(map(written, row[1:]))]
    for ((type_, values), *_), (first, *rest) in random.Random(1).sample(cases, min(len(cases), 8)):
        source = "".join(
            dict(zip("bc", map(written, rest), strict=False)).get(word, word) for word in words(expression)
        )
        assert_agrees(source, meaning, [type_], [(value, *rest) for value in [None, *values]])
        if written(first):
            source = "".join(written(first) if word == "a" else word for word in words(source))
            assert_agrees(source, meaning, [], [(first, *rest)] * 2)


@pytest.mark.parametrize("symbol", "+-*/%")
@pytest.mark.parametrize(
    ("source", "constant"),
    [("0", 0), ("0.0", 0.0), ("(-0.0)", -0.0), ("(1.5 - 1.5)", 0.0), ("$vars.zero", 0.0), ("(-1)", -1), ("0.1", 0.1)],
)
def test_a_float_meets_a_constant_as_it_would_a_column(symbol, source, constant):
    rows = rows_of([FLOAT])
    assert_agrees(f"a {symbol} {source}", lambda a: py.arithmetic(symbol, a, constant), [v.FLOAT], rows)
    assert_agrees(f"{source} {symbol} a", lambda a: py.arithmetic(symbol, constant, a), [v.FLOAT], rows)


def words(expression):
    return re.findall(r'"[^"]*"|\w+|.', expression)


@pytest.mark.parametrize(
    ("expression", "meaning"),
    [
        *((f"a {symbol} b", partial(py.arithmetic, symbol)) for symbol in "+-/"),
        ("a <= b", partial(py.order, "<=")),
        ("a != b", lambda a, b: not py.equal(a, b)),
        ("a and b", py.both),
        ("a or b", py.either),
    ],
)
def test_operators_take_every_mix_of_types(expression, meaning):
    assert_agrees(expression, meaning, [v.ANY] * 2, rows_of([MIXED, MIXED]))


def number(choose, depth):
    """An Int expression that may fail, and its meaning."""
    if not depth:
        return choose.choice([("a", lambda a, b: a), ("b", lambda a, b: b), ("2", lambda a, b: 2)])
    (x, f), (y, g), (c, h) = number(choose, depth - 1), number(choose, depth - 1), condition(choose, depth - 1)
    symbol = choose.choice("+*/%")
    return choose.choice([
        (f"({x} {symbol} {y})", lambda *r: py.arithmetic(symbol, f(*r), g(*r))),
        (f"({x} / {y})", lambda *r: py.arithmetic("/", f(*r), g(*r))),
        (f"(if {c} then {x} else {y})", lambda *r: f(*r) if h(*r) else g(*r)),
        (f"({x} ?? {y})", lambda *r: g(*r) if f(*r) is None else f(*r)),
        (f"{x}.catch({y})", lambda *r: next((each for each in [f(*r), g(*r)] if each is not None), None)),
        (f"(match a {{ b => {x}, {y} => 1, _ => 0 }})", lambda *r: f(*r) if r[0] == r[1] else int(r[0] == g(*r))),
        (f"[0, 1].find(it => it == 0 or {x} > 0)", lambda *r: 0),
        (f"[{x} for n{depth} in [1] if a == 1][0]", lambda *r: f(*r) if r[0] == 1 else None),
    ])  # fmt: skip


def condition(choose, depth):
    (x, f), (y, g) = number(choose, depth), number(choose, max(depth - 1, 0))

    def first(*row):
        return py.order(">", f(*row), 0)

    return choose.choice([
        (f"{x} > 0 and {y} > 0", lambda *r: first(*r) is not False and py.both(first(*r), py.order(">", g(*r), 0))),
        (f"{x} > 0 or {y} > 0", lambda *r: first(*r) or py.either(first(*r), py.order(">", g(*r), 0))),
    ])  # fmt: skip


@pytest.mark.parametrize("seed", range(40))
def test_what_is_not_evaluated_cannot_fail(seed):
    assert_agrees(*number(random.Random(seed), 3), [v.INT] * 2, rows_of([(v.INT, [0, 1, -1, 2, 2**63 - 1])] * 2))
