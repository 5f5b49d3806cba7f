"""A folder never holds the pieces of two runs."""

from pathlib import Path

import pytest

import holdback
from tests.nodes.harness import pipeline, sink, source

pytestmark = pytest.mark.usefixtures("folder")


def pieces(rows, force=False, **config):
    lines = source("in", " | ".join(["v:int", *map(str, range(rows))]))
    holdback.run(pipeline(lines, sink(**{"path": "out/o.csv", "split": {"max_records": 1}} | config)), force=force)
    return " ".join(sorted(path.name.removeprefix("o_") for path in Path("out").iterdir()))


@pytest.mark.parametrize("config", [{}, {"if_exists": "error", "force": True}])
def test_the_further_pieces_of_a_longer_run_are_retired(config):
    pieces(3)
    assert pieces(1, **config) == "0001.csv 0002.csv.previous 0003.csv.previous"
    assert Path("out/o_0003.csv.previous").read_text() == "v\n2\n"
    assert pieces(0, **config) == "0001.csv.previous 0002.csv.previous 0003.csv.previous"


def test_a_piece_takes_its_sidecar_along():
    pieces(2, write_meta=True)
    assert pieces(1, write_meta=True) == "0001.csv 0001.csv.meta.json 0002.csv.meta.json.previous 0002.csv.previous"


def test_a_file_that_only_looks_like_a_piece_stays():
    pieces(1)
    Path("out/o_2031.csv").touch()
    assert pieces(1) == "0001.csv 2031.csv"


def test_an_input_is_not_retired():
    pieces(2)
    second = source("in", "v:int")
    second["config"]["path"] = "out/o_0002.csv"
    holdback.run(pipeline(second, sink(path="out/o.csv", split={"max_records": 1})))
    assert Path("out/o_0002.csv").read_text() == Path("out/o_0001.csv").read_text() == "v\n1\n"


def test_runs_that_number_their_outputs_retire_nothing():
    pieces(2)
    assert pieces(1, if_exists="unique_suffix") == "0001-1.csv 0001.csv 0002.csv"


def test_pieces_at_a_url_are_retired_too():
    import fsspec

    for table in ("v:int | 1 | 2", "v:int | 1"):
        holdback.run(pipeline(source("in", table), sink(path="memory://series/o.csv", split={"max_records": 1})))
    assert sorted(fsspec.filesystem("memory").find("/series")) == ["/series/o_0001.csv", "/series/o_0002.csv.previous"]
