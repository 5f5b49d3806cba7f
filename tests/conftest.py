import pytest

from holdback.runtime import Limits

SIZES = {
    "whole": None,
    "tiny batches": Limits(threads=2, block_bytes=24, batch_bytes=200, bucket_bytes=1 << 20, held_bytes=1 << 26),
    "spilled": Limits(threads=2, block_bytes=40, batch_bytes=300, bucket_bytes=400, held_bytes=0),
}


@pytest.fixture(params=SIZES)
def any_size(request, monkeypatch):
    """Runs the test as it is, with batches of about two rows, and with everything spilled."""
    if limits := SIZES[request.param]:
        monkeypatch.setattr(Limits, "within", lambda *_: limits)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path
