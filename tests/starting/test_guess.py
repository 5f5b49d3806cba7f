import argparse
import json
from pathlib import Path

import pytest

from holdback.cli import guess
from holdback.errors import Fatal, Refused

PIPELINE = """\
pipeline: {name: numeric}  # numeric
nodes:
  - {type: source, name: src, config: {%s}}
  - {type: sink, name: out, input: src, config: {path: out.csv}}
"""
ONE = "path: in.csv, schema: [{name: k, type: any}, {name: n, type: numeric}]"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(config, content, *flags, name="in.csv"):
        if config is not None:
            Path("p.yaml").write_text(PIPELINE % config)
        Path(name).write_text(content)
        parser = argparse.ArgumentParser()
        guess.add_arguments(parser)
        code = guess.main(parser.parse_args(["p.yaml", *flags]))
        report = json.loads(capsys.readouterr().out)
        owners = {field["field"]: field["owners"][0] for field in report["fields"]}
        assert (report["outcome"] == "resolved") == all(owner["proposed_type"] for owner in owners.values())
        return code, {field: owner["proposed_type"] or owner["unresolved_reasons"] for field, owner in owners.items()}

    return run


def table(*cells):
    return "k,n\n" + "".join(f"a,{cell}\n" for cell in cells)


@pytest.mark.parametrize(
    ("cells", "verdict"),
    [
        (["1", "-2", "9007199254740993"], "int"),
        (["1", "2.50", "1e3", "0.30000000000000004"], "float"),
        (["007"], ["leading_zero_or_sign"]),
        (["1", "x"], ["not_a_number"]),
        (["NaN"], ["not_a_number"]),
        (["0.5", "9007199254740993"], ["lost_digits"]),
        (["0.12345678901234567890"], ["lost_digits"]),
        (["1e999"], ["lost_digits"]),
        (["9223372036854775808"], ["lost_digits"]),
        (["1", ""], ["forbidden_empty_value"]),
        ([], ["no_values"]),
    ],
)
def test_a_type_is_proposed_only_if_it_holds_every_value(run, cells, verdict):
    assert run(ONE, table(*cells)) == (0, {"src.n": verdict})


def test_the_options_of_the_source_apply(run):
    config = ONE.replace("numeric", "{nullable: numeric}") + ", options: {decimal_separator: ',', null_values: [NA]}"
    assert run(config, table('"1,5"', "NA", "")) == (0, {"src.n": "float"})


def test_json_and_xml_are_judged_by_their_digits(run):
    schema = "schema: [{name: a, type: numeric, multiple: true}, {name: b, type: numeric}]"
    expected = (0, {"src.a": "int", "src.b": ["lost_digits"]})
    assert run(f"path: in.json, {schema}", '{"a": [1, 2], "b": 0.10000000000000000001}', name="in.json") == expected
    assert run(f"path: in.xml, {schema}", "<r><a>1</a><a>2</a><b>1e-999</b></r>", name="in.xml") == expected


def test_only_check_reads_past_the_sample(run):
    assert run(ONE, table(*[1] * 1024, "x")) == (0, {"src.n": "int"})
    assert run(ONE, table(*[1] * 1024, "x"), "--check") == (3, {"src.n": ["not_a_number"]})


def test_the_share_of_the_sample_that_a_short_file_leaves_goes_to_the_next(run):
    Path("a.csv").write_text(table(1))
    both = ONE.replace("path: in.csv", "glob: '[ab].csv'")
    assert run(both, table(*[1] * 1022, "x"), name="b.csv") == (0, {"src.n": ["not_a_number"]})
    assert run(both, table(*[1] * 1023, "x"), name="b.csv") == (0, {"src.n": "int"})


@pytest.mark.parametrize("declared", ["%s", "'%s'", "{nullable: %s}", "nullable(%s)", "&numeric %s"])
def test_write_replaces_one_word_and_no_other_byte(run, declared):
    def pipeline(word):
        config = ONE.replace("numeric", declared % word).replace("in.csv", "${UNSET_NAME:-in.csv}")
        return (PIPELINE % config).replace("\n", "\r\n").encode("utf-8-sig")

    Path("p.yaml").write_bytes(pipeline("numeric"))
    assert run(None, table(1.5), "--write") == (0, {"src.n": "float"})
    assert Path("p.yaml").read_bytes() == pipeline("float")


@pytest.mark.parametrize(
    ("schema", "flags"),
    [
        ("[{name: k, type: numeric}]", []),
        ("[{name: n, type: numeric}, {name: m, source_name: n, type: numeric}]", []),
        ("[{name: n, type: &t numeric}, {name: k, type: *t}]", ["--field", "src.n"]),
        ("schema.yaml", []),
    ],
)
def test_write_needs_one_resolved_inline_column(run, schema, flags):
    Path("schema.yaml").write_text("[{name: n, type: numeric}]")
    config = f"path: in.csv, schema: {schema}"
    assert run(config, table(1), "--write", *flags)[0] == 3
    assert Path("p.yaml").read_text() == PIPELINE % config


def test_a_bad_selection_is_refused(run):
    with pytest.raises(Refused, match=r"src\.n"):
        run(ONE, table(1), "--field", "src.k")


@pytest.mark.parametrize(("name", "content"), [("other.csv", ""), ("in.csv", table("1,2")), ("in.csv", table('"1'))])
def test_unreadable_input_is_fatal(run, name, content):
    with pytest.raises(Fatal):
        run(ONE, content, name=name)
