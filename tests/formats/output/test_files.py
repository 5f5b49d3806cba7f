import gzip
import random
from compression import zstd

import pytest
from msgspec.structs import replace

from holdback.errors import Fatal, Refused
from holdback.values import INT, STRING
from tests.formats.output.harness import NAMING, batch, output, text, texts, write

ONE = {"a": INT}
SOURCES = {"orders": "in/orders.csv.gz", "feed": ""}


def paths(config, naming=NAMING, **plan):
    return [target.path for target in output(config, ONE, **{"sources": SOURCES} | plan).targets(naming)]


@pytest.mark.parametrize(
    ("template", "path"),
    [
        ("{batch_id}/{execution_id}_{timestamp}", "B1/E1_2031-04-09T08-05-00Z"),
        ("{pipeline_hash}-{pipeline_hash:3}-{pipeline_hash:full}", "01234567-012-" + NAMING.pipeline_hash),
        ("{source_name:orders}{source_name:feed:_:_}{source_name:orders:-:!}", "orders-orders!"),
        ("o{channel:_:}{n}{batch_id:_:}{{x}}", "o_B1{x}"),
        ("{channel}/o", "o"),
        ("/data/{source_file}", "/data/<merged>"),
    ],
)
def test_tokens_are_replaced(template, path):
    assert paths(f"type: csv, path: '{template}'", merged=True) == [path]


@pytest.mark.parametrize(
    "template",
    [
        "{batch}",
        "{source_name}",
        "{source_name:other}",
        "{pipeline_hash:65}",
        "{pipeline_hash:}",
        "a{",
        "a}",
        "-",
        "a/",
    ],
)
def test_a_bad_template_is_refused(template):
    with pytest.raises(Refused):
        paths(f"type: csv, path: '{template}'")


def test_a_value_from_the_data_stays_inside_the_folder():
    naming = replace(NAMING, files=[("orders", "../x/a.csv"), ("orders", "/etc/b.csv"), ("unrelated", "c.csv")])
    assert paths("type: csv, path: 'out/{source_path}'", naming) == ["out/_/x/a.csv", "out/etc/b.csv"]


def test_two_inputs_may_not_give_one_name():
    naming = replace(NAMING, files=[("orders", "x/a.csv"), ("orders", "y/a.csv")])
    with pytest.raises(Refused, match=r"x/a\.csv and y/a\.csv"):
        paths("path: '{source_file}.csv'", naming)


def test_each_input_file_has_its_output_however_the_rows_interleave():
    naming = replace(NAMING, files=[("orders", f"f{n}.csv") for n in range(10)])
    sink = output("path: 'o_{source_file}.csv'", ONE, sources=SOURCES)
    frame = batch(ONE, [(n,) for n in range(27)], files=[n % 9 for n in range(27)])
    expected = {f"o_f{n}.csv": f"a\n{n}\n{n + 9}\n{n + 18}\n".encode() for n in range(9)} | {"o_f9.csv": b"a\n"}
    assert write(sink, frame, 5, naming) == expected


def test_an_output_left_with_no_rows_has_a_header_without_extras():
    naming = replace(NAMING, files=[("orders", "full.csv"), ("orders", "none.csv")])
    sink = output("path: 'o_{source_file}.csv'", ONE, sources=SOURCES, may_have_extras=True)
    frame = batch(ONE, [(1,)], [{"x": "2"}], files=[0])
    assert write(sink, frame, naming=naming) == {"o_full.csv": b"a,x\n1,2\n", "o_none.csv": b"a\n"}


def test_splitting_agrees_with_deciding_before_each_row():
    columns = {"key": STRING, "note": STRING}
    for seed in range(40):
        dice = random.Random(seed)
        rows = [(dice.choice(["a", "a", "b", None]), dice.choice("ééé\n") * dice.randrange(6)) for _ in range(25)]
        records, size, grouped = dice.choice([1, 3, 99]), dice.choice([1, 15, 30, 999]), dice.random() < 0.5
        expected, previous, held = [], None, 0
        for key, note in rows:
            full = expected and (held >= records or len(expected[-1]) >= size)
            if not expected or (full and not (grouped and key == previous)):
                expected.append(b"key,note\n")
                held = 0
            cell = f'"{note}"' if "\n" in note else note
            expected[-1] += f"{key or ''},{cell}\n".encode()
            previous, held = key, held + 1
        split = f"max_records: {records}, max_bytes: {size}, group_key: {'key' if grouped else 'null'}"
        files = write(
            output(f"path: o.csv, split: {{{split}}}", columns), batch(columns, rows), dice.choice([2, 7, 99])
        )
        assert list(files.values()) == expected


def test_each_piece_is_a_whole_document():
    rows = [(1,), (2,), (3,)]
    assert texts("path: d/o.json, split: {max_bytes: 10}", ONE, rows) == {
        "d/o_0001.json": '[\n{"a":1},\n{"a":2}\n]\n',
        "d/o_0002.json": '[\n{"a":3}\n]\n',
    }


def test_the_header_may_be_written_only_once():
    config = "type: csv, path: o, split: {max_records: 1, repeat_header: false, naming: '{seq:1}{stem}.{ext}'}"
    assert texts(config, ONE, [(1,), (2,)]) == {"1o.dat": "a\n1\n", "2o.dat": "2\n"}


def test_a_split_of_no_rows_has_no_files():
    assert texts("path: o.csv, split: {max_records: 1}", ONE, []) == {}


def test_an_oversize_group_warns_or_is_fatal(caplog):
    config = "path: o.csv, split: {max_records: 1, group_key: a, oversize_group: %s}"
    assert text(config % "allow", ONE, [(1,), (1,)]) == "a\n1\n1\n"
    assert not caplog.messages
    text(config % "warn", ONE, [(1,), (1,)])
    assert "o_0001.csv" in caplog.text
    with pytest.raises(Fatal, match="`a`"):
        text(config % "error", ONE, [(1,), (1,)])


@pytest.mark.parametrize(
    "naming", ["{stem}", "{seq}", "{seq:0}", "{seq:21}", "{seq:1}{seq:1}", "{seq:1}{n}", "x/{seq:1}"]
)
def test_a_bad_piece_name_is_refused(naming):
    with pytest.raises(Refused, match="E367"):
        output(f"path: o.csv, split: {{naming: '{naming}'}}", ONE)


@pytest.mark.parametrize("config", ["path: o.csv, split: {group_key: b}", "path: o.parquet, split: {max_bytes: 9}"])
def test_a_split_that_cannot_be_made_is_refused(config):
    with pytest.raises(Refused, match="split"):
        output(config, ONE)


@pytest.mark.parametrize(("extension", "codec"), [("gz", gzip), ("zst", zstd)])
def test_compressed_bytes_do_not_depend_on_the_batches(extension, codec):
    frame = batch(ONE, [(n * n,) for n in range(100_000)])
    sink = output(f"path: o.csv.{extension}", ONE)
    files = write(sink, frame, 7_001)
    assert files == write(sink, frame, 100_000)
    assert codec.decompress(files[f"o.csv.{extension}"]) == write(output("path: o.csv", ONE), frame, 100_000)["o.csv"]
    assert paths(f"path: o.csv.{extension}, split: {{}}") == [f"o_0001.csv.{extension}"]
