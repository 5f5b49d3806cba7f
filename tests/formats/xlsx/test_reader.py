import io
import re
import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pytest
import xlsxwriter

from holdback.errors import Fatal, Refused
from holdback.values import DATETIME, STRING, Kind, Type
from tests.formats.input.harness import columns, read, rows
from tests.formats.output import harness as writing

SCHEMA = columns(id="int", name="string", day="date")
HEADER = ["id", "name", "day"]
ROWS = [(1, "Zoë", date(2031, 4, 9)), (2, "Ola", date(2031, 12, 1))]


def workbook(*sheets, **options):
    """As Excel saves one: with shared texts, and dates as styled numbers."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True, "default_date_format": "dd.mm.yy", **options}) as book:
        for table in sheets:
            sheet = book.add_worksheet()
            for line, row in enumerate(table):
                sheet.write_row(line, 0, row)
    return content.getvalue()


def edited(content, part, change):
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(result, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if part in name else old.read(name))
    return result.getvalue()


SAVED = {
    "clean": [HEADER, *ROWS],
    "header case and spaces": [["ID ", " Name", "DAY"], *ROWS],
    "blank rows": [[], HEADER, ROWS[0], [], [" ", ""], ROWS[1], [" "]],
    "title": [["Sales"], [], HEADER, *ROWS],
    "empty first column": [[None, *row] for row in (HEADER, *ROWS)],
    "everything as text": [HEADER, ["1", "Zoë", "9 Apr 2031"], [" 2", "Ola", "2031-12-01"]],
}


@pytest.mark.parametrize("form", SAVED)
def test_a_sheet_as_people_save_it_gives_the_clean_result(tmp_path, form):
    result = read(tmp_path, workbook(SAVED[form]), SCHEMA, "in.xlsx")
    assert (result.rows, result.extras, result.rejected) == (ROWS, [{}, {}], [])


def test_dates_count_from_the_workbooks_own_epoch(tmp_path):
    assert rows(tmp_path, workbook([HEADER, *ROWS], date_1904=True), SCHEMA, "in.xlsx") == ROWS


def test_a_total_row_is_pointed_out_and_can_be_skipped(tmp_path, caplog):
    content = workbook([["a"], HEADER, *ROWS, ["Total"]])
    assert [rejected.line for rejected in read(tmp_path, content, SCHEMA, "in.xlsx").rejected] == [5]
    assert "`skip_footer: 1`" in caplog.text
    assert rows(tmp_path, content, f"{SCHEMA}, options: {{skip_rows: 1, skip_footer: 1}}", "in.xlsx") == ROWS


def test_a_cell_is_taken_as_it_is_if_it_fits_and_else_as_its_text(tmp_path):
    schema = columns(
        a="string", b="decimal, scale: 2", c="bool", d="date_time", e="string", f="{nullable: int}", g="any"
    )
    moment = datetime(2031, 4, 9, 8, 5, 1)
    result = read(
        tmp_path, workbook([list("abcdefgh"), [42.0, 0.1 + 0.7, True, moment, None, None, 1.5, 7]]), schema, "in.xlsx"
    )
    assert (result.rows, result.extras) == ([("42", Decimal("0.80"), True, moment, "", None, 1.5)], [{"h": 7}])


def test_a_fraction_a_time_or_an_error_is_never_dropped(tmp_path):
    book = openpyxl.Workbook()
    for row in (["n", "day"], [2.5, date(2031, 4, 9)], [1, datetime(2031, 4, 9, 8)], ["#N/A", None], ["=1+1", None]):
        book.active.append(row)
    book.save(tmp_path / "in.xlsx")
    result = read(tmp_path, None, columns(n="{nullable: int}", day="{nullable: date}"), "in.xlsx")
    assert [rejected.value for rejected in result.rejected[:3]] == ["2.5", "2031-04-09 08:00:00", "#N/A"]
    assert "formula with no result in `n`" in result.rejected[3].detail


def test_a_sheet_is_chosen_by_name(tmp_path):
    content = workbook([], [HEADER, *ROWS])
    assert rows(tmp_path, content, f"{SCHEMA}, options: {{sheet: Sheet2}}", "in.xlsx") == ROWS
    with pytest.raises(Refused, match="`sheet`"):
        read(tmp_path, content, SCHEMA, "in.xlsx")
    with pytest.raises(Fatal, match="did you mean `Sheet2`"):
        read(tmp_path, content, f"{SCHEMA}, options: {{sheet: sheet2}}", "in.xlsx")


def test_what_a_sink_writes_is_read_back(tmp_path):
    types = {"a": STRING, "b": Type(Kind.DECIMAL, 2), "c": DATETIME}
    table = [
        ("=1+1", Decimal("12345678901234567.89"), datetime(1850, 1, 2, 3, 4, 5)),
        (" _x000D_\r\n\x01<&>", Decimal("0.10"), datetime(2031, 4, 9, 8, 5, 1)),
    ]
    (content,) = writing.write(writing.output("path: out.xlsx", types), writing.batch(types, table)).values()
    assert rows(tmp_path, content, columns(a="string", b="decimal, scale: 2", c="date_time"), "in.xlsx") == table


@pytest.mark.parametrize(
    ("part", "change", "words"),
    [
        ("sheet1", lambda xml: xml[:-200], "malformed"),
        (
            "sheet1",
            lambda xml: xml.replace(b"<worksheet", b'<!DOCTYPE w [<!ENTITY e "1">]><worksheet').replace(
                b">1<", b">&e;<"
            ),
            "DTD",
        ),
        ("sheet1", lambda xml: xml.replace(b'<row r="3"', b'<row r="1048577"'), "1,048,576 rows"),
        ("sheet1", lambda xml: xml.replace(b"<v>1<", b"<v>" + b"1" * 18 * 2**20 + b"<"), "16 MiB"),
        ("sheet1", lambda xml: xml.replace(b"<v>1<", b"<v>99<"), "cannot read"),
        ("styles", lambda xml: xml + b" " * 9 * 2**20, "8 MiB"),
    ],
)
def test_a_damaged_or_oversized_workbook_is_fatal(tmp_path, part, change, words):
    with pytest.raises(Fatal, match=words) as error:
        read(tmp_path, edited(workbook([HEADER, *ROWS]), part, change), SCHEMA, "in.xlsx")
    assert len(str(error.value)) < 500


@pytest.mark.parametrize("limit", ["sheet.MAX_HELD_TEXT_BYTES", "workbook.MAX_PART_BYTES"])
def test_a_workbook_has_a_greatest_size(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(f"holdback.formats.xlsx.{limit}", 50)
    with pytest.raises(Fatal, match="past the limit"):
        read(tmp_path, workbook([HEADER, *ROWS]), SCHEMA, "in.xlsx")


def test_a_file_that_is_no_workbook_is_fatal(tmp_path):
    with pytest.raises(Fatal, match=r"not an \.xls file"):
        read(tmp_path, "id,name,day\n", SCHEMA, "in.xlsx")


def test_a_cover_sheet_points_to_the_sheet_option(tmp_path):
    with pytest.raises(Fatal, match=r"another `sheet`.*Sheet2"):
        read(tmp_path, workbook([["Exported today"]], [HEADER, *ROWS]), SCHEMA, "in.xlsx")


STRICT = b"http://purl.oclc.org/ooxml"
SPELLED = {
    "with prefixes": lambda xml: re.sub(rb"<(/?)(?=\w)", rb"<\1x:", xml).replace(b"xmlns=", b"xmlns:x="),
    "indented": lambda xml: re.sub(rb"><(?!/[vt]>)", b">\r\n  <", xml),
    "with no places": lambda xml: re.sub(rb' r="\w+"', b"", xml),
    "in single quotes": lambda xml: xml.replace(b'"', b"'"),
    "with asides": lambda xml: xml.replace(b"Ola", b"O<!-- <row><si> --><![CDATA[l]]>&#97;").replace(
        b"<c ", b"<!--<c/>--><c "
    ),
    "strict": lambda xml: re.sub(rb"http://schemas.openxmlformats.org(/\w+)/2006", STRICT + rb"\1", xml),
    "in UTF-16": lambda xml: xml.decode().replace("UTF-8", "UTF-16").encode("utf-16"),
}


@pytest.mark.parametrize("form", SPELLED)
def test_any_spelling_of_the_xml_gives_the_same_rows(tmp_path, form):
    assert rows(tmp_path, edited(workbook([HEADER, *ROWS]), "", SPELLED[form]), SCHEMA, "in.xlsx") == ROWS


@pytest.mark.parametrize("iso_dates", [False, True])
def test_a_cells_number_format_tells_which_kind_of_time_it_is(tmp_path, iso_dates):
    cells = [date(2031, 4, 9), datetime(2031, 4, 9), date(1900, 2, 1), time(8, 5), timedelta(hours=36, seconds=1)]
    book = openpyxl.Workbook(iso_dates=iso_dates)
    book.active.append(["id", *"abcdefg"])
    book.active.append([1, *cells, 1e9, 2.5])
    book.active["G2"].number_format, book.active["H2"].number_format = "d-mmm", '[Red]0.0" days"'
    book.save(tmp_path / "in.xlsx")
    (extras,) = read(tmp_path, None, columns(id="int"), "in.xlsx").extras
    assert list(extras.values()) == [*cells[:3], "08:05:00", "36:00:01", 10**9, 2.5]


def test_formatted_text_is_joined_without_its_phonetic_guide(tmp_path):
    runs = b'<r><rPr><color rgb="0"/></rPr><t>O</t></r><r><t/></r><r><t>la</t></r><rPh sb="0"><t>x</t></rPh>'
    content = edited(workbook([HEADER, *ROWS]), "sharedStrings", lambda xml: xml.replace(b"<t>Ola</t>", runs))
    assert rows(tmp_path, content, SCHEMA, "in.xlsx") == ROWS


def test_a_long_sheet_loses_its_footer_and_keeps_notes_beside_the_table(tmp_path):
    table = [["id", "note"], *([n, None, None, "see"] if n == 55 else [n] for n in range(60)), ["Total"], [], ["End"]]
    result = read(tmp_path, workbook(table), columns(id="int") + ", options: {skip_footer: 2}", "in.xlsx")
    assert (result.rows, result.lines, result.rejected) == ([(n,) for n in range(60)], list(range(2, 62)), [])
    assert result.extras[54:56] == [{"note": ""}, {"note": "", "col_3": "see"}]
