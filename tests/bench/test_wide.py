import json
import re

import polars as pl
import pytest
import shapes
import wide
import with_frames
from cases import CASES
from generate import generate
from timing import HOLDBACK, PUBLISHED

from holdback.cli import main


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wide")
    generate(folder, 200, bad_one_in=20, customers=50)
    return folder


@pytest.mark.parametrize("name", CASES)
def test_every_case_runs_and_gives_something(name, folder, monkeypatch, capsys):
    case = CASES[name]
    monkeypatch.chdir(folder)
    for file in case.files:
        if not (folder / file).exists():
            shapes.make(folder / file)
    wide.stage(case, folder)
    if case.argv[: len(HOLDBACK)] != HOLDBACK:
        assert with_frames.copied(case.argv[-1]).height == 200
        return
    assert main(case.argv[len(HOLDBACK) :]) in PUBLISHED, capsys.readouterr().err
    written = [path.stat().st_size for path in folder.glob("out/*") if path.name != "dlq.csv"]
    assert any(written) or capsys.readouterr().out
    if (letters := folder / "out" / "dlq.csv").exists() and not re.search("rejected|held back|groups", name):
        assert pl.read_csv(letters, infer_schema=False).height < 100


def test_a_case_is_reported_beside_the_copy(folder, tmp_path):
    (tmp_path / "200").symlink_to(folder)
    figures, table = tmp_path / "wide.json", tmp_path / "wide.md"
    argv = ["^Route$", "--rows=200", f"--folder={tmp_path}", f"--json={figures}", f"--markdown={table}"]
    assert wide.main(argv) == 0
    (route,) = json.loads(figures.read_text())
    assert route["ratio"] == route["seconds"] / route["copy_seconds"]
    assert "| Route | 200 |" in table.read_text()
