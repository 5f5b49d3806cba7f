"""What each type accepts."""

from datetime import date, datetime
from decimal import Decimal

import pytest

from holdback.errors import Fatal, Refused
from tests.formats.input.harness import columns, drain, read, rows, source

BAD = object()
APRIL = date(2031, 4, 9)
MORNING = datetime(2031, 4, 9, 8, 5)


def values(folder, type_, texts, config="", **plan):
    quoted = "".join('"' + text.replace('"', '""') + '"\n' for text in texts)
    (folder / "in.csv").write_text("v\n" + quoted)
    result = drain(source(folder, f"path: in.csv, {columns(v=type_)}, {config}", **plan))
    found = {line: row[0] for line, row in zip(result.lines, result.rows, strict=True)}
    return [found.get(line, BAD) for line in range(2, len(texts) + 2)]


def bad(*texts):
    return dict.fromkeys(texts, BAD)


def exactly(*texts):
    return {text: Decimal(text) for text in texts}


ACCEPTED = {
    "string": {" x ": " x ", "NULL": "NULL", "": "", "007": "007"},
    "any": {"7": "7", "": ""},
    "int": {"007": 7, "+3": 3, "-0": 0, "12.0": 12, " 5 ": 5, "-9223372036854775808": -(2**63)}
    | bad("12.5", "1e3", "1_000", "1,000", "", "٣", "9223372036854775808", "0x1f", "--1", ".0", "+"),
    "{nullable: int}": {"": None, " ": None, "x": BAD},
    "nullable(int), required: true": {"": BAD, "1": 1},
    "int, default: 5": {"": 5, "6": 6, "x": BAD},
    "string, default: x": {"": ""},
    "float": {"3": 3.0, "3.": 3.0, ".5": 0.5, "2.5E-3": 0.0025, "+1": 1.0}
    | bad("NaN", "inf", "-Infinity", "1e999", "1_0", "1,0", ".", "1e", "1f", ""),
    "decimal": exactly("2.50", "7", "0.000000000000000001", "9" * 20)
    | {"-0.0": Decimal("0.0"), ".5": Decimal("0.5"), "1.5e2": Decimal(150), "25e-1": Decimal("2.5")}
    | bad("1_0", "1" + "0" * 20, "0.0000000000000000001", "NaN", ".", "1e99999999999999999999"),
    "decimal, scale: 2": exactly("1.25", "-0.50", "9" * 20 + ".99")
    | {"3": Decimal("3.00"), "1.500": Decimal("1.50"), "1.e1": Decimal("10.00"), "-0.00": Decimal("0.00")}
    | bad("1.005", "1e-3", "1" + "0" * 20 + ".00", "1_0.00", "1.x0", "1.-1", "9" * 19 + ".e2"),
    "decimal, scale: 2, precision: 4": {"0012.5": Decimal("12.50"), "123.00": BAD, "123": BAD},
    "bool": {"TRUE": True, "Yes": True, "on": True, "1": True, "oFF": False, "0": False} | bad("y", "2", ""),
    "date": dict.fromkeys(
        ["2031-04-09", "2031/4/9", "2031.04.09", "9 Apr 2031", "9-APR-2031", "april 9, 2031", "2031-04-09T00:00"], APRIL
    )
    | {"0999-01-01": date(999, 1, 1)}
    | bad("31-04-09", "03/04/2031", "19/04/2031", "2031-02-30", "2031-04-09 00:01", "20310409", "+2031-04-09")
    | bad("9 Apr 31", "2031-04/09", "9 Apri 2031", "0000-01-01", "12031-04-09"),
    "date, format: '%d/%m/%Y'": {"09/04/2031": APRIL, "9/4/2031": APRIL} | bad("2031-04-09", "09/04/31", "04/19/2031"),
    "date, format: '%Y%m%d'": {"20310409": APRIL, "2031111": BAD},
    "date_time": dict.fromkeys(
        ["2031-04-09T08:05", "2031-04-09 08:05:00Z", "2031-04-09T10:05:00+02:00", "9 Apr 2031 07:35-0030"], MORNING
    )
    | {"2031-04-09 08:05:00.1234567": MORNING.replace(microsecond=123456)}
    | bad("2031-04-09", "2031-04-09 23:59:60", "2031-04-09 24:00", "2031-04-09 08", "9999-12-31 23:00-02:00"),
    "date_time, format: '%d.%m.%Y %H:%M %z'": {"09.04.2031 09:05 +0100": MORNING, "09.04.2031 08:05": BAD},
    "string, enum: [a, '007']": {"a": "a", "007": "007"} | bad("A", "7", ""),
    "{nullable: int}, enum: ['1', '2']": {"01": 1, "": None, "3": BAD},
    "array": bad("[]"),
    "{nullable: map}": {"": None, "{}": BAD},
    "'null'": {"x": BAD},
}  # fmt: skip


@pytest.mark.parametrize("type_", ACCEPTED)
def test_a_type_accepts_its_own_spellings_and_no_others(tmp_path, type_):
    expected = ACCEPTED[type_]
    found = values(tmp_path, type_, list(expected))
    assert dict(zip(expected, map(repr, found), strict=True)) == {text: repr(value) for text, value in expected.items()}


def test_thousands_stand_only_between_groups_of_three(tmp_path):
    options = "options: {decimal_separator: ',', thousands_separator: '.'}"
    texts = ["1.204,50", "-1.000.000", "1204,5", "1.20", "1.2040", ".204", "1,204.5"]
    assert values(tmp_path, "float", texts, options) == [1204.5, -1e6, 1204.5, BAD, BAD, BAD, BAD]
    assert values(tmp_path, "int", ["1.000", "12,0", "12.0"], options) == [1000, 12, BAD]


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ("", "set `decimal_separator` and `thousands_separator` to match"),
        ("decimal_separator: ','", 'expects the form "1234,5", as it has no `thousands_separator`'),
        ("decimal_separator: ',', thousands_separator: '.'", 'expects the form "1.234,5"'),
    ],
)
def test_a_number_with_other_separators_is_not_advised_to_set_what_is_set(tmp_path, options, advice):
    (rejected,) = read(tmp_path, "v\n1 200.5\n", f"{columns(v='decimal')}, options: {{{options}}}").rejected
    assert rejected.detail.endswith(advice)


def test_date_formats_come_before_the_built_in_forms(tmp_path):
    texts = ["09/04/2031", "2031-09-04", "9 Apr 2031"]
    assert values(tmp_path, "date", texts, date_formats=["%d/%m/%Y", "%Y-%d-%m"]) == [APRIL] * 3
    assert values(tmp_path, "date_time", ["09/04/2031 08:05", "09/04/2031"], date_formats=["%d/%m/%Y"]) == [
        MORNING,
        BAD,
    ]


def test_a_row_is_rejected_once_for_its_first_bad_column(tmp_path):
    (rejected,) = read(tmp_path, "b,a\ny,x\n", columns(a="int", b="int")).rejected
    assert rejected[:4] == (2, "a", "x", "type_coercion_failure")
    assert all(word in rejected.detail for word in ("`a`", "int", '"x"'))


def test_a_message_quotes_one_short_line_of_the_value(tmp_path):
    (rejected,) = read(tmp_path, f'a\n"x\n{"é" * 5000}"\n', columns(a="int")).rejected
    assert "\n" not in rejected.detail
    assert len(rejected.detail.encode()) < 400
    assert len(rejected.value) == 5002


def test_a_date_with_its_year_last_is_offered_both_patterns(tmp_path):
    (rejected,) = read(tmp_path, "a\n19/04/2031\n", columns(a="date")).rejected
    assert "%d/%m/%Y or to %m/%d/%Y" in rejected.detail


def test_a_default_stands_in_for_a_missing_column(tmp_path):
    schema = columns(a="int", b="string, default: 007", c="decimal, default: 2.50", d="date, default: 2031-04-09")
    assert repr(rows(tmp_path, "a\n1\n", schema)) == repr([(1, "007", Decimal("2.50"), APRIL)])


@pytest.mark.parametrize(
    ("type_", "entry", "expected"),
    [
        ("int", "v", {"1;2": [1, 2], "": [], "1;x": BAD, "1;;2": BAD}),
        ("{nullable: int}", "{field: v, delimiter: '||'}", {"1||||2": [1, None, 2]}),
        ("string", r"{field: v, escape: '\'}", {r"a\;b;c\\;": ["a;b", "c\\", ""]}),
        ("decimal", "{field: v, json: true}", {"[2.50, 1]": [Decimal("2.50"), Decimal(1)], "[true]": BAD, "": []}),
    ],
)
def test_split_values_types_each_item(tmp_path, type_, entry, expected):
    found = values(tmp_path, f"{type_}, multiple: true", list(expected), f"split_values: [{entry}]")
    assert repr(found) == repr(list(expected.values()))


def test_a_cell_that_should_be_a_json_array_and_is_not_is_fatal(tmp_path):
    with pytest.raises(Fatal, match="no JSON array"):
        values(tmp_path, "int, multiple: true", ["1;2"], "split_values: [{field: v, json: true}]")


@pytest.mark.parametrize(
    ("type_", "words"),
    [
        ("numeric", "E158"),
        ("integer", "did you mean `int`"),
        ("decimal, scale: 19", "scale"),
        ("int, default: x", "`default`"),
        ("date, format: '%H:%M'", "pattern"),
        ("int, multiple: true", "E361"),
    ],
)
def test_a_column_that_cannot_work_is_refused(tmp_path, type_, words):
    with pytest.raises(Refused, match=words):
        source(tmp_path, f"path: in.csv, {columns(v=type_)}")


@pytest.mark.parametrize(("text", "hint"), [("n/a", "`null_values`"), ('""', "nullable"), ("(3)", "starts with -")])
def test_a_message_says_what_would_make_the_cell_acceptable(tmp_path, text, hint):
    assert hint in read(tmp_path, f"a\n{text}\n", columns(a="int")).rejected[0].detail
