import gzip
import json
from decimal import Decimal
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holdback.errors import Fatal, Refused
from tests.formats.input import harness
from tests.formats.input.harness import columns

ID = columns(id="int")


def read(folder, content, config=ID, name="in.json"):
    return harness.read(folder, content, config, name)


def rows(folder, content, config=ID, name="in.json"):
    return harness.rows(folder, content, config, name)


def fault(folder, content, config=ID):
    """The message, which must not depend on the size of the blocks."""
    (folder / "in.json").write_bytes(content.encode() if isinstance(content, str) else content)
    messages = set()
    for size in (24, 2**20) if len(content) < 200 else (2**20,):
        with pytest.raises(Fatal) as caught:
            harness.drain(harness.source(folder, f"path: in.json, {config}"), size)
        messages.add(str(caught.value))
    (message,) = messages
    return message


@pytest.mark.parametrize("clean", ['[{"id": 1, "who": "Zoë"},\n{"id": 2}]\n', '{"id": 1, "who": "Zoë"}\n{"id": 2}\n'])
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-16-be"),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\n \n" + text.replace("\n", "\n\t\n"),
        lambda text: text.rstrip(),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_rows(tmp_path, clean, saved):
    result = read(tmp_path, saved(clean))
    assert (result.rows, result.extras, result.rejected) == ([(1,), (2,)], [{"who": "Zoë"}, {}], [])


def test_another_encoding_is_fatal_with_its_line(tmp_path):
    assert "line 2: there are bytes that are not UTF-8" in fault(tmp_path, '{"id":1}\n{"a":"é"}'.encode("cp1252"))


def test_a_compressed_array_is_read(tmp_path):
    result = read(tmp_path, gzip.compress(b'\n[\n{"id":1},\n\n{"id":2}]'), name="in.json.gz")
    assert (result.rows, result.lines) == ([(1,), (2,)], [3, 5])


@pytest.mark.parametrize("content", ["", " \n", "[]", "[ ]\n"])
def test_an_empty_file_has_no_rows(tmp_path, content):
    assert rows(tmp_path, content) == []


@pytest.mark.parametrize(
    ("type_", "accepted", "rejected"),
    [
        ("string", {'"a\\"\\u00e9"': 'a"é', '""': "", '"null"': "null"}, ["1", "1e999", "true", "null", "[]"]),
        (
            "int",
            {"9007199254740993": 2**53 + 1, "9007199254740993.0": 2**53 + 1, "1e3": 1000, "true": 1, '"07"': 7},
            ["4.5", "4.0000000000000000001", "9223372036854775808", '""'],
        ),
        ("float", {"2": 2.0, "2.5e-3": 0.0025, "false": 0.0, '"1.5"': 1.5}, ["9007199254740993", "1e999"]),
        (
            "decimal",
            {"12345678901234567890.123456789": Decimal("12345678901234567890.123456789"), '"2.5"': Decimal("2.5")},
            ["true", "1e-19"],
        ),
        ("bool", {"true": True, "0": False, "-3": True, '"no"': False}, ["0.5", '"maybe"']),
        ("any", {'{"a":[1,null,{}]}': {"a": [1, None, {}]}, "null": None, "1e2": 100.0}, []),
        ("array", {"[]": [], '[[1],{"a":""}]': [[1], {"a": ""}]}, ["1", '"[]"']),
        ("map", {"{}": {}, '{"a.b":{"c":1}}': {"a.b": {"c": 1}}}, ["[]"]),
        ("decimal, multiple: true", {"[0.10,2]": [Decimal("0.10"), 2], "3": [3], "[]": []}, ['[1,"x"]', "null"]),
    ],
)
def test_values_meet_their_declared_type_with_all_their_digits(tmp_path, type_, accepted, rejected):
    result = read(tmp_path, "".join(f'{{"v": {value}}}\n' for value in [*accepted, *rejected]), columns(v=type_))
    assert result.rows == [(value,) for value in accepted.values()]
    assert len(result.rejected) == len(rejected)


def test_a_broken_line_is_rejected_with_its_whole_text(tmp_path):
    broken = ['{"id": 2', "[1]", '{"id":3} {"id":4}', '{"id":NaN}', '{"id":"\\ud800"}', " 7 "]
    result = read(tmp_path, "\r\n".join([*broken, "", '{"id":5}']))
    assert (result.rows, result.lines) == ([(5,)], [8])
    assert [(row.line, row.value, row.category) for row in result.rejected] == [
        (line, text, "structural_validation") for line, text in enumerate(broken, 1)
    ]


def test_an_array_item_that_is_no_object_is_rejected(tmp_path):
    result = read(tmp_path, '[1234567890123456,\n{"id":1},null,\n[1,\n2]]')
    assert result.rows == [(1,)]
    assert [(row.line, row.value) for row in result.rejected] == [(1, "1234567890123456"), (2, "null"), (3, "[1,\n2]")]


@pytest.mark.parametrize(
    "content", ['[{"id":1},\n{"id":2,]', '[{"id":1},\n]', '[{"id":1},\n{"id":2}', '[{"id":1}]\n[]', '[{"id":1}\n{}]']
)
def test_a_malformed_array_is_fatal_with_its_line(tmp_path, content):
    (tmp_path / "in.json").write_text(content)
    for size in (24, 45, 2**20):
        with pytest.raises(Fatal, match="line 2: the JSON is malformed"):
            harness.drain(harness.source(tmp_path, f"path: in.json, {ID}"), size)


@pytest.mark.parametrize("content", ['{\n"rows": [\n{"id":1}\n]}', '{"rows":\n[]}\n', '{\n"rows": [\n{"id":1}'])
def test_one_object_over_several_lines_asks_for_a_record_path(tmp_path, content):
    assert "record_path" in fault(tmp_path, content)


def test_a_cut_may_fall_anywhere_around_the_end_of_the_array(tmp_path):
    (tmp_path / "in.json").write_text('{"d": [{"id": 1}, {"id": 2}], "z": [1, 2, {"id": 3}], "y": 1}')
    input_ = harness.source(tmp_path, f"path: in.json, {ID}, options: {{record_path: d}}")
    for size in range(30, 180, 3):
        assert harness.drain(input_, size).rows == [(1,), (2,)]


def test_record_path_passes_over_everything_else(tmp_path):
    other = json.dumps({"rows": [{"id": 9, "s": '],"}'}] * 60_000}, separators=(",", ":"))
    content = f'{{"before": {other},\n"a": {{"n": 1, "ro\\u0077s": [\n{{"id": 1}}]}}, "after": [{other}]}}'
    result = read(tmp_path, content, f"{ID}, options: {{record_path: a.rows, format: ndjson}}")
    assert (result.rows, result.lines) == ([(1,)], [3])


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('{"a": {"row": []}}', "did you mean `row`"),
        ('{"a": {"rows": {}}}', "`a.rows` is not an array"),
        ("[]", "not found"),
        ('{"a": {"rows": [], "rows": []}}', "twice"),
        ('{"a": {"rows": []}, "b": [1 2]}', "malformed"),
    ],
)
def test_a_record_path_that_leads_to_no_array_is_fatal(tmp_path, content, said):
    assert said in fault(tmp_path, content, f"{ID}, options: {{record_path: a.rows}}")


@pytest.mark.parametrize("path", ["$.a", "/a", "a..b", "a.", ""])
def test_a_record_path_is_only_dotted_keys(tmp_path, path):
    with pytest.raises(Refused, match="E363"):
        harness.source(tmp_path, f"path: in.json, {ID}, options: {{record_path: '{path}'}}")


def test_the_format_object_needs_a_record_path(tmp_path):
    with pytest.raises(Refused, match="record_path"):
        harness.source(tmp_path, f"path: in.json, {ID}, options: {{format: object}}")


def test_of_a_repeated_key_the_last_counts(tmp_path):
    assert rows(tmp_path, '{"id": 1, "id": 2}') == [(2,)]


def test_two_keys_with_one_name_are_fatal_unless_the_column_is_multiple(tmp_path):
    content = '{"id": 1}\n{"id": 2, "a.b": [1, 2], "a": {"b": 3}}\n{"id": 3, "a.b": 4}'
    for config in (ID, columns(**{"a.b": "any"})):
        assert "line 2: two keys flatten to the one name `a.b`" in fault(tmp_path, content, config)
    assert rows(tmp_path, content, columns(**{"a.b": "nullable(int), multiple: true"})) == [
        (None,),
        ([1, 2, 3],),
        ([4],),
    ]


def test_extracted_fields_win_over_outer_ones_and_positions_over_both(tmp_path):
    content = (
        '{"id":1,"o":{"ls":[{"id":5,"n":0,"d":{"e":1}},"x",null]},"n":9,"z":1}\nbad\n{"id":2,"n":9,"o":{"ls":null}}'
    )
    result = read(tmp_path, content, f"{ID}, split_to_rows: [{{field: o.ls, position_column: n}}]")
    assert (result.rows, result.lines) == ([(5,), (1,), (1,), (2,)], [1, 1, 1, 3])
    assert [list(extras.items()) for extras in result.extras] == [
        [("d.e", 1), ("z", 1), ("n", 1)],
        [("ls", "x"), ("z", 1), ("n", 2)],
        [("ls", None), ("z", 1), ("n", 3)],
        [],
    ]
    assert [row.line for row in result.rejected] == [2]


def test_splits_apply_in_order_and_multiply(tmp_path):
    content = '[{"id":1,"a":[{"b":[1,2]},{"b":[]},{"b":3}],"c":["x","y"]}, {"id":2,"a":{"b":4}}, 7]'
    splits = "split_to_rows: [{field: a, mode: split}, {field: a.b, mode: split, keep_empty: false}, c]"
    result = read(tmp_path, content, f"{columns(**{'a.b': 'int', 'c': 'nullable(string)'})}, {splits}")
    assert result.rows == [(1, "x"), (1, "y"), (2, "x"), (2, "y"), (3, "x"), (3, "y"), (4, None)]
    assert [row.value for row in result.rejected] == ["7"]


@pytest.mark.parametrize("depth", [129, 100_000])
@pytest.mark.parametrize("around", ["%s", "[%s]"])
def test_nesting_past_the_limit_is_fatal(tmp_path, depth, around):
    assert "limit of 128 levels" in fault(tmp_path, around % ('{"a":' * depth + "1" + "}" * depth))


def test_a_record_with_too_many_values_is_fatal(tmp_path):
    assert "500,000 values" in fault(tmp_path, '{"a":[' + "1," * 10**6 + "1]}")


def test_too_many_rows_from_one_record_are_fatal(tmp_path, monkeypatch):
    monkeypatch.setattr("holdback.formats.input.fanning.MAX_ROWS", 5000)
    content = json.dumps({"id": 1, "a": [1] * 100, "b": [1] * 100})
    assert "rows from one record" in fault(tmp_path, content, f"{ID}, split_to_rows: [a, b]")


_TEXTS = st.text('ab"\\,[]{}\n\x1fé😀', max_size=5)
_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(-1e300, 1e300) | _TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_TEXTS, inner, max_size=3),
    max_leaves=6,
)


def _flat(record, prefix=""):
    for key, value in record.items():
        yield from _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.dictionaries(_TEXTS, _VALUES, max_size=3), max_size=5), st.sampled_from([None, 1]), st.integers(3, 200)
)
def test_any_array_gives_what_the_standard_library_reads(tmp_path_factory, records, indent, size):
    folder = tmp_path_factory.getbasetemp()
    (folder / "any.json").write_text(json.dumps(records, indent=indent, ensure_ascii=size % 2))
    result = harness.drain(harness.source(folder, f"path: any.json, {columns(id='any')}"), size)
    assert repr([list(extras.items()) for extras in result.extras]) == repr([list(_flat(row)) for row in records])


_WRITTEN = st.sampled_from(
    [
        "1",
        "-0",
        "2.50",
        "1e3",
        "true",
        "null",
        '""',
        '"7"',
        '": "',
        '"\\": "',
        '"\\\\\\" é"',
        '"\\ud83d\\ude00"',
        '"\\ud83d"',
        '"\t"',
        "01",
    ]
)


@settings(max_examples=120, derandomize=True, deadline=None)
@given(
    st.lists(st.lists(_WRITTEN, min_size=1, max_size=2), min_size=3, max_size=3),
    st.sampled_from(["string", "int", "float", "decimal", "bool", "any", "int, multiple: true"]),
    st.sampled_from([": ", ":", " : "]),
)
def test_records_of_one_layout_give_the_cells_that_mixed_ones_do(tmp_path_factory, choices, type_, colon):
    layout = '{{"v": {}, "o": {{"e": {{}}, "x": {}}}, "y": {}}}\n'.replace(": ", colon)
    lines = "".join(layout.format(*(values[row % len(values)] for values in choices)) for row in range(3))
    folder = tmp_path_factory.getbasetemp()
    (folder / "one.json").write_text(lines)
    source = harness.source(folder, f"path: one.json, {columns(v=type_, absent='any')}")
    with patch("holdback.formats.json.records.uniform_values", return_value=None):
        general = harness.drain(source)
    assert repr(harness.drain(source)) == repr(general)


@pytest.mark.parametrize("colon", [": ", ":", " : "])
def test_a_text_that_looks_like_the_end_of_a_key_stays_on_the_short_cut(tmp_path, colon):
    texts = [colon, f'"{colon}', f'a"{colon}"{colon}', "é\\", "", None]
    lines = "".join(
        json.dumps({"v": text, "é": 1}, separators=(",", colon), ensure_ascii=False) + "\n" for text in texts
    )
    (tmp_path / "in.json").write_text(lines)
    with patch("holdback.formats.json.records.members", side_effect=AssertionError):
        result = harness.drain(harness.source(tmp_path, f"path: in.json, {columns(v='{nullable: string}')}"))
    assert result.rows == [(text,) for text in texts]


def test_an_export_on_one_line_points_to_record_path(tmp_path, caplog):
    rows(tmp_path, '{"id": 1, "data": [{"id": 1}]}\n')
    assert not caplog.text
    read(tmp_path, '{"count": 1, "data": [{"id": 1}]}\n')
    assert "in `data`, set `record_path`" in caplog.text
