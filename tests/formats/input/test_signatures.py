import gzip

import pytest

from holdback.errors import Fatal, Refused
from tests.formats.input.harness import columns, read

SCHEMA = columns(id="int")


@pytest.mark.parametrize("name", ["in.csv", "in.json", "in.xml"])
@pytest.mark.parametrize(
    ("content", "words"),
    [(gzip.compress(b"id\n1\n", mtime=0), "gzip"), (b"PK\x03\x04\x14\0\0\0\xff\xfe", "xlsx workbook")],
)
def test_a_file_with_the_wrong_extension_is_called_what_it_is(tmp_path, name, content, words):
    with pytest.raises(Fatal, match=words):
        read(tmp_path, content, SCHEMA, name)


def test_text_that_starts_like_another_kind_of_file_is_read(tmp_path):
    assert read(tmp_path, "PAR1,id\nx,1\n", SCHEMA).rows == [(1,)]


@pytest.mark.parametrize("name", ["a/~$in.xlsx", "a/._in.csv"])
def test_what_a_program_left_beside_the_data_points_to_exclude(tmp_path, name):
    (tmp_path / "a").mkdir()
    with pytest.raises(Fatal, match="exclude"):
        read(tmp_path, b"\0\5\xff", SCHEMA, name)


def test_a_byte_order_mark_names_the_encoding_to_set(tmp_path):
    with pytest.raises(Fatal, match="such as utf-16"):
        read(tmp_path, "id\n1\n".encode("utf-16"), SCHEMA)


def test_another_kind_of_spreadsheet_must_be_saved_again(tmp_path):
    with pytest.raises(Refused, match=r"as \.xlsx or CSV"):
        read(tmp_path, "", SCHEMA, "in.xls")
