from datetime import date, datetime
from decimal import Decimal

import pytest

from holdback.errors import Fatal, Refused
from holdback.values import ANY, ARRAY, BOOL, DATE, DATETIME, DECIMAL, FIELD, FLOAT, INT, MAP, STRING
from tests.formats.output.harness import failures, output, text


def record(columns, row, keys="", extras=None):
    """What follows the record element's name, up to its end tag. A second row is unlike the first."""
    written = text(f"path: o.xml, {keys}", columns, [row, (None,) * len(row)], extras and [extras, None])
    return written.removeprefix("<Root><Record").partition("</Record>")[0]


@pytest.mark.parametrize(
    ("type", "value", "written"),
    [
        (BOOL, False, "<a>false</a>"),
        (FLOAT, 1e-7, "<a>0.0000001</a>"),
        (FLOAT, float("nan"), "<a>NaN</a>"),
        (DECIMAL, Decimal("2.50"), "<a>2.50</a>"),
        (DATE, date(2031, 4, 9), "<a>2031-04-09</a>"),
        (DATETIME, datetime(2031, 4, 9, 8, 5), "<a>2031-04-09 08:05:00</a>"),
        (STRING, "", "<a/>"),
        (STRING, None, ""),
        (STRING, "&<>\"'\t\n", "<a>&amp;&lt;&gt;&quot;&apos;\t\n</a>"),
        (ARRAY, [], ""),
        (ARRAY, [1, None, "", {"b": 2}], "<a>1</a><a/><a><b>2</b></a>"),
        (MAP, {"b": [1, 2], "@k": "<", "#text": "t", "n": None}, '<a k="&lt;"><b>1</b><b>2</b>t</a>'),
        (MAP, {"@k": 1, "@n": None}, '<a k="1"/>'),
    ],
)
def test_a_value_has_one_spelling_whether_typed_or_boxed(type, value, written):
    assert record({"a": type}, (value,)) == record({"a": ANY}, (value,)) == f">{written}"


def test_the_elements_take_their_names_from_the_options():
    config = "path: o.xml, options: {root_element: all, record_element: row, attribute_prefix: _}"
    assert text(config, {"_id": INT}, [(1,), (None,)]) == '<all><row id="1"></row><row></row></all>'
    assert text("path: o.xml", {"a": INT}, []) == "<Root></Root>"


def test_a_prefixed_last_part_is_an_attribute_of_the_enclosing_element():
    columns = {"a.b": INT, "@id": STRING, "c.@k": INT, "a.@k": INT, "d.@k": INT}
    written = record(columns, (1, "\t\n\r", 2, 3, None), extras={"x.y": 4, "@e": 5, "x.@z": 6})
    assert written == ' id="&#9;&#10;&#13;" e="5"><a k="3"><b>1</b></a><c k="2"/><x z="6"><y>4</y></x>'


def test_preserve_nulls_writes_empty_elements_and_no_attributes():
    columns = {"@id": INT, "a.b": INT, "c": ARRAY}
    assert record(columns, (None, None, [None, 1]), "preserve_nulls: true") == "><a><b/></a><c/><c>1</c>"


@pytest.mark.parametrize(
    ("value", "written"), [([1, 2], "<all><one>1</one><one>2</one></all>"), (1, "<all><one>1</one></all>"), ([], "")]
)
def test_repeat_as_and_wrap_in_apply_to_arrays_and_scalars(value, written):
    rule = "join_values: [{field: a, repeat_as: one, wrap_in: all}]"
    assert record({"a": ANY}, (value,), rule) == f">{written}"
    assert record({"n": INT}, (None,), rule, {"a": value, "b": 3}) == f">{written}<b>3</b>"


def test_a_character_that_xml_forbids_fails_its_row():
    rows = [("\x00", None), ("\t\x7f", "ok"), (None, [{"k": "\ufffe"}]), (None, None)]
    failed = failures("path: o.xml", {"@a": STRING, "b": ANY}, rows, [None, None, None, {"x": "\x1b"}])
    assert failed[FIELD].to_list() == ["@a", "b", "x"]


@pytest.mark.parametrize(
    ("name", "value", "keys"),
    [
        ("unit price", 1, ""),
        ("1st", 1, ""),
        ("a..b", 1, ""),
        ("@a.b", 1, ""),
        ("@a", 1, "options: {attribute_prefix: ''}"),
        ("a", 1, "options: {root_element: '<'}"),
        ("a", {"x><y": 1}, ""),
        ("a", {"\\@k": 1}, ""),
        ("a", [[1]], ""),
        ("@a", [1], ""),
        ("a", {"#text": {"k": 1}}, ""),
    ],
)
def test_a_name_or_a_shape_that_xml_has_no_form_for_is_fatal(name, value, keys):
    with pytest.raises(Fatal):
        record({name: ANY}, (value,), keys)


def test_a_column_declared_multiple_is_refused_as_an_attribute():
    with pytest.raises(Refused, match="E359"):
        output("path: o.xml, mapping: [{'@tags': a}]", {"a": ARRAY}, multiple=["a"])
