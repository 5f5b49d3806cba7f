"""The commands that tell of Holdback itself: help, codes, the schema and completion."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

import holdback
from holdback.cli import COMMANDS
from holdback.plan.json_schema import pipeline_schema
from holdback.report.codes import CODES
from tests.cases.test_cases import CASES
from tests.cli.pages import DOCS, PAGES


def test_help_and_version_exit_0_without_the_engine():
    program = f"""
import sys
from holdback.cli import main
assert not any(main(line) for line in [["--help"], ["--version"], *([name, "--help"] for name in {list(COMMANDS)})])
assert "polars" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert f"holdback {holdback.__version__}" in done.stdout


@pytest.mark.parametrize(
    "line", ["", "rn", "explain", "explain --code E999", "explain --list --code E216", "completion"]
)
def test_a_bad_command_line_exits_1(line, command):
    code, out, err = command(line)
    assert (code, out) == (1, "")
    assert "help:" in err


def test_the_codes_that_are_explained_are_those_in_the_source():
    files = [path for path in Path(holdback.__file__).parent.rglob("*.py") if path.name != "codes.py"]
    texts = (re.sub(r"# noqa: .*", "", path.read_text()) for path in files)
    assert {code for text in texts for code in re.findall(r"\b[EW][0-9]{2}[0-9Y]b?\b", text)} == CODES.keys()


def test_each_code_is_explained_in_seven_lines(command):
    entries = command("explain --list").out.strip().split("\n\n")
    labels = ["Code", "Severity", "Status", "Category", "Retryability", "Meaning", "Correction"]
    assert all([line.partition(": ")[0] for line in entry.splitlines()] == labels for entry in entries)
    assert entries == sorted(entries)
    assert command("explain --code e150B").out.strip() in entries


@pytest.mark.filterwarnings("ignore::ruamel.yaml.error.ReusedAnchorWarning")
def test_every_pipeline_that_is_accepted_fits_the_schema(command):
    validator, yaml = Draft202012Validator(json.loads(command("schema").out)), YAML(typ="safe")
    yaml.constructor.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
    accepted = [case["files"] for case in CASES.values() if case.get("exit") != 1]
    for text in {files["pipeline.yaml"] for files in accepted if "pipeline.yaml" in files}:
        validator.validate(yaml.load(re.sub(r"\$\{\w+:-([^}]*)\}", r"\1", text)))


@pytest.mark.parametrize(
    "node",
    [
        {"type": "output"},
        {"type": "sink", "name": "a", "input": "b", "config": {"pth": "x"}},
        {"type": "sink", "name": "a", "input": "b", "config": {"path": "x", "if_exists": "never"}},
        {"type": "sink", "name": "a", "input": "b", "config": {"path": "x", "type": "csv", "options": {"sheet": "s"}}},
    ],
)
def test_the_schema_finds_mistakes(node):
    assert not Draft202012Validator(pipeline_schema()).is_valid({"pipeline": {"name": "p"}, "nodes": [node]})


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_a_completion_script_knows_the_flags(shell, command):
    assert "memory-limit" in command(f"completion {shell}").out


def test_bash_completes_a_flag(command):
    Path("script").write_text(command("completion bash").out)
    typed = 'source ./script; COMP_WORDS=(holdback why --to); COMP_CWORD=2; _shtab_holdback; echo "${COMPREPLY[@]}"'
    assert subprocess.run(["bash", "-c", typed], capture_output=True, text=True, check=True).stdout == "--total\n"


@pytest.mark.parametrize("name", PAGES)
def test_the_generated_pages_are_current(name):
    assert (DOCS / name).read_text() == PAGES[name](), "run: python -m tests.cli.pages"
