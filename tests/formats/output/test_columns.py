from decimal import Decimal

import pytest

from holdback.errors import Refused
from holdback.values import ANY, ARRAY, DECIMAL, FLOAT, INT, Kind, Type
from tests.formats.output.harness import batch, failures, output, text, write

ABC = {"a": INT, "b": INT, "c": INT}


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("", "a,b,c,x\n1,2,3,9\n"),
        ("include_unmapped: false", "a,c\n1,3\n"),
        ("exclude: [b, x, unknown]", "a,c\n1,3\n"),
        ("mapping: [c, {z: x}, {y: c}]", "c,z,y,a,b\n3,9,3,1,2\n"),
        ("mapping: [{a: b}, {b: a}]", "a,b,c,x\n2,1,3,9\n"),
        ("mapping: [b], include_unmapped: false", "b\n2\n"),
    ],
)
def test_columns_are_chosen_and_ordered(keys, expected):
    assert text(f"path: o.csv, {keys}", ABC, [(1, 2, 3)], [{"b": 8, "x": 9}], emitted=["c", "a"]) == expected


def test_key_columns_survive_a_transform_and_are_read_from_where_they_are_stored():
    sink = output(
        "path: o.json, include_unmapped: false",
        {"a": INT, "$ck.a": INT, "b": INT},
        emitted=["b"],
        stored_as={"$ck.a": "c"},
    )
    assert sink.reads == {"b", "c"}
    assert write(sink, batch(ABC, [(1, 2, 3)])) == {"o.json": b'[\n{"$ck":{"a":3},"b":2}\n]\n'}


def test_the_header_is_the_union_of_the_extras_in_the_order_first_seen():
    extras = [{"y": "1"}, None, {"x": "2", "y": "3"}, {"z": None}]
    assert text("path: o.csv", {"a": INT}, [(n,) for n in range(4)], extras) == "a,y,x,z\n0,1,,\n1,,,\n2,3,2,\n3,,,\n"


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ("mapping: {x: a}", "E364"),
        ("mapping: []", "E364"),
        ("mapping: [{x: a, y: b}]", "E364"),
        ("mapping: [a, {a: b}]", "E364"),
        ("mapping: [a], exclude: [a]", "E364"),
        ("mapping: [{b: a}]", "E364"),
        ("mapping: [d], include_unmapped: false", "E365"),
    ],
)
def test_a_bad_mapping_is_refused(keys, code):
    with pytest.raises(Refused, match=code):
        output(f"path: o.csv, {keys}", ABC, may_have_extras=True)


@pytest.mark.parametrize("path", ["o.csv", "o.json"])
def test_an_extra_that_is_missing_or_hidden_draws_a_warning(path, caplog):
    text(f"path: {path}, mapping: [missing, here, {{x: a}}, {{y: b}}]", ABC, [(1, 2, 3)], [{"x": 4, "here": 5}])
    first, second = caplog.messages
    assert "W365" in first and "`missing`" in first
    assert "W366" in second and "`x`" in second


def test_an_excluded_name_that_looks_misspelt_draws_a_warning(caplog):
    text("path: o.csv, exclude: [Salary, names, other]", {"salary": INT, "name": INT}, [(1, 2)], [{"names": 3}])
    (message,) = caplog.messages
    assert "`Salary`" in message and "`salary` is written" in message


def test_a_key_that_the_format_has_no_use_for_draws_a_warning(caplog):
    output("path: o.csv, preserve_nulls: true", ABC)
    assert "`preserve_nulls` has no effect" in caplog.text


def test_a_schema_scale_rounds_half_to_even_or_pads_and_converts_nothing_else():
    columns = {"a": DECIMAL, "b": Type(Kind.DECIMAL, 3), "c": ANY, "d": ARRAY, "e": FLOAT}
    schema = ", ".join(f"{{name: {name}, type: decimal, scale: 2}}" for name in "zbcde")
    rows = [
        (Decimal("2.345"), Decimal("2.355"), Decimal(7), [Decimal("0.1"), 5], 1.005),
        (None, Decimal("-0.001"), "x", [], None),
    ]
    written = text(f"path: o.csv, mapping: [{{z: a}}], schema: [{schema}]", columns, rows)
    assert written == "z,b,c,d,e\n2.34,2.36,7.00,0.10;5,1.005\n,0.00,x,,\n"


@pytest.mark.parametrize("type", [DECIMAL, Type(Kind.DECIMAL, 3), ANY])
def test_a_decimal_that_rounds_up_past_the_largest_fails_its_row(type):
    rows = [(1, Decimal("9" * 20 + ".994")), (2, Decimal("9" * 20 + ".995")), (3, None)]
    failed = failures("path: o.csv, schema: [{name: d, type: decimal, scale: 2}]", {"n": INT, "d": type}, rows)
    assert failed["n"].to_list() == [2]
