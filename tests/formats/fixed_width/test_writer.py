from datetime import date, datetime
from decimal import Decimal

import pytest

from holdback.errors import Fatal, Refused
from holdback.values import ANY, ARRAY, BOOL, DATE, DATETIME, DECIMAL, DETAIL, FLOAT, INT, MAP, STRING
from tests.formats.output.harness import failures, output, text


def sink(*columns, options=""):
    schema = ", ".join(f"{{{column}}}" for column in columns)
    return f"type: fixed_width, path: o.txt, options: {{{options}}}, schema: [{schema}]"


@pytest.mark.parametrize(
    ("column", "type", "value", "field"),
    [
        ("type: int, width: 5", INT, 12, "   12"),
        ("type: int, width: 5, pad: '0'", INT, -12, "-0012"),
        ("type: int, width: 5, pad: '0'", INT, None, "00000"),
        ("type: int, width: 5, pad: '*', justify: left", INT, -12, "-12**"),
        ("type: float, width: 4", FLOAT, 3.0, "   3"),
        ("type: decimal, scale: 2, width: 7, pad: '0'", DECIMAL, Decimal("-2.5"), "-002.50"),
        ("type: bool, width: 5", BOOL, True, "true "),
        ("type: string, width: 4", STRING, "é", "é  "),
        ("type: string, width: 4, justify: right, pad: '0'", STRING, "-é", "0-é"),
        ("type: string, width: 4, truncation: silent", STRING, "aé😀", "aé "),
        ("type: int, width: 2, truncation: silent", INT, 123, "12"),
        ("type: date, width: 9", DATE, date(2031, 4, 9), "20310409 "),
        ("type: date, width: 10, format: '%d/%m/%Y'", DATE, date(2031, 4, 9), "09/04/2031"),
        ("type: date_time, width: 14", DATETIME, datetime(2031, 4, 9, 8, 5, 0, 7), "20310409080500"),
        ("type: date_time, width: 5, format: '%H:%M'", DATETIME, datetime(2031, 4, 9, 8, 5), "08:05"),
    ],
)
def test_a_value_fills_its_field_whether_typed_or_boxed(column, type, value, field, caplog):
    for held in (type, ANY):
        assert text(sink(f"name: a, {column}"), {"a": held}, [(value,)] * 2) == f"{field}\n" * 2
    assert not caplog.messages


@pytest.mark.parametrize(("separator", "end"), [("lf", "\n"), ("cr_lf", "\r\n"), ("crlf", "\r\n"), ("none", "")])
def test_gaps_are_spaces_and_a_column_that_the_row_lacks_is_padding(separator, end):
    config = sink(
        "name: b, type: int, start: 6, end: 8",
        "name: x, type: string, width: 2",
        "name: a, type: int, start: 1, width: 1",
        "name: lacking, type: int, width: 2, pad: '0'",
        options=f"line_separator: {separator}",
    )
    assert text(config, {"a": INT, "b": INT}, [(1, 2), (3, 4)], [{"x": "y"}, None]) == f" 100   2y {end} 300   4  {end}"
    assert text(config, {"a": INT}, []) == ""


def test_text_that_is_too_long_is_cut_with_one_warning(caplog):
    assert text(sink("name: a, type: string, width: 2"), {"a": STRING}, [("abc",)]) == "ab\n"
    (warning,) = caplog.messages
    assert "`a`" in warning


def test_a_number_that_is_too_long_or_a_line_break_fails_its_row():
    config = sink("name: n, type: int, width: 2", "name: s, type: string, width: 1")
    failed = failures(config, {"n": INT, "s": STRING}, [(-9, "ok"), (-10, None), (1, "a\rb"), (2, "\n")])
    assert failed["n"].to_list() == [-10, 1, 2]
    assert "2 bytes" in failed[DETAIL][0] and "line break" in failed[DETAIL][1]


@pytest.mark.parametrize(
    ("columns", "row", "extra"),
    [({"b": INT}, (1,), {}), ({"a": INT}, (1,), {"b": 1}), ({"a": ARRAY}, ([],), {}), ({"a": MAP}, ({"k": 1},), {})],
)
def test_a_column_without_a_place_or_a_single_value_is_fatal(columns, row, extra):
    with pytest.raises(Fatal, match=r"`[ab]`"):
        text(sink("name: a, type: string, width: 9"), columns, [row], [extra])


def test_a_declared_column_without_a_place_is_not_offered_a_remedy_for_extras():
    with pytest.raises(Fatal) as fatal:
        output(sink("name: a, type: int, width: 3"), {"b": INT})
    assert fatal.value.remedy.endswith("`exclude`")


def test_fields_that_overlap_are_fatal():
    with pytest.raises(Fatal, match="`a` and `b`"):
        output(sink("name: a, type: int, width: 3", "name: b, type: int, start: 2, width: 1"), {"a": INT})


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("type: fixed_width, path: o.txt", "schema"),
        (sink("name: a, type: int"), "width"),
        (sink("name: a, type: int, width: 99999"), "limit"),
        (sink("name: a, type: date, width: 9, format: '%Q'"), "format"),
        (sink("name: a, type: string, width: 9"), "E359"),
    ],
)
def test_a_layout_that_cannot_be_written_is_refused(config, cause):
    with pytest.raises(Refused, match=cause):
        output(config, {"a": ARRAY}, multiple=["a"])
