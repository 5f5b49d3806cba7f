from datetime import datetime
from decimal import Decimal

import pytest

from holdback.cxl.builtins import table
from tests.cxl.harness import value_of


@pytest.fixture
def add_method(monkeypatch):
    monkeypatch.setattr(table, "_entries", list(table.builtins()))
    table.builtins.cache_clear()
    yield lambda signature: table.builtin(signature, "", "")(lambda build, receiver, argument: argument)
    table.builtins.cache_clear()


@pytest.mark.parametrize(
    ("word", "value"), [("float", 1.5), ("decimal", Decimal("1.50")), ("datetime", datetime(2031, 2, 3, 4))]
)
def test_an_argument_out_of_an_any_arrives_whole(add_method, word, value):
    add_method(f"any.echo(argument: {word}) -> {word}")
    assert repr(value_of("qty.echo(thing)", thing=value)) == repr(value)


@pytest.mark.parametrize("signature", ["integer.f() -> int", "int.f(n: integer) -> int", "int.f() -> integer"])
def test_a_signature_cannot_name_an_unknown_type(add_method, signature):
    with pytest.raises(KeyError, match="integer"):
        add_method(signature)
