import warnings

import pytest


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # A forked child only moves files, so it needs no lock that another thread could hold.
    warnings.filterwarnings("ignore", ".*fork")
