import json
from xml.etree import ElementTree

import probes
import pytest
import race
import targets
from generate import generate
from timing import HERE


def test_the_race_agrees_with_the_scripts_and_writes_its_figures(tmp_path):
    files = {kind: tmp_path / kind for kind in ("json", "markdown", "svg")}
    race.main(["orders", "--rows=1000", "--laps=1", *(f"--{kind}={path}" for kind, path in files.items())])
    (figures,) = json.loads(files["json"].read_text())["workloads"]
    assert figures.keys() == {"workload", "lines", "holdback", "duckdb", "polars"}
    assert "| `orders` | 1,000 |" in files["markdown"].read_text()
    assert len(ElementTree.parse(files["svg"]).findall("{*}rect")) == 6


def test_the_loop_probe_times_passes_in_which_only_totals_fail(folder):
    generate(folder, 1000, customers=50)
    few = {"lines": 1000, "pass_seconds": probes.passes(HERE / "pipelines" / "retracted.yaml")}
    assert len(few["pass_seconds"]) == 2
    assert "| 1.00× | met |" in targets.tables({"loop": [few, few]})


def lap(seconds):
    return {"seconds": seconds, "peak_mib": 600}


@pytest.mark.parametrize(
    ("part", "figures", "ending"),
    [
        ("workloads", {"holdback": lap(1), "duckdb": lap(3)}, "| at least 2× | 3.00× | met |"),
        ("memory", {"holdback": lap(1)}, "| at most 256 MiB | 600 MiB | missed |"),
        ("growth", {"all": lap(13), "tenth": lap(1)}, "| at most 12× | 13.00× | missed |"),
        ("startup", {"holdback": lap(3), "polars": lap(2), "help": lap(1)}, "| at most 1.5× | 1.50× | met |"),
        ("bad", {"half": lap(5), "clean": lap(2), "writing_seconds": 2}, "| at most 2× | 1.50× | met |"),
        ("report", {"on": lap(3), "off": lap(2)}, "| none | 1.50× |  |"),
    ],
)
def test_a_target_is_judged_by_its_ratio(part, figures, ending):
    assert ending in targets.tables({part: [{"workload": "orders", "lines": 10, **figures}]})
