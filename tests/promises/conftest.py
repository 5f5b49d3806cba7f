import tempfile

import pytest

from tests.cli.conftest import command

__all__ = ["command"]


@pytest.fixture(autouse=True)
def spill_folder(folder, monkeypatch):
    (folder / "spill").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder / "spill"))
    monkeypatch.setattr(tempfile, "tempdir", None)
