from datetime import date
from decimal import Decimal

import pytest

from holdback.errors import Fatal, Refused
from tests.formats.input.harness import columns, read, rows

LAYOUT = "type: fixed_width, " + columns(
    id="int, start: 0, width: 3, pad: '0'", name="string, start: 3, end: 8", ok="{nullable: bool}, start: 9, width: 1"
)
CLEAN = "007Zoe  #Y\n000 Ola #n\n"
ROWS = [(7, "Zoe", True), (0, "Ola", False)]


def one(folder, column, content, options=""):
    return read(folder, content, f"type: fixed_width, {columns(v=f'{column}, start: 0')}, options: {{{options}}}")


@pytest.mark.parametrize(
    "content",
    [CLEAN, "\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n"), CLEAN.rstrip(), "\n" + CLEAN.replace("\n", "\n  \n"),
     CLEAN.replace("\n", "filler\n")],
)  # fmt: skip
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, content):
    assert rows(tmp_path, content, LAYOUT) == ROWS


def test_a_title_and_a_total_are_rejected_until_they_are_skipped(tmp_path):
    content = "Card list\n" + CLEAN + "Total    2\n"
    assert [rejected.line for rejected in read(tmp_path, content, LAYOUT).rejected] == [1, 4]
    result = read(tmp_path, content, f"{LAYOUT}, options: {{skip_rows: 1, skip_footer: 1}}")
    assert (result.rows, result.lines, result.rejected) == (ROWS, [2, 3], [])


@pytest.mark.parametrize(
    ("content", "options"),
    [(CLEAN, ""), (CLEAN + "TRL2\r\n", "skip_footer: 1"), (CLEAN.replace("\n", ""), "line_separator: none")],
)
def test_a_final_ctrl_z_is_ignored(tmp_path, content, options):
    assert rows(tmp_path, content + "\x1a", f"{LAYOUT}, options: {{{options}}}") == ROWS


def test_a_last_character_may_end_in_the_byte_of_ctrl_z(tmp_path):
    content = "\u041a".encode("utf-16-be")
    for separator in ("lf", "none"):
        options = f"encoding: utf-16-be, line_separator: {separator}"
        assert one(tmp_path, "string, width: 2", content, options).rows == [("\u041a",)]


def test_a_line_may_end_between_fields_but_not_inside_one(tmp_path):
    result = read(tmp_path, "001Ines \n002Ol\n003\n", LAYOUT)
    assert result.rows == [(1, "Ines", None)]
    assert [rejected[:4] for rejected in result.rejected] == [
        (2, None, "002Ol", "structural_validation"),
        (3, "name", None, "type_coercion_failure"),
    ]


@pytest.mark.parametrize(
    ("encoding", "line", "name"),
    [("utf-8", "007Zoë #Y", "Zoë"), ("cp1252", "007Zoë  #Y", "Zoë"), ("shift_jis", "007山田 #Y", "山田"),
     ("cp037", "007Zoë  #Y", "Zoë")],
)  # fmt: skip
@pytest.mark.parametrize(("separator", "end"), [("lf", "\n"), ("none", "")])
def test_positions_are_bytes_in_the_files_own_encoding(tmp_path, encoding, line, name, separator, end):
    config = f"{LAYOUT}, options: {{encoding: {encoding}, line_separator: {separator}}}"
    assert rows(tmp_path, ((line + end) * 3).encode(encoding), config) == [(7, name, True)] * 3


def test_a_field_that_cuts_a_character_breaks_its_line_only(tmp_path):
    result = read(tmp_path, "001Abcdé#Y\n" + CLEAN, LAYOUT)
    assert result.rows == ROWS
    assert "positions count bytes" in result.rejected[0].detail


def test_undecodable_bytes_point_to_the_encoding(tmp_path):
    with pytest.raises(Fatal, match=r"line 2(?s:.*)`encoding`"):
        read(tmp_path, b"007Zoe  #Y\n007Zo\xeb  #Y\n", LAYOUT)


def test_the_wrong_line_separator_is_pointed_out(tmp_path, caplog):
    unseparated = f"{LAYOUT}, options: {{line_separator: none}}"
    assert rows(tmp_path, CLEAN.replace("\n", "") + "\r\n", unseparated) == ROWS
    read(tmp_path, None, LAYOUT)
    assert "`line_separator: none`" in caplog.text
    with pytest.raises(Fatal, match=r"record 2(?s:.*)`line_separator: lf`"):
        read(tmp_path, CLEAN, unseparated)


@pytest.mark.parametrize(
    ("column", "text", "value"),
    [
        ("int, width: 5, pad: '0'", "-0012", -12),
        ("int, width: 5, pad: '0'", "01200", 1200),
        ("int, width: 5, pad: '*', justify: left", "12***", 12),
        ("decimal, width: 6, pad: '0'", "000.50", Decimal("0.50")),
        ("string, width: 5, pad: '*'", "*a **", "*a"),
        ("string, width: 5, trim: false", " a   ", " a   "),
        ("{nullable: string}, width: 3, pad: '*'", "***", None),
        ("{nullable: int}, width: 3", "   ", None),
        ("date, width: 8, format: '%Y%m%d'", "20310409", date(2031, 4, 9)),
    ],
)
def test_padding_is_stripped_from_the_side_opposite_the_value(tmp_path, column, text, value):
    assert one(tmp_path, column, text + "\n").rows == [(value,)]


def test_a_multiple_field_is_cut_and_a_blank_one_is_empty(tmp_path):
    schema = columns(k="int, start: 0, width: 1", v="int, start: 1, width: 4, multiple: true")
    assert rows(tmp_path, "1 2;3\n2    \n", f"type: fixed_width, split_values: [v], {schema}") == [(1, [2, 3]), (2, [])]


@pytest.mark.parametrize("column", ["int", "int, width: 0", "int, width: 1, end: 1", "int, width: 1, pad: ab"])
def test_a_bad_layout_is_refused(tmp_path, column):
    with pytest.raises(Refused, match="`v`"):
        one(tmp_path, column, "1\n")


def test_a_mainframes_own_line_end_ends_a_record(tmp_path):
    config = "type: fixed_width, options: {encoding: cp037}, " + columns(a="int, start: 0, width: 2")
    assert rows(tmp_path, "12\x8534\x85".encode("cp037"), config) == [(12,), (34,)]
