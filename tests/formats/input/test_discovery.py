import os
import time
from pathlib import Path

import pytest

from holdback.errors import Refused
from tests.formats.input.harness import columns, drain, source

SCHEMA = columns(v="int")
TREE = ["a/z.csv", "a.b/y.csv", "f10.csv", "f2.csv", "F3.CSV"]


@pytest.fixture
def chosen(tmp_path):
    """Each file is larger than the one before it, and a day older."""
    for number, name in enumerate(TREE):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("v\n".ljust(1000 * (number + 1), "\n"))
        os.utime(tmp_path / name, (0, time.time() - (number + 0.5) * 86400))

    def names(config):
        files = source(tmp_path, f"type: csv, {SCHEMA}, {config}").discover()
        return [str(Path(file.path).relative_to(tmp_path)) for file in files]

    return names


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ("glob: '**/*.csv'", TREE[:4]),
        ("glob: 'f?.[a-c]sv'", ["f2.csv"]),
        ("paths: [f2.csv, f10.csv]", ["f10.csv", "f2.csv"]),
        ("regex: '^a.*/'", TREE[:2]),
        ("regex: csv, files: {recursive: false}", ["f10.csv", "f2.csv"]),
        ("regex: csv, exclude: [y.csv, 'a/*', 'f1*']", ["f2.csv"]),
        ("regex: csv, min_size: 2KB, max_size: 3000", TREE[1:3]),
        ("regex: csv, modified_after: 2d, modified_before: 24h", TREE[1:2]),
        ("regex: csv, modified_before: '2001-01-01T00:00:00Z', files: {on_no_match: skip}", []),
        ("regex: csv, files: {sort_by: modified, take_first: 2}", ["f2.csv", "f10.csv"]),
        ("regex: csv, files: {sort_order: desc, take_last: 1}", ["a/z.csv"]),
    ],
)
def test_files_are_filtered_then_sorted_then_taken(chosen, config, expected):
    assert chosen(config) == expected


def test_a_regex_skips_links(chosen, tmp_path):
    (tmp_path / "link.csv").symlink_to("f2.csv")
    (tmp_path / "loop").symlink_to(".")
    assert chosen("regex: csv") == TREE[:4]


def test_no_match_may_be_a_warning(chosen, caplog):
    assert chosen("glob: 'x*', files: {on_no_match: warn}") == []
    assert "x*" in caplog.text


@pytest.mark.parametrize(
    ("config", "code"),
    [
        ("", "E211"),
        ("path: f2.csv, glob: '*'", "E210"),
        ("glob: '[a'", "E212"),
        ("glob: 'a**'", "E212"),
        ("regex: '('", "E213"),
        ("path: gone.csv", "E216"),
        ("path: a", "E216"),
        ("glob: 'x*'", "E216"),
        ("glob: '*', files: {take_first: 1, take_last: 1}", "E218"),
        ("path: f2.csv, array_paths: []", "E360"),
        ("path: f2.csv, split_values: [v]", "E358"),
        ("path: f2.csv, split_to_rows: [v]", "E358"),
    ],
)
def test_a_refusal_has_its_code(chosen, config, code):
    with pytest.raises(Refused) as error:
        chosen(config)
    assert error.value.code == code


@pytest.mark.parametrize(
    ("config", "name"),
    [
        *((f"type: {name.lower()}, {SCHEMA}", name) for name in ("EDIFACT", "X12", "HL7", "SWIFT")),
        (f"transport: {{kind: rest}}, {SCHEMA}", "rest"),
        (f"envelope: {{}}, {SCHEMA}", "envelope"),
        (f"dlq_granularity: document, {SCHEMA}", "document"),
        ("schema: {discriminator: {start: 0, width: 1}, records: []}", "multi-record"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(tmp_path, config, name):
    with pytest.raises(Refused) as error:
        source(tmp_path, f"path: in.csv, {config}")
    assert name in error.value.message
    assert "not supported" in error.value.message


def test_the_extension_gives_the_format(tmp_path):
    (tmp_path / "in.TSV").write_text("v\tw\n1\ta,b\n")
    assert drain(source(tmp_path, f"path: in.TSV, {SCHEMA}")).extras == [{"w": "a,b"}]
    assert source(tmp_path, f"glob: '*.parquet.zst', {SCHEMA}").format.name == "parquet"
    with pytest.raises(Refused, match="add `type:`"):
        source(tmp_path, f"path: in.txt, {SCHEMA}")


def test_each_file_is_matched_by_its_own_header(tmp_path):
    (tmp_path / "1.csv").write_text("v\n1\n")
    (tmp_path / "2.csv").write_text("w;v\nx;2\n")
    result = drain(source(tmp_path, f"glob: '*.csv', {SCHEMA}"))
    assert (result.rows, result.extras) == ([(1,), (2,)], [{}, {"w": "x"}])
