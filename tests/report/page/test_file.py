import subprocess
import sys
from pathlib import Path

import pytest

import holdback
from holdback.cli import main
from holdback.report.page import rendering
from tests.report.page.runs import copy_example, edit, page, words


@pytest.fixture(autouse=True)
def tour(folder):
    copy_example("tour", folder)


def run(*flags, report="report.html"):
    return main(["run", "pipeline.yaml", "--report", report, *flags])


@pytest.mark.parametrize(
    ("old", "new", "code", "says"),
    [
        ("type: int", "type: itn", 1, "did you mean int ?"),
        ("strategy: continue", "strategy: fail_fast", 4, "(orders.csv, line 5)"),
        ("dlq: {", "dlq: {max_rate: 0.1, min_records: 1, ", 3, "SO-2042"),
        ("strategy: continue", "max_iterations: 1, strategy: continue", 3, "The run ended in this phase"),
    ],
)
def test_a_run_that_fails_has_a_report_too(old, new, code, says):
    edit("pipeline.yaml", old, new)
    assert run() == code
    assert f"Not published · exit code {code}" in words(page())
    assert says in words(page())


def test_a_dry_run_says_that_it_read_nothing():
    assert run("--dry-run") == 0
    assert "no data was read" in words(page())


def test_a_later_report_replaces_an_earlier_one():
    run()
    Path("pipeline.yaml").write_text("nonsense")
    assert run() == 1
    assert "The run was refused" in words(page())


@pytest.mark.parametrize("target", ["orders.csv", "pipeline.yaml", "out/held.csv", "out/regions.csv", "result.json"])
@pytest.mark.parametrize("by_link", [False, True])
def test_the_report_never_takes_the_place_of_an_input_or_output(target, by_link, capsys):
    before = Path("orders.csv").read_text(), Path("pipeline.yaml").read_text()
    Path("link.html").symlink_to(target)
    assert run("--result", "result.json", report="link.html" if by_link else target) == 1
    assert capsys.readouterr().err.count("the report") == 1
    assert (Path("orders.csv").read_text(), Path("pipeline.yaml").read_text()) == before
    assert not list(Path().glob("out/*"))


@pytest.mark.parametrize("fault", [("", ""), ("type: int", "type: itn")])
def test_an_input_found_by_a_glob_is_safe_even_if_the_pipeline_is_refused(fault):
    lines = Path("orders.csv").rename("orders.html").read_text()
    edit("pipeline.yaml", "path: orders.csv", "glob: orders.*")
    edit("pipeline.yaml", *fault)
    assert run(report="orders.html") == 1
    assert Path("orders.html").read_text() == lines


def test_a_result_does_not_write_its_report_over_an_output():
    edit("pipeline.yaml", "out/regions.csv", "regions.html")
    result = holdback.run("pipeline.yaml")
    with pytest.raises(holdback.Refused, match="would replace"):
        result.report("regions.html")


def test_a_report_that_cannot_be_written_leaves_the_earlier_one_whole(monkeypatch, capsys):
    def fill_the_disk(path, content):
        path.write_text(content[:100].decode())
        raise OSError(28, "No space left on device")

    run()
    earlier, names = Path("report.html").read_text(), set(Path().iterdir())
    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    assert run() == 4
    assert "the run itself is complete" in capsys.readouterr().err
    assert (Path("report.html").read_text(), set(Path().iterdir())) == (earlier, names)


@pytest.mark.parametrize("writable", [True, False])
def test_compiled_templates_are_kept_where_they_can_be(writable, monkeypatch):
    environment = rendering._environment()
    Path("kept").mkdir()
    monkeypatch.setattr(environment.bytecode_cache, "directory", "kept" if writable else "missing")
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    environment.cache.clear()
    assert run() == 2
    assert any(Path().glob("*/*.jinja")) == writable


def test_explain_has_no_report():
    assert run("--explain") == 1


def test_a_run_without_a_report_loads_none_of_its_code():
    script = "import sys, holdback.cli; holdback.cli.main(['run', 'pipeline.yaml', '-q']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "holdback.commit.loop" in loaded
    assert not {"jinja2", "holdback.report.page", "holdback.cli.progress"} & set(loaded)
