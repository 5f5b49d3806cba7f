from decimal import Decimal

import pytest

from tests.cxl.harness import run, value_of

PRICE = Decimal("7.25")


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("emit a = day.add_days(1) - at.to_date()", "with date and date, `-` is always null"),
        ("emit a = -name", "with string, `-` is always null"),
        ("emit a = name[0]", "indexing always gives null"),
        ("emit a = name.trim().uper", "did you mean `upper`?"),
        ('emit a = match name { 1 => "one", _ => "other" }', "with string and int, `==` is never true"),
        ("emit a = if qty then 1 else 2", "this is int, which is neither true nor false"),
        ("emit a = not name", "this is string, which is neither true nor false"),
        ("emit a = price\n- 1", "<cxl>:2:1: this value is not used"),
        ('emit a = price.format("0.00")', "the pattern of `format` has no effect"),
        ('emit a = name.try_date("%Y-%m")', "no text gives a date by the format `%Y-%m`"),
        ('emit a = name.try_datetime("%F")', "an hour and a minute"),
    ],
)
def test_what_is_allowed_but_cannot_be_meant_draws_a_warning(source, words, caplog):
    run(source)
    (message,) = caplog.messages
    assert words in message


@pytest.mark.parametrize(
    "source", ["emit a = null + 1", "emit a = if thing then meta.k.j[0]", "name.to_int()", "emit a = thing * 0.5"]
)
def test_a_sound_program_draws_none(source, caplog):
    run(source, [{"thing": PRICE}])
    assert not caplog.messages


def test_a_float_that_is_compared_with_a_decimal_through_an_any_draws_one_warning(caplog):
    assert run("emit a = thing < price", [{"price": PRICE, "thing": 0.5}] * 2) == [[{"a": False}]] * 2
    (message,) = caplog.messages
    assert "`.to_decimal()`" in message


@pytest.mark.parametrize(
    ("expression", "row"),
    [
        ("price < thing", {"price": PRICE, "thing": 2}),
        ("price < thing", {"thing": 0.5}),
        ("if ok then price < thing", {"price": PRICE, "thing": 0.5}),
    ],
)
def test_there_is_no_warning_until_they_meet(expression, row, caplog):
    value_of(expression, **row)
    assert not caplog.messages


def test_a_function_is_warned_of_once_for_all_its_calls(tmp_path, caplog):
    (tmp_path / "m.cxl").write_text("fn minus(x) = -x")
    run("use m\nemit a = m.minus(name) emit b = m.minus(name)", folder=tmp_path)
    assert [message.partition(": ")[0] for message in caplog.messages] == [f"{tmp_path / 'm.cxl'}:1:15"]
