import gzip
import io
import sys

import polars as pl
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from holdback.errors import Error, Fatal, Refused
from holdback.formats.input.files import shown
from tests.formats.input.harness import columns, drain, source

SCHEMA = columns(v="int")


def test_a_url_is_read_like_a_local_file(tmp_path, bucket):
    parquet = io.BytesIO()
    pl.DataFrame({"v": [1, 2]}).write_parquet(parquet)
    contents = {"a.csv": b"v\n1\n2\n", "a.csv.gz": gzip.compress(b"v\n1\n2\n"), "a.parquet": parquet.getvalue()}
    for name, content in contents.items():
        bucket.store.pipe(f"{bucket.url}/{name}", content)
        assert drain(source(tmp_path, f"path: '{bucket.url}/{name}', {bucket.config}, {SCHEMA}"), 2).rows == [
            (1,),
            (2,),
        ]


def test_a_glob_is_filtered_and_sorted(tmp_path, bucket):
    for name in ("in/b/2.csv", "in/1.csv", "in/3.csv", "in/4.txt", "out/5.csv"):
        bucket.store.pipe(f"{bucket.url}/{name}", f"v\n{name[-5]}\n".encode())
    config = f"glob: '{bucket.url}/in/**/*.csv', exclude: [3.csv], modified_after: 1h, {bucket.config}, {SCHEMA}"
    input_ = source(tmp_path, config)
    assert [file.path for file in input_.discover()] == [f"{bucket.url}/in/1.csv", f"{bucket.url}/in/b/2.csv"]
    assert drain(input_).rows == [(1,), (2,)]


def test_an_object_that_is_replaced_is_fatal(tmp_path, bucket):
    bucket.store.pipe(f"{bucket.url}/a.csv", b"v\n1\n")
    input_ = source(tmp_path, f"path: '{bucket.url}/a.csv', {bucket.config}, {SCHEMA}")
    (file,) = input_.discover()
    bucket.store.pipe(f"{bucket.url}/a.csv", b"v\n2\n")
    with pytest.raises(Fatal, match="changed while it was read"):
        list(input_.blocks(file, 100, False))


@pytest.mark.parametrize(
    ("config", "words"), [("path: 'URL/gone.csv'", "E216"), ("glob: 'URL/*.csv'", "E216"), ("paht: x", "paht")]
)
def test_no_message_shows_storage_options(tmp_path, bucket, config, words):
    with pytest.raises(Refused, match=words) as error:
        source(tmp_path, f"{config.replace('URL', bucket.url)}, {bucket.config}, {SCHEMA}").discover()
    assert not any(value in str(error.value) for value in bucket.storage_options.values())


@pytest.mark.parametrize("step", ["__init__", "info", "_open"])
def test_what_a_store_says_of_its_options_is_not_passed_on(tmp_path, monkeypatch, step):
    def refuse(*_, **__):
        raise OSError(f"the token hunter2 has expired, in {step}")

    monkeypatch.setattr(MemoryFileSystem, "cachable", False)
    monkeypatch.setattr(MemoryFileSystem, "info", lambda *_: {"type": "file", "size": 4})
    monkeypatch.setattr(MemoryFileSystem, step, refuse)
    with pytest.raises(Error, match=r"memory://a\.csv") as error:
        drain(source(tmp_path, f"path: 'memory://a.csv', storage_options: {{token: hunter2}}, {SCHEMA}"))
    assert "hunter2" not in str(error.value)


def test_a_url_is_shown_without_its_password_or_signature():
    assert shown("sftp://ann:hunter2@host.invalid/a?.csv") == "sftp://ann@host.invalid/a?.csv"
    assert shown("https://host.invalid/a.csv?signature=hunter2") == "https://host.invalid/a.csv"


def test_the_missing_extra_gives_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec", None)
    with pytest.raises(Refused, match=r'pip install "\.\[remote\]"'):
        source(tmp_path, f"path: 'memory://a.csv', {SCHEMA}").discover()
