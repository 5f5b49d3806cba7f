import gzip
from contextlib import contextmanager
from itertools import count
from uuid import uuid7

import pytest
from msgspec.structs import replace
from s3fs import S3FileSystem

from holdback.commit.publication import Publication
from holdback.errors import Error, Fatal, Refused
from holdback.formats import Target
from holdback.values import INT
from tests.commit.publication.runs import files, publish, staged
from tests.formats.output.harness import NAMING, batch, output


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "temporary"


def objects(bucket):
    return {key.partition("/")[2]: bucket.store.cat_file(key) for key in bucket.store.find(bucket.url)}


def targets(bucket, *keys, **more):
    return [Target(f"{bucket.url}/{key}", storage_options=bucket.storage_options, **more) for key in keys]


@contextmanager
def failing_request(at, quoting):
    """Fail one of the requests that change the store."""
    original, numbers = S3FileSystem._call_s3, count(1)

    async def call(self, method, *arguments, **options):
        if method in ("put_object", "copy_object") and next(numbers) == at:
            raise OSError(f"refused for {quoting}")
        return await original(self, method, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(S3FileSystem, "_call_s3", call)
        yield


def test_a_sink_is_staged_in_private_and_uploaded_only_when_it_is_published(bucket, temporary):
    config = f"path: '{bucket.url}/{{batch_id}}/o.csv.gz', split: {{max_records: 1}}, {bucket.config}"
    sink, naming = output(config, {"a": INT}), replace(NAMING, batch_id="[a]*::b")
    with Publication("run") as publication:
        publication.claim(sink.targets(naming))
        writer = sink.writer(naming, publication.create)
        writer.write(sink.encode(batch({"a": INT}, [(1,), (2,)])))
        writer.close()
        assert objects(bucket) == {}
        assert [folder.stat().st_mode & 0o077 for folder in temporary.iterdir()] == [0]
        publication.publish(None)
    found = {key: gzip.decompress(content) for key, content in objects(bucket).items()}
    assert found == {"[a]*__b/o_0001.csv.gz": b"a\n1\n", "[a]*__b/o_0002.csv.gz": b"a\n2\n"}
    assert not list(temporary.iterdir())


def test_if_exists_sidecars_and_earlier_dead_letters_work_as_on_a_disk(bucket):
    publish("one", targets(bucket, "o.csv", "dlq.csv", if_exists="error"))
    with pytest.raises(Refused, match="already exists"):
        publish("two", targets(bucket, "o.csv", if_exists="error"))
    publish("three", targets(bucket, "o.csv", if_exists="unique_suffix", write_meta=True), targets(bucket, "dlq.csv"))
    assert objects(bucket) == {
        "o.csv": b"one",
        "o-1.csv": b"three",
        "o-1.csv.meta.json": f"three {bucket.url}/o-1.csv".encode(),
        "dlq.csv.previous": b"one",
    }


def test_a_second_run_on_the_same_url_is_refused(bucket):
    with staged("first", targets(bucket, "o.csv")), pytest.raises(Refused, match=f"writing {bucket.url}/o.csv"):
        publish("second", targets(bucket, "o.csv"))


def test_a_failed_request_keeps_the_local_files_and_names_the_objects_already_replaced(bucket):
    mixed = [Target("local.csv"), *targets(bucket, "a.csv", "b.csv")]
    for at, first in enumerate([b"old", b"old", b"old", b"new"], 1):
        publish("old", mixed)
        with failing_request(at, bucket.storage_options), pytest.raises(Fatal) as raised:
            publish("new", mixed)
        assert (files(), objects(bucket)) == ({"local.csv": "old"}, {"a.csv": first, "b.csv": b"old"})
        assert (f"rows: {bucket.url}/a.csv" in str(raised.value)) == (first == b"new")
        assert not any(value in str(raised.value) for value in bucket.storage_options.values())


def test_what_a_dead_run_had_uploaded_is_cleared(bucket, temporary):
    with staged("earlier", targets(bucket, "o.csv")):
        (next(temporary.iterdir()) / ".holdback-run-dead").mkdir()
    bucket.store.pipe_file(f"{bucket.url}/.holdback-run-dead.0", b"dead")
    publish("new", targets(bucket, "o.csv"))
    assert objects(bucket) == {"o.csv": b"new"}


@pytest.mark.parametrize(
    "keys",
    [
        "path: '{url}-missing/o.csv', {options}",
        "path: '{url}/o.csv', {unknown_option}",
        "path: '{url}/o.unknown', {options}",
        "{options}, path: '{url}/o.csv', unknown_key: 1",
        "path: '{url}/o.csv', {options}, mapping: [unknown]",
    ],
)
def test_no_message_quotes_storage_options(bucket, keys):
    unknown_option = bucket.config.replace("{", "{unknown: dummy-secret, ")
    with pytest.raises(Error) as raised:
        sink = output(keys.format(url=bucket.url, options=bucket.config, unknown_option=unknown_option), {"a": INT})
        assert "dummy" not in repr(sink.targets(NAMING))
        publish(str(uuid7()), sink.targets(NAMING))
    assert not any(value in str(raised.value) for value in bucket.storage_options.values())
