"""An S3 server on loopback, for the tests of URLs."""

import json
import os
from itertools import count
from typing import Any, NamedTuple

import pytest

_BUCKET_NUMBERS = count()


class Bucket(NamedTuple):
    url: str
    storage_options: dict[str, Any]
    store: Any  # an fsspec file system, for putting objects there and looking at them

    @property
    def config(self):
        """The key of a Source or a Sink that reaches it."""
        return f"storage_options: {json.dumps(self.storage_options)}"


@pytest.fixture(scope="session")
def s3_endpoint():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def bucket(s3_endpoint, monkeypatch):
    """A new, empty one. Even a client that is given no options finds only this server, and none of the user's keys."""
    import fsspec

    for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_ENDPOINT_URL": s3_endpoint,
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
    }.items():
        monkeypatch.setenv(name, value)
    options = {"endpoint_url": s3_endpoint, "key": "dummy-key", "secret": "dummy-secret"}
    store = fsspec.filesystem("s3", use_listings_cache=False, **options)
    url = f"s3://bucket-{next(_BUCKET_NUMBERS)}"
    store.mkdir(url)
    return Bucket(url, options, store)
