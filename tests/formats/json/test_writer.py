import json
from datetime import date, datetime
from decimal import Decimal

import pytest

from holdback.errors import Fatal, Refused
from holdback.values import ANY, ARRAY, BOOL, DATE, DATETIME, DECIMAL, FIELD, FLOAT, INT, MAP, NULL, STRING, Kind, Type
from tests.formats.output.harness import failures, output, text

VALUES = [
    (INT, -12, "-12"),
    (BOOL, True, "true"),
    (FLOAT, 3.0, "3.0"),
    (FLOAT, -0.0, "-0.0"),
    (FLOAT, 1e15, "1000000000000000.0"),
    (FLOAT, 1e16, "1e+16"),
    (FLOAT, 0.00001, "0.00001"),
    (FLOAT, 9.5e-6, "9.5e-6"),
    (DECIMAL, Decimal("2.50"), '"2.50"'),
    (Type(Kind.DECIMAL, 1), Decimal("-2.0"), '"-2.0"'),
    (DATE, date(2031, 4, 9), '"2031-04-09"'),
    (DATETIME, datetime(2031, 4, 9, 8, 5), '"2031-04-09 08:05:00"'),
    (DATETIME, datetime(2031, 4, 9, 8, 5, 0, 500000), '"2031-04-09 08:05:00.500"'),
    (STRING, "", '""'),
    (STRING, "é/<\x7f\u2028😀}", '"é/<\x7f\u2028😀}"'),
    (STRING, '"\\\n\t\b\x1f}', r'"\"\\\n\t\b\u001f}"'),
    (ARRAY, [], "[]"),
    (ARRAY, [1, None, [2.0, []], {"k": None}], '[1,null,[2.0,[]],{"k":null}]'),
    (MAP, {}, "{}"),
    (MAP, {"a.b": 1, "\\@c": 2, "\\#text": 3, "\\\\d": 4, "\\e": 5}, r'{"a.b":1,"@c":2,"#text":3,"\\d":4,"\\e":5}'),
]


@pytest.mark.parametrize(("type", "value", "written"), VALUES)
def test_a_value_has_one_spelling_whether_typed_or_boxed(type, value, written):
    for held in (type, ANY):
        assert text("path: o.ndjson", {"a": held}, [(value,), (None,)]) == f'{{"a":{written}}}\n{{}}\n'


def test_preserve_nulls_writes_every_key():
    columns = {"a": INT, "b": NULL, "c": DATE}
    written = text("path: o.ndjson, preserve_nulls: true", columns, [(None,) * 3] * 2, [{"x.y": None}, None])
    assert written == '{"a":null,"b":null,"c":null,"x":{"y":null}}\n{"a":null,"b":null,"c":null}\n'


@pytest.mark.parametrize(
    ("path", "rows", "written"),
    [("o.json", 0, "[]\n"), ("o.jsonl", 0, ""), ("o.json", 2, '[\n{"a":1},\n{"a":1}\n]\n')],
)
def test_the_rows_are_framed(path, rows, written):
    assert text(f"path: {path}", {"a": INT}, [(1,)] * rows) == written


def test_pretty_indents_by_two_from_column_zero():
    record = {"a": {"b": 1, "c": [1, {"d": []}, {}]}, "e": {"f": "x"}}
    columns = {"a.b": INT, "a.c": ARRAY}
    written = text("path: o.json, options: {pretty: true}", columns, [(1, record["a"]["c"])] * 2, [{"e.f": "x"}] * 2)
    assert written == "[\n{0},\n{0}\n]\n".format(json.dumps(record, indent=2))


def test_dotted_names_nest_where_the_first_of_them_stands_and_empty_containers_are_left_out():
    columns = {"a.b": INT, "z": INT, "a.c.d": INT, r"p\.q\[\\": INT}
    extras = [{"m.n": 5, "y": 6, "a.x": 7, "m.o": 8}, {"y": 9, "m.n": None}]
    assert text("path: o.ndjson", columns, [(1, 2, 3, 4), (None, 2, None, None)], extras).split() == [
        r'{"a":{"b":1,"c":{"d":3},"x":7},"z":2,"p.q[\\":4,"m":{"n":5,"o":8},"y":6}',
        '{"z":2,"y":9}',
    ]


def test_each_row_has_its_own_extras_in_its_own_order():
    written = text("path: o.ndjson", {"a": INT}, [(1,), (2,)], [{"x": "1", "y": 2}, {"y": "3", "x": [4]}])
    assert written == '{"a":1,"x":"1","y":2}\n{"a":2,"y":"3","x":[4]}\n'


@pytest.mark.parametrize(
    ("names", "extra"),
    [(["a", "a.b"], {}), (["a.b.c", "a.b"], {}), (["a\\b"], {}), (["a"], {"a.b": 1}), (["z"], {"a": 1, "a.b": 2})],
)
def test_names_that_cannot_nest_are_fatal(names, extra):
    with pytest.raises(Fatal, match="`a"):
        text("path: o.json", dict.fromkeys(names, INT), [(1,) * len(names)] * 2, [extra, None])


def test_a_float_that_is_not_finite_fails_its_row_at_any_depth():
    rows = [(1.0, 1.0), (float("nan"), None), (None, [{"k": float("inf")}]), (None, "inf")]
    failed = failures("path: o.json", {"a": FLOAT, "b": ANY}, rows, [None, None, None, {"x": float("-inf")}])
    assert failed[FIELD].to_list() == ["a", "b", "x"]


@pytest.mark.parametrize("options", ["format: object", "record_path: a"])
def test_options_that_are_for_reading_are_refused(options):
    with pytest.raises(Refused):
        output(f"path: o.json, options: {{{options}}}", {"a": INT})


@pytest.mark.parametrize("other", [None, {"site": None}])
def test_a_null_extra_gives_way_to_the_columns_below_it_in_any_batch(other):
    assert (
        text("path: o.ndjson", {"site.id": INT}, [(None,), (1,)], [{"site": None}, other]) == '{}\n{"site":{"id":1}}\n'
    )
