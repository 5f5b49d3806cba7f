"""Input that is too large, or that does not hold still."""

import gzip
import os

import polars as pl
import pytest

from holdback.errors import Fatal
from holdback.formats.input.reader import MAX_RECORD_BYTES
from holdback.formats.schema import MAX_COLUMNS
from tests.formats.input.harness import columns, drain, read, source

CSV = columns(a="string")
FIXED = "type: fixed_width, " + columns(a="string, start: 0, width: 1")


@pytest.mark.parametrize(
    ("config", "start", "unit", "name"),
    [
        (CSV, b"a\nx\n", b"y", "in.csv"),
        (CSV, b'a\nx\n"', b"y" * 63 + b"\n", "in.csv"),
        (CSV, b'a\nx\n"', b"y" * 63 + b"\n", "in.csv.gz"),
        (FIXED, b"a\nx\n", b"y", "in.txt.gz"),
    ],
)
def test_a_record_past_the_limit_is_fatal_and_is_not_quoted(tmp_path, config, start, unit, name):
    content = start + unit * (MAX_RECORD_BYTES // len(unit) + 9)
    with pytest.raises(Fatal, match=rf"line 3: .* limit of {MAX_RECORD_BYTES >> 20} MiB") as error:
        read(tmp_path, gzip.compress(content, 1) if name.endswith("gz") else content, config, name)
    assert "yyy" not in str(error.value)


@pytest.mark.parametrize("options", ["has_header: true", "has_header: false"])
def test_columns_past_the_limit_are_fatal(tmp_path, options):
    with pytest.raises(Fatal, match="10,000 columns"):
        read(tmp_path, "a" + ",x" * MAX_COLUMNS + "\n", f"{CSV}, options: {{{options}}}")


def test_short_lines_under_a_wide_header_make_smaller_blocks(tmp_path):
    (tmp_path / "in.csv").write_text("a," + ",".join(map(str, range(200))) + "\n" + "x\n" * 5000)
    input_ = source(tmp_path, f"path: in.csv, {CSV}, on_unmapped: {{mode: drop}}")
    (file,) = input_.discover()
    assert max(block.read().cells.height for block in input_.blocks(file, 2**20, False)) * 200 < 2**19
    assert len(drain(input_).rejected) == 5000


def append(path):
    with path.open("ab") as file:
        file.write(b'"y')


def rewrite(path):
    path.write_bytes(path.read_bytes().replace(b"x", b"y"))
    os.utime(path, (1, 1))


def replace(path):
    other = path.with_name("other")
    other.write_bytes(path.read_bytes())
    other.replace(path)


@pytest.mark.parametrize("change", [append, rewrite, replace, lambda path: os.truncate(path, 5), os.unlink])
@pytest.mark.parametrize("name", ["in.csv", "in.csv.gz", "in.parquet"])
def test_a_file_that_changes_while_it_is_read_is_fatal(tmp_path, name, change):
    frame, path = pl.DataFrame({"a": ["x"] * 20}), tmp_path / name
    if name.endswith("parquet"):
        frame.write_parquet(path)
    else:
        path.write_bytes((gzip.compress if name.endswith("gz") else bytes)(frame.write_csv().encode()))
    input_ = source(tmp_path, f"path: {name}, {CSV}")
    blocks = input_.blocks(input_.discover()[0], 8, False)
    next(blocks).read()
    change(path)
    with pytest.raises(Fatal, match="changed while it was read"):
        for block in blocks:
            block.read()


def test_a_row_of_countless_cells_is_rejected_or_else_fatal(tmp_path):
    (rejected,) = read(tmp_path, "a\nx" + "," * 100_000 + "\n", CSV).rejected
    assert "has 100001 cells" in rejected.detail
    with pytest.raises(Fatal, match="10,000 columns"):
        read(tmp_path, 'a\nx"' + "," * 100_000 + "\n", CSV)
