from decimal import Decimal

import pytest

from holdback import Refused
from holdback.cxl import compile_program, compile_totals
from tests.cxl.harness import refusal, run, scope


def test_a_function_takes_the_types_of_each_call(tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "base.cxl").write_text("let TWO = 2")
    (tmp_path / "shop/math.cxl").write_text("use base\nfn quad(x) = twice.call(x) * base.TWO\nfn twice(x) = x + x")
    source = "use shop.math as m\nemit a = m.quad(price) emit b = m.twice(name) emit c = m.twice(null)"
    result = run(source, [{"price": Decimal("1.50"), "name": "a"}], folder=tmp_path)
    assert repr(result) == repr([[{"a": Decimal("6.00"), "b": "aa", "c": None}]])


RATES = "let VAT = 0.20\nlet OFF = -0.5\nlet SAME = VAT\nlet GROSS = 1 + VAT\nfn tax(x) = x * VAT"


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("price * m.VAT", Decimal("0.3000")),
        ("m.OFF + price", Decimal("1.00")),
        ("price * -m.SAME", Decimal("-0.3000")),
        ("m.tax(price)", Decimal("0.3000")),
        ("[price][0] * m.VAT", Decimal("0.3000")),
        ("price > m.VAT", True),
        ("price.min(m.VAT)", Decimal("0.20")),
        ("if price < 0 then price else m.VAT", Decimal("0.20")),
        ("price * m.GROSS.to_decimal()", Decimal("1.800")),
        ("2 * m.VAT", 0.4),
        ("m.VAT + m.OFF", -0.3),
    ],
)
def test_a_constant_is_as_exact_beside_a_decimal_as_a_literal(expression, value, tmp_path):
    (tmp_path / "m.cxl").write_text(RATES)
    result = run(f"use m\nemit a = {expression}", [{"price": Decimal("1.50")}], folder=tmp_path)
    assert repr(result) == repr([[{"a": value}]])


ALLOWANCE = "let FREE = 100\nlet RATE = 0.2\nlet PLACES = 2"
TAXABLE = [
    "(if price > m.FREE then price - m.FREE else 0)",
    "(match { price > m.FREE => price - m.FREE, _ => 0 })",
    "((if price > m.FREE then price - m.FREE) ?? 0)",
    "(price - m.FREE).max(0)",
    "(price - m.FREE).clamp(0, m.FREE)",
    "(price.max(m.FREE) - m.FREE)",
]


@pytest.mark.parametrize("taxable", TAXABLE)
def test_an_amount_stays_a_decimal_on_the_branch_that_gives_a_whole_number(taxable, tmp_path):
    (tmp_path / "m.cxl").write_text(ALLOWANCE)
    source = f"use m\nemit net = price - ({taxable} * m.RATE).round(m.PLACES)"
    result = run(source, [{"price": Decimal("150.00")}, {"price": Decimal("80.00")}], folder=tmp_path)
    assert result == [[{"net": Decimal(140)}], [{"net": Decimal(80)}]]


def test_a_column_made_with_constants_has_the_type_of_its_values(tmp_path):
    (tmp_path / "m.cxl").write_text(ALLOWANCE)
    names = scope(folder=tmp_path)
    rows = compile_program("use m\nemit a = (price * m.RATE).round(m.PLACES)\nemit b = m.FREE", names)
    totals = compile_totals("use m\nemit a = sum(price * m.RATE)\nemit b = count(*) + m.FREE", names, [])
    for emitted in (rows.emitted, totals.emitted):
        assert [type_.kind for type_ in emitted.values()] == ["decimal", "int"]


@pytest.mark.parametrize(
    "rate", ["m.GROSS", "(1 + m.VAT)", "(if price > 1 then m.VAT else m.OFF)", "(if price > 1 then m.VAT else 0)"]
)
def test_a_float_computed_from_constants_is_refused_beside_a_decimal(rate, tmp_path):
    (tmp_path / "m.cxl").write_text(RATES)
    with pytest.raises(Refused, match="to_decimal"):
        run(f"use m\nemit a = price * {rate}", [{"price": Decimal("1.50")}], folder=tmp_path)


@pytest.mark.parametrize(
    ("module", "use", "words"),
    [
        ("let A = 1", "m.B", "no member `B`"),
        ("let A = 1", "m.A()", "is a constant"),
        ("fn f(x) = x", "m.f", "is a function"),
        ("fn f(x) = x", "m.f()", "takes 1 argument"),
        ("fn f(x) = x.upper()", "m.f(qty)", "of type int"),
        ("fn f(x) = qty", "", "not a parameter"),
        ("fn f(x) = f.call(x)", "", "cycle"),
        ("let A = B let B = A", "", "cycle"),
        ("use m", "", "cycle"),
        ("let A = 1 let A = 2", "", "defined twice"),
        ("emit a = 1", "", "holds only"),
        ("", "use m", "used twice"),
        ("", "use absent", "absent.cxl"),
    ],
)
def test_a_faulty_module_or_use_is_refused(tmp_path, module, use, words):
    (tmp_path / "m.cxl").write_text(module)
    assert words in refusal(f"use m\n{use}", tmp_path).message


def test_functions_that_double_at_each_level_are_refused(tmp_path):
    levels = (f"fn f{n}(x) = f{n + 1}.call(f{n + 1}.call(x))" for n in range(60))
    (tmp_path / "m.cxl").write_text("\n".join([*levels, "fn f60(x) = x"]))
    assert "too large" in refusal("use m\nm.f0(qty)", tmp_path).message
