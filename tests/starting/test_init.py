import argparse
import json
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

from holdback.cli import init, main
from holdback.config import convert
from holdback.errors import Fatal, Refused
from holdback.formats import Input
from holdback.nodes.source.config import SourceConfig
from holdback.plan.document import read_document
from tests.formats.input.harness import drain


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def drafted(content, name="in.csv", *flags):
    """The rows that the drafted Source reads, and its config."""
    if content is not None:
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    parser = argparse.ArgumentParser()
    init.add_arguments(parser)
    assert init.main(parser.parse_args([name, *flags])) == 0
    config = convert(read_document("pipeline.yaml").data["nodes"][0]["config"], SourceConfig)
    result = drain(Input(config, node="input", folder=Path()))
    assert result.rejected == []
    return [dict(zip((column.name for column in config.schema), row, strict=True)) for row in result.rows], config


def test_a_german_spreadsheet_is_read_as_it_stands():
    content = "Umsätze;;;\r\n\r\nKonto;Tag;Betrag;Menge\r\n"
    content += "007;03.04.2031;1.234,50;2\r\n012;04.04.2031;-3,00;\r\nSumme;;1.231,50;\r\n"
    rows, config = drafted(content.encode("utf-8-sig"), "in.csv", "--key", "Konto")
    assert rows == [
        {"Konto": "007", "Tag": date(2031, 4, 3), "Betrag": Decimal("1234.50"), "Menge": 2},
        {"Konto": "012", "Tag": date(2031, 4, 4), "Betrag": Decimal("-3.00"), "Menge": None},
    ]
    assert (config.key_fields, config.schema[1].format) == (("Konto",), "%d.%m.%Y")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-2"], [1, -2]),
        (["1", "N/A"], [1, None]),
        (["0.5", "2"], [Decimal("0.5"), 2]),
        (['"1,234.50"', "2.00"], [Decimal("1234.50"), 2]),
        (["1e-3", "2"], [0.001, 2.0]),
        (["+4912345", "4912346"], ["+4912345", "4912346"]),
        (["4111111111111111", "1"], ["4111111111111111", "1"]),
        (["1", "x"], ["1", "x"]),
        (["Yes", "no"], [True, False]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["04/19/2031", "4/3/2031"], [date(2031, 4, 19), date(2031, 4, 3)]),
        (["04/03/2031", "19/04/2031"], [date(2031, 3, 4), date(2031, 4, 19)]),
        (["04/03/2031", "01/02/2031"], ["04/03/2031", "01/02/2031"]),
        (["9 Apr 2031", "2031-04-10"], [date(2031, 4, 9), date(2031, 4, 10)]),
        (["2031-04-09T08:05:00+01:00", ""], [datetime(2031, 4, 9, 7, 5), None]),
        (["19.04.2031 08:05", ""], [datetime(2031, 4, 19, 8, 5), None]),
    ],
)
def test_a_type_is_proposed_only_if_it_gives_every_value_its_one_meaning(cells, values):
    rows, _ = drafted("k,v\n" + "".join(f"a,{cell}\n" for cell in cells))
    assert [(type(row["v"]) is str, row["v"]) for row in rows] == [(type(value) is str, value) for value in values]


@pytest.mark.parametrize(
    ("name", "content", "first"),
    [
        ("in.csv", "amount\n1,5\n2,25\n", {"amount": Decimal("1.5")}),
        ("in.csv", "sep=;\na;b\n1,5;x\n", {"a": Decimal("1.5"), "b": "x"}),
        ("in.csv", "1,x\n2,y\n", {"col_0": 1, "col_1": "x"}),
        ("in.csv", "a,a\n1,x\n", {"a": 1, "a_2": "x"}),
        ("in.csv", ",a,b,\n0,1,2,\n", {"a": 1, "b": 2}),
        ("in.csv", "Sales,April,\na,b,c\n1,2,3\n", {"a": 1, "b": 2, "c": 3}),
        ("in.csv", "who,2030,2031\nx,1,2\n", {"who": "x", "2030": 1, "2031": 2}),
        ("in.txt", "a\tb\nZoë, Z\t1\n".encode("utf-16"), {"a": "Zoë, Z", "b": 1}),
        ("in.dat", "007 Ely    12.50\n012 Leeds   3.00\n", {"col_0": "007", "col_1": "Ely", "col_2": Decimal("12.5")}),
    ],
)
def test_the_layout_of_a_table_is_found(name, content, first):
    assert drafted(content, name)[0][0] == first


@pytest.mark.parametrize(
    ("usual", "odd", "type_", "note"),
    [
        (["2031-11-03"] * 13, "2031-11-31", "date", "holds back 1"),
        (["19.11.2031 08:05"] * 13, "soon", "date_time", "holds back 1"),
        (["12"] * 13, "two", "int", "holds back 1"),
        (["1.234,50"] * 13, "12,5O", "decimal", "holds back 1"),
        (["12"] * 13, "12A", "string", "mostly int, but not 12A"),
        (["12"] * 13, "5-", "int", "holds back 1"),
        (["12A", *["12"] * 30], "ca. 20", "string", "mostly int, but not 12A"),
        (["-12"] * 13, "00023", "string", "but not 00023; with that type, it would lose its spelling"),
        (["01,50", *["1,50"] * 30], "x", "decimal", "holds back 1 of"),
        (["yes"] * 13, "maybe", "string", "mostly bool"),
        (["2031-11-03"] * 3, "2031-11-31", "string", "mostly date"),
        (["03/04/2031"] * 13, "31/11/2031", "string", "day or month first?"),
        (["03/04/2031"] * 30 + ["04/13/2031"], "13/04/2031", "string", "day or month first?"),
    ],
)
def test_an_odd_cell_is_held_back_or_else_pointed_out(usual, odd, type_, note):
    Path("in.csv").write_text("k;v\n" + "".join(f"a;{cell}\n" for cell in [odd, *usual]))
    assert main(["init", "in.csv"]) == 0
    (line,) = [line for line in Path("pipeline.yaml").read_text().splitlines() if "name: v," in line]
    assert f"type: {type_}" in line.partition("#")[0]
    assert note in line
    assert main(["run", "pipeline.yaml"]) == (0 if type_ == "string" else 2)


def test_an_odd_text_among_the_numbers_of_json_is_held_back():
    Path("in.json").write_text(json.dumps([{"v": v} for v in [*range(13), "two"]]))
    assert (main(["init", "in.json"]), main(["run", "pipeline.yaml"])) == (0, 2)


def test_names_stay_text():
    names = ["${HOME}", "a$$b", "null", "x: y #z", 'q"\\', "*", "1", "é\u2028{}", "$ck.a", "two\nlines"]
    header = ",".join('"' + name.replace('"', '""') + '"' for name in names if name != "1")
    _, config = drafted(f"{header}\n{','.join('x' * (len(names) - 1))}\n", "${A} [1].csv", "--key", "${HOME}")
    assert [column.field for column in config.schema] == [name for name in names if name != "1"]
    assert config.key_fields == ("${HOME}",)


def test_json_is_read_from_its_largest_array_of_objects():
    orders = [
        {"id": "007", "price": 2.5, "lat": 52.4, "to": {"town": "Ely"}, "tags": ["a"], "x": 1},
        {"id": "8", "x": "a"},
    ]
    rows, _ = drafted(json.dumps({"links": [{"a": 1}], "data": {"orders": orders}}, indent=1), "in.json")
    assert repr(rows[0]) == repr(
        {"id": "007", "price": Decimal("2.5"), "lat": 52.4, "to.town": "Ely", "tags": ["a"], "x": 1}
    )


def test_a_key_that_holds_an_object_only_at_times_is_taken_whole():
    assert drafted('{"a": {"b": 1}}\n{"a": 2}\n', "in.json")[0] == [{"a": {"b": 1}}, {"a": 2}]


def test_xml_is_read_from_its_repeated_element():
    order = '<n:order id="0{0}"><price cur="EUR">1.50</price><tags><tag>a</tag><tag>b</tag></tags></n:order>'
    rows, _ = drafted(f"<f><head><by>x</by></head><all>{order.format(1)}{order.format(2)}</all></f>", "in.xml")
    assert rows[1] == {"@id": "02", "price.@cur": "EUR", "price": Decimal("1.50"), "tags.tag": ["a", "b"]}


def test_parquet_keeps_its_types():
    row = {"code": "12", "n": 1, "x": 0.125, "fee": Decimal("2.50"), "day": date(2031, 4, 9), "list": [1], "no": None}
    pl.DataFrame([row]).write_parquet("in.parquet")
    assert repr(drafted(None, "in.parquet")[0]) == repr([row])


def test_parquet_is_sampled_without_a_warning(caplog):
    pl.DataFrame({"n": [1]}).write_parquet("in.parquet")
    drafted(None, "in.parquet")
    assert "none of the declared columns" not in caplog.text


def test_the_first_sheet_with_a_table_is_read_below_its_title():
    with xlsxwriter.Workbook("in.xlsx", {"default_date_format": "dd/mm/yyyy"}) as book:
        book.add_worksheet("Empty")
        book.add_worksheet("Cover").write_column(0, 0, ["Sales report", "Made on Monday"])
        sheet = book.add_worksheet("Q1")
        for line, row in enumerate(
            [["Sales"], [], ["code", "day", "price"], ["007", date(2031, 4, 9), 0.1 + 0.2], [8]]
        ):
            sheet.write_row(line, 0, row)
    assert drafted(None, "in.xlsx")[0] == [
        {"code": "007", "day": date(2031, 4, 9), "price": Decimal("0.3")},
        {"code": "8", "day": None, "price": None},
    ]


def test_an_encoding_is_asked_for_and_never_guessed():
    with pytest.raises(Fatal, match="--encoding cp1252"):
        drafted("a\né\n".encode("cp1252"))
    assert drafted(None, "in.csv", "--encoding", "cp1252")[0] == [{"a": "é"}]


def test_a_file_whose_fields_cannot_be_told_apart_draws_a_warning(capsys):
    drafted("HDR2031\nD001Ely  0125\nD002Leeds0300\n", "in.dat")
    assert capsys.readouterr().err.startswith("warning: in.dat shows neither a delimiter nor aligned columns")


def test_a_pattern_is_refused_for_one_of_its_files():
    with pytest.raises(Refused, match="one file, not a pattern"):
        drafted(None, "in/*.gz")


def test_an_existing_pipeline_is_left_alone():
    Path("pipeline.yaml").write_text("mine")
    with pytest.raises(Refused, match="exists"):
        drafted("a\n1\n")
    assert Path("pipeline.yaml").read_text() == "mine"


@pytest.mark.parametrize(
    ("content", "flags", "said"), [("", [], "empty"), ("order\n1\n", ["--key", "ordr"], "`order`")]
)
def test_nothing_is_written_for_a_request_that_cannot_be_met(content, flags, said):
    with pytest.raises(Refused, match=said):
        drafted(content, "in.csv", *flags)
    assert not Path("pipeline.yaml").exists()


@pytest.mark.parametrize(
    ("name", "content", "output", "written"),
    [
        ("in.csv", "Title\nk;fee\n007;1,50\n", "clean.csv", "k,fee\n007,1.50\n"),
        ("in.jsonl", '{"k":[{"a":1}],"s":null}\n{"s":{"a":1}}\n', "clean.ndjson", '{"k":[{"a":1}]}\n{"s":{"a":1}}\n'),
        ("in.xml", '<r><o><t>a;b</t><t>c</t></o><o><t k="1">d</t></o></r>', "clean.csv", "t,t.@k\na\\;b;c,\nd,1\n"),
    ],
)
def test_the_draft_runs_as_it_stands(name, content, output, written):
    Path(name).write_text(content)
    assert (main(["init", name]), main(["run", "pipeline.yaml", "--quiet"])) == (0, 0)
    assert Path("out", output).read_text() == written
