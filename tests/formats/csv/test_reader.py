"""CSV as the standard defines it, and as people save it."""

import gzip
from compression import zstd
from datetime import date
from decimal import Decimal

import pytest

from holdback.errors import Fatal, Refused
from tests.formats.input.harness import columns, drain, read, rows, source

SCHEMA = columns(id="int", name="string", day="date", net="decimal")
CLEAN = "id,name,day,net\n1,Zoë,2031-04-09,1204.50\n2,Ola,2031-12-01,7\n"
ROWS = [(1, "Zoë", date(2031, 4, 9), Decimal("1204.50")), (2, "Ola", date(2031, 12, 1), Decimal(7))]
TWO = columns(a="string", b="string")

SAVED = {
    "byte order mark": "\ufeff" + CLEAN,
    "byte order mark before a quote": '\ufeff"id"' + CLEAN[2:],
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "no final line end": CLEAN.rstrip(),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "all quoted": '"' + CLEAN.rstrip().replace(",", '","').replace("\n", '"\n"') + '"\n',
    "all quoted with semicolons": '"' + CLEAN.rstrip().replace(",", '";"').replace("\n", '"\n"') + '"\n',
    "header case and spaces": CLEAN.replace("id,name,day,net", " ID,Name , DAY ,Net\xa0"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n"),
    "rows of delimiters": ",,,\n" + CLEAN.replace("\n", "\n, ,,\n,\n  \n"),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "trailing empty columns": CLEAN.replace("\n", ",,,\r\n"),
    "empty first column": "," + CLEAN.replace("\n", "\n,"),
    "title": "Sales, spring\n\n" + CLEAN,
    "padded title": "Sales,,,\n,,,\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces around values": CLEAN.replace("\n1,", "\n 1 ,").replace(",2031", ", 2031").replace(",7", ",\xa07\t"),
    "other date spellings": CLEAN.replace("2031-04-09", "9-APR-2031").replace("2031-12-01", "2031/12/1 00:00"),
    "whole numbers as floats": CLEAN.replace("\n1,", "\n1.0,"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, form):
    result = read(tmp_path, SAVED[form], SCHEMA)
    assert (result.rows, result.extras, result.rejected) == (ROWS, [{}, {}], [])


@pytest.mark.parametrize(
    ("content", "hint", "options"),
    [
        (CLEAN.encode("cp1252"), "`encoding`", "encoding: cp1252"),
        (CLEAN.encode("utf-16"), "`encoding`", "encoding: utf-16"),
        (CLEAN.encode("utf-16-le"), "`encoding`", "encoding: utf-16-le"),
        ("a,b,c,d\nw,x,y,z\n" + CLEAN, "`skip_rows: 2`", "skip_rows: 2"),
    ],
)
def test_an_unreadable_file_names_the_option_that_settles_it(tmp_path, content, hint, options):
    with pytest.raises(Fatal, match=r"in\.csv") as error:
        read(tmp_path, content, SCHEMA)
    assert hint in str(error.value)
    assert rows(tmp_path, content, f"{SCHEMA}, options: {{{options}}}") == ROWS


@pytest.mark.parametrize(
    ("content", "hint", "options"),
    [
        (CLEAN.replace(",", ";").replace(".", ","), "`decimal_separator`", "decimal_separator: ','"),
        (CLEAN.replace("1204.50", '"1,204.50"'), "`thousands_separator`", "thousands_separator: ','"),
        (CLEAN.replace("1204", "1\u202f204"), "`thousands_separator`", "thousands_separator: ' '"),
        (CLEAN + "Figures are provisional\n\n", "`skip_footer`", "skip_footer: 1"),
    ],
)
def test_an_ambiguous_row_names_the_option_that_settles_it(tmp_path, content, hint, options):
    (rejected,) = read(tmp_path, content, SCHEMA).rejected
    assert hint in rejected.detail
    assert rows(tmp_path, content, f"{SCHEMA}, options: {{{options}}}") == ROWS


def test_a_total_row_is_pointed_out_even_if_its_cells_fit(tmp_path, caplog):
    content, schema = "dept,net\na,1\nb,2\nTotal,3\n,\n", columns(dept="string", net="int")
    assert rows(tmp_path, content, f"{schema}, options: {{skip_footer: 1}}") == [("a", 1), ("b", 2)]
    assert not caplog.text
    read(tmp_path, content, schema)
    assert "`skip_footer: 1`" in caplog.text


def test_a_declared_delimiter_is_never_overruled(tmp_path):
    with pytest.raises(Fatal, match='delimiter: ";"'):
        read(tmp_path, CLEAN.replace(",", ";"), f"{SCHEMA}, options: {{delimiter: ','}}")


def test_utf8_with_its_mark_is_not_read_as_another_encoding(tmp_path):
    with pytest.raises(Fatal, match="byte order mark"):
        read(tmp_path, "\ufeff" + CLEAN, f"{SCHEMA}, options: {{encoding: cp1252}}")


@pytest.mark.parametrize(("suffix", "compress"), [("gz", gzip.compress), ("zst", zstd.compress)])
def test_a_compressed_file_is_read_to_its_end_or_not_at_all(tmp_path, suffix, compress):
    data = CLEAN.encode()
    assert rows(tmp_path, compress(data[:30]) + compress(data[30:]), SCHEMA, f"in.csv.{suffix}") == ROWS
    for damaged in (compress(data)[:-5], data):
        with pytest.raises(Fatal, match=rf"cannot read .*in\.csv\.{suffix}"):
            read(tmp_path, damaged, SCHEMA, f"in.csv.{suffix}")


def test_quotes_hold_delimiters_line_breaks_and_quotes(tmp_path):
    result = read(tmp_path, 'a,b\n"x,\r\ny","say ""hi"""\n3" bolt,5"\n"",\\\n', TWO)
    assert result.rows == [("x,\r\ny", 'say "hi"'), ('3" bolt', '5"'), ("", "\\")]
    assert result.lines == [2, 4, 5]


def test_a_quoted_empty_cell_is_a_row_but_an_empty_line_is_not(tmp_path):
    assert rows(tmp_path, 'a\nx\n\n""\n \ny\n', columns(a="string")) == [("x",), ("",), ("y",)]


@pytest.mark.parametrize("line", ["1,2", "1,", "1", "1,2,3,4", "1,2,3,", '"1,2",3', '"say "hi" now",2,3'])
def test_a_broken_line_is_rejected_with_its_whole_text(tmp_path, line):
    result = read(tmp_path, f"a,b,c\r\nx,y,\r\n{line}\r\nx,y,z\r\n", columns(a="string", b="string", c="string"))
    assert result.rows == [("x", "y", ""), ("x", "y", "z")]
    assert [rejected[:4] for rejected in result.rejected] == [(3, None, line, "structural_validation")]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('a,b\n1,2\n3,"open\n4,5\n', "line 3: a quote is opened"),
        ('a,b\n1,"open\n2,x\n3,"next"\n', "line 2: a quote is opened"),
        (b"a,b\n1,2\n3,\xe9\n", "line 3: there are bytes"),
        ("a,b,a\n", "`a` more than once"),
        ('"a", "b"\n', "a quote after a space"),
        ("a,b,c,c\n", "`c` more than once"),
        ("a,bb\n", "no column `b`.*\n.*did you mean `bb`"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_fatal(tmp_path, content, words):
    with pytest.raises(Fatal, match=words):
        read(tmp_path, content, TWO)


def test_a_header_alone_gives_no_rows_and_less_is_refused(tmp_path):
    assert rows(tmp_path, "a,b", TWO) == []
    for content in ("", "\ufeff", "\n\n"):
        with pytest.raises(Refused, match="no header"):
            read(tmp_path, content, TWO)


def test_columns_bind_by_name_and_the_others_ride_along(tmp_path):
    schema = columns(a="int", b="string, source_name: B code", c="{nullable: int}")
    result = read(tmp_path, "z,B code,a,y\n007,x,1,\n", schema)
    assert (result.rows, result.extras) == ([(1, "x", None)], [{"z": "007", "y": ""}])
    assert read(tmp_path, None, f"{schema}, on_unmapped: {{mode: drop}}").extras == [{}]
    with pytest.raises(Fatal, match="`z`"):
        read(tmp_path, None, f"{schema}, on_unmapped: {{mode: reject}}")
    with pytest.raises(Fatal, match="has a field `b`"):
        read(tmp_path, "a,b,B code\n1,2,3\n", schema)


def test_without_a_header_columns_bind_by_position_or_by_number(tmp_path):
    options = "options: {has_header: false}"
    result = read(tmp_path, "x;y;z\n", f"{TWO}, {options}")
    assert (result.rows, result.extras) == ([("x", "y")], [{"col_2": "z"}])
    assert rows(tmp_path, "x,y,z\n", f"{columns(col_2='string', col_0='string')}, {options}") == [("z", "x")]
    assert read(tmp_path, "x,y,\n", f"{TWO}, {options}").extras == [{}]
    assert rows(tmp_path, "", f"{TWO}, {options}") == []


def test_skipped_lines_are_not_read_but_still_count_as_lines(tmp_path):
    result = read(tmp_path, b'"\xff\n\na,b\n1,2\n"\xff\n\n', f"{TWO}, options: {{skip_rows: 2, skip_footer: 1}}")
    assert (result.rows, result.lines) == ([("1", "2")], [4])


def test_null_values_are_no_value_in_declared_columns_only(tmp_path):
    schema = columns(a="{nullable: string}", b="{nullable: int}")
    result = read(tmp_path, "a,b,c\nNA,NA,NA\nna,1,\n", f"{schema}, options: {{null_values: [NA]}}")
    assert (result.rows, result.extras) == ([(None, None), ("na", 1)], [{"c": "NA"}, {"c": ""}])


@pytest.mark.parametrize(
    "options",
    ["delimiter: ';;'", "delimiter: 'é'", "quote_char: ''", "delimiter: '\"'", "encoding: zlib", "encoding: klingon",
     "thousands_separator: '.'", "decimal_separator: '1'", "delimeter: ';'"],
)  # fmt: skip
def test_an_unusable_option_is_refused(tmp_path, options):
    with pytest.raises(Refused):
        read(tmp_path, CLEAN, f"{SCHEMA}, options: {{{options}}}")


def test_utf16_without_its_mark_needs_its_byte_order(tmp_path):
    with pytest.raises(Fatal, match="utf-16-le"):
        read(tmp_path, CLEAN.encode("utf-16-le"), f"{SCHEMA}, options: {{encoding: utf-16}}")


@pytest.mark.parametrize("start", ["\ufeff", "x\x01", "x^"])
def test_a_row_that_starts_like_a_file_signature_is_kept_whole(tmp_path, start):
    assert rows(tmp_path, f"a,b\n{start},1\n", TWO) == [(start, "1")]


def test_a_header_with_none_of_the_columns_draws_one_warning(tmp_path, caplog):
    (tmp_path / "in.csv").write_text("x\ny\n")
    assert drain(source(tmp_path, f"path: in.csv, {columns(a='any')}")).rows == [(None,)]
    assert caplog.text.count("none of the declared columns") == 1


def test_names_that_look_the_same_match(tmp_path):
    assert rows(tmp_path, "\ufeff\ufeffid,Gro\u0308ße\n1,2\n", columns(id="int", Größe="int")) == [(1, 2)]


def test_with_no_header_a_comma_in_a_value_is_not_taken_for_the_delimiter(tmp_path):
    config = columns(a="string", b="int") + ", options: {has_header: false%s}"
    assert rows(tmp_path, "1,5;7\n", config % ", decimal_separator: ','") == [("1,5", 7)]
    assert rows(tmp_path, "a;b,7\nc,8\n", config % "") == [("a;b", 7), ("c", 8)]
    with pytest.raises(Fatal, match=r"both ',' and ';'.*\s*.*set `delimiter`"):
        rows(tmp_path, "Smith, J;7\nDoe, K;8\n", config % "")


@pytest.mark.parametrize(("end", "options"), [("", ""), ("\r\n", "encoding: cp1252"), ("\nTotal\n", "skip_footer: 1")])
def test_only_a_final_ctrl_z_is_ignored(tmp_path, end, options):
    config = f"{columns(a='string')}, options: {{{options}}}"
    assert rows(tmp_path, f"a\nx\x1a\ny{end}\x1a", config) == [("x\x1a",), ("y",)]
