from decimal import Decimal

import pytest

from holdback.cxl import compile_totals
from holdback.errors import Refused
from tests.cxl.harness import COLUMNS, FAILS, refusal, scope, total

ROWS = [{"qty": 3, "price": Decimal("1.50")}, {"price": Decimal("2.00")}, {"qty": 0, "price": Decimal("4.00")}]


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("emit out = [count(*), count(qty), sum(qty), avg(qty), any(qty)]", [3, 2, 3, 1.5, 3]),
        ("emit out = [avg(price), weighted_avg(price, qty)]", [Decimal("2.50"), Decimal("1.50")]),
        ("emit out = collect(qty)", [3, None, 0]),
        ("emit out = [1 / min(qty), 1.5 % 0.0, max(rate) > 0, 1 < max(rate)]", [None, None, False, False]),
        ("emit out = count(*) filter price > 1.5", 2),
        ("let unused = 1 / qty emit out = count(*)", 3),
        ('emit out = (ok ?? "none").upper() + count(*).to_string()', "NONE3"),
        ("emit out = sum(9223372036854775807)", FAILS),
    ],
)
def test_totals(source, value):
    assert repr(total(source, ROWS)) == repr([] if value == FAILS else [{"out": value}])


@pytest.mark.parametrize(
    ("source", "code"),
    [
        *((f"emit a = {e}", "E200") for e in ["qty", "sum(name)", "sum(sum(qty))", "sum(qty, 1)", "$source.row"]),
        ("emit a = weighted_avg(price, rate)", "E200"),
        ("filter count(*) > 1", "E200"),
        *((source, "E210") for source in ["let n = count(*)", "distinct", "emit $pipeline.n = 1"]),
    ],
)
def test_what_a_group_cannot_have_is_refused(source, code):
    with pytest.raises(Refused, match=code):
        compile_totals(source, scope(), ["name"])


@pytest.mark.parametrize(
    "call", ["median(qty)", "sum(qty + 1)", "sum(name)", "lag(1).none", "any($window.count() > 1)"]
)
def test_a_faulty_window_call_is_refused(call):
    assert refusal(f"emit a = $window.{call}", window=COLUMNS).code == "E200"
