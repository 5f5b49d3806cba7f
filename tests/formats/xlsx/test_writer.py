import io
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pytest

from holdback.errors import Fatal, Refused
from holdback.formats.xlsx import writer
from holdback.values import ANY, ARRAY, BOOL, DATE, DATETIME, DECIMAL, FIELD, FLOAT, INT, STRING
from tests.formats.output.harness import batch, failures, output, write


def sheet(columns, rows, keys=""):
    sink, frame = output(f"path: o.xlsx, {keys}", columns), batch(columns, rows)
    files = write(sink, frame)
    assert files == write(sink, frame, batch_rows=1)
    return openpyxl.load_workbook(io.BytesIO(files["o.xlsx"])).active


@pytest.mark.parametrize(
    ("type", "value", "cell"),
    [
        (INT, -12, -12),
        (BOOL, True, True),
        (FLOAT, 1e-7, 1e-7),
        (DECIMAL, Decimal("2.50"), 2.5),
        (DATE, date(2031, 4, 9), datetime(2031, 4, 9)),
        (DATETIME, datetime(2031, 4, 9, 8, 5, 1), datetime(2031, 4, 9, 8, 5, 1)),
        (STRING, " 007 <&>\r\n", " 007 <&>\r\n"),
        (ARRAY, [1, "b"], "1;b"),
        # A spreadsheet's numbers would change these.
        (INT, 1234567890123456, "1234567890123456"),
        (FLOAT, float("inf"), "inf"),
        (DATE, date(1900, 2, 28), "1900-02-28"),
        (DATETIME, datetime(2031, 4, 9, 8, 5, 1, 7), "2031-04-09T08:05:01.000007"),
    ],
)
def test_a_value_is_a_typed_cell_unless_that_would_change_it(type, value, cell):
    rows = sheet({"a": type, "b": ANY}, [(value, value), (None, value)]).values
    assert list(rows) == [("a", "b"), (cell, cell), (None, cell)]


def test_text_is_never_a_formula():
    formulas = ["=1+1", "+A1", "@SUM(A1)", "{=A1}", "#N/A", "</t></is><f>1</f>"]
    rows = sheet({"=A1": STRING, "b": ANY}, [(formula, formula) for formula in formulas])
    assert {cell.data_type for row in rows for cell in row} == {"s"}
    assert [cell.value for cell in rows["A"]] == ["=A1", *formulas]


def test_a_decimal_shows_its_scale():
    assert sheet({"a": DECIMAL}, [(Decimal("2.50"),)])["A2"].number_format == "0.00"


def test_the_sheet_has_the_name_given_if_excel_allows_it():
    assert sheet({"a": INT}, [], "options: {sheet: 'R&D \"1\"'}").title == 'R&D "1"'
    with pytest.raises(Refused, match="a/b"):
        output("path: o.xlsx, options: {sheet: a/b}", {"a": INT})


def test_text_that_is_too_long_for_a_cell_fails_its_row():
    rows = [("x" * 32_767, ["x"]), ("x" * 32_768, None), ("😀" * 16_384, None), (None, ["x" * 20_000] * 2)]
    assert failures("path: o.xlsx", {"a": STRING, "b": ARRAY}, rows)[FIELD].to_list() == ["a", "a", "b"]


def test_more_rows_than_a_sheet_holds_are_fatal(monkeypatch):
    monkeypatch.setattr(writer, "MAX_ROWS", 3)
    assert sheet({"a": INT}, [(1,)] * 2).max_row == 3
    with pytest.raises(Fatal, match="split"):
        sheet({"a": INT}, [(1,)] * 3)
