import csv
import io
from datetime import date, datetime, timedelta
from decimal import Decimal

import pytest

from holdback.errors import Fatal, Refused
from holdback.values import (
    ANY,
    ARRAY,
    BOOL,
    CATEGORY,
    DATE,
    DATETIME,
    DECIMAL,
    DETAIL,
    FIELD,
    FLOAT,
    INT,
    MAP,
    NULL,
    STRING,
    VALUE,
    Kind,
    Type,
)  # fmt: skip
from tests.formats.output.harness import batch, failures, output, text, write

VALUES = [
    (INT, -12, "-12"),
    (BOOL, True, "true"),
    (FLOAT, 3.0, "3"),
    (FLOAT, 1e-7, "0.0000001"),
    (FLOAT, 1e21, "1000000000000000000000"),
    (FLOAT, -0.0, "-0"),
    (FLOAT, float("nan"), "NaN"),
    (FLOAT, float("-inf"), "-inf"),
    (DECIMAL, Decimal("2.50"), "2.50"),
    (Type(Kind.DECIMAL, 3), Decimal("-0.500"), "-0.500"),
    (Type(Kind.DECIMAL, 0), Decimal(7), "7"),
    (DATE, date(31, 4, 9), "0031-04-09"),
    (DATETIME, datetime(2031, 4, 9, 8, 5), "2031-04-09T08:05:00"),
    (DATETIME, datetime(2031, 4, 9, 8, 5, 0, 120000), "2031-04-09T08:05:00.120"),
    (DATETIME, datetime(2031, 4, 9, 8, 5, 0, 120010), "2031-04-09T08:05:00.120010"),
    (STRING, "", ""),
    (STRING, " a b ", " a b "),
    (STRING, 'a"b', '"a""b"'),
    (STRING, "a,b", '"a,b"'),
    (STRING, "a\rb", '"a\rb"'),
    (ARRAY, [1, None, "x,y", datetime(2031, 4, 9)], '"1;;x,y;2031-04-09T00:00:00"'),
    (ARRAY, [], ""),
    (NULL, None, ""),
]


@pytest.mark.parametrize("config", ["", ", split: {}"], ids=["whole", "row by row"])
@pytest.mark.parametrize(("type", "value", "cell"), VALUES)
def test_a_value_has_one_spelling_whether_typed_or_boxed(type, value, cell, config):
    rows = [(value, value), (None, None)]
    assert text("path: o.csv" + config, {"a": type, "b": ANY}, rows) == f"a,b\n{cell},{cell}\n,\n"


def test_empty_text_is_not_quoted_beside_text_that_is():
    assert text("path: o.csv", {"a": STRING, "b": STRING}, [("", "x,y"), ("z", "")]) == 'a,b\n,"x,y"\nz,\n'


def test_a_row_of_one_empty_cell_is_not_a_blank_line():
    assert text("path: o.csv", {"a": STRING}, [("",), (None,), ("x",)]) == 'a\n""\n""\nx\n'


def test_names_are_quoted_like_cells_and_never_read_as_patterns():
    assert text("path: o.csv", {"a,b": INT, "^.*$": INT, "*": INT}, [(1, 2, 3)]) == '"a,b",^.*$,*\n1,2,3\n'


@pytest.mark.parametrize("delimiter", ["-", ".", "1", "e", ":", " ", "]", "^", "\\"])
def test_any_cell_that_holds_the_delimiter_is_quoted(delimiter):
    columns = {"a": FLOAT, "b": BOOL, "c": DATETIME, "d": DATE, "e": STRING}
    rows = [(-1.5, True, datetime(2031, 1, 2), date(2031, 1, 2), "] ^\\")]
    written = text(f"path: o.csv, options: {{delimiter: '{delimiter}'}}", columns, rows)
    cells = list(csv.reader(io.StringIO(written), delimiter=delimiter))[1]
    assert cells == ["-1.5", "true", "2031-01-02T00:00:00", "2031-01-02", "] ^\\"]


def test_repeated_dates_are_spelled_as_single_ones_are():
    days = [None if n % 5 == 0 else date(1969, 12, 30) + timedelta(n % 4) for n in range(20)]
    lines = text("path: o.tsv, include_header: false", {"n": INT, "d": DATE}, list(enumerate(days))).splitlines()
    assert lines == [f"{n}\t{day or ''}" for n, day in enumerate(days)]


def test_escape_formulas_marks_text_wherever_it_comes_from_and_no_numbers():
    columns = {"n": INT, "=s": STRING, "any": ANY, "list": ARRAY}
    rows = [(-1, "=1", -2, ["@x", "y"]), (1, "a=", "-2", [])]
    written = text("path: o.csv, options: {escape_formulas: true}", columns, rows, [{"+k": "\tv"}, None])
    assert written == "n,'=s,any,list,'+k\n-1,'=1,-2,'@x;y,'\tv\n1,a=,'-2,,\n"


def test_an_item_that_holds_the_join_delimiter_fails_its_row():
    rows = [(1, ["a"], "x;y"), (2, ["b;c"], None), (3, None, ["d;"]), (4, [], None)]
    failed = failures("path: o.csv", {"n": INT, "a": ARRAY, "b": ANY}, rows, [None, None, None, {"e": [";"]}])
    assert failed.select("n", FIELD, VALUE).rows() == [(2, "a", "[b;c]"), (3, "b", "[d;]"), (4, "e", "[;]")]
    assert set(failed[CATEGORY]) == {"multi_value_join_collision"}
    assert "`a`" in failed[DETAIL][0]


@pytest.mark.parametrize(
    ("rule", "cell"),
    [
        ("delimiter: '|'", r"a;b|c\d"),
        ("on_conflict: escape", r"a\;b;c\\d"),
        ("on_conflict: escape, escape: '$'", r"a$;b;c\d"),
        ("on_conflict: encode_json", r'"[""a;b"",""c\\d""]"'),
    ],
)
def test_join_values_applies_to_columns_and_extras(rule, cell):
    items = ["a;b", "c\\d"]
    config = f"path: o.csv, join_values: [{{field: a, {rule}}}, {{field: e, {rule}}}]"
    assert text(config, {"a": ARRAY}, [(items,)], [{"e": items}]) == f"a,e\n{cell},{cell}\n"


@pytest.mark.parametrize(
    "config",
    [
        "path: o.json, join_values: [a]",
        "path: o.parquet, join_values: [a]",
        "path: o.csv, join_values: [a, {field: a}]",
        "path: o.csv, join_values: [{field: a, delimiter: '||'}]",
        "path: o.csv, join_values: [{field: a, delimiter: '\\', on_conflict: escape}]",
        "path: o.csv, join_values: [{field: a, on_conflict: drop}]",
        "path: o.csv, join_values: [{field: a, wrap_in: all}]",
    ],
)
def test_a_bad_join_values_is_refused(config):
    with pytest.raises(Refused, match="E362"):
        output(config, {"a": ARRAY})


@pytest.mark.parametrize(("type", "value"), [(MAP, {"k": 1}), (ANY, {}), (ARRAY, [[1]]), (ARRAY, [{"k": 1}])])
def test_a_map_or_a_nested_array_is_fatal(type, value):
    with pytest.raises(Fatal, match="`a`"):
        text("path: o.csv", {"n": INT, "a": type}, [(1, value)])


@pytest.mark.parametrize("options", ["delimiter: '||'", "delimiter: é", "delimiter: '\"'", "quote_char: x"])
def test_bad_options_are_refused(options):
    with pytest.raises(Refused):
        output(f"path: o.csv, options: {{{options}}}", {"a": INT})


def test_many_moments_are_spelled_as_single_ones_are():
    moments = [datetime(1969, 12, 30) + timedelta(seconds=n * 31) if n % 7 else None for n in range(12_000)]
    columns = {"t": DATETIME, "n": NULL}
    files = write(output("path: o.csv", columns), batch(columns, [(moment, None) for moment in moments]), 12_000)
    assert files["o.csv"].decode().split()[1:] == [f"{moment.isoformat() if moment else ''}," for moment in moments]
