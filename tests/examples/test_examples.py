"""Types the commands of each example's README, and expects what it shows. A line of `...` stands for any lines."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from holdback.cli import main
from tests.report.page.runs import EXAMPLES, copy_example


def session(readme):
    blocks = "".join(re.findall(r"^```console\n(.*?)^```", readme, re.DOTALL | re.MULTILINE))
    return [entry.split("\n", 1) for entry in re.split(r"^\$ ", blocks, flags=re.MULTILINE)[1:]]


def pattern(shown):
    return "".join("(.*\n)*" if line == "..." else re.escape(line + "\n") for line in shown.splitlines())


@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.iterdir() if path.is_dir()))
def test_an_example_does_what_its_readme_shows(name, folder, capsys):
    copy_example(name, folder)
    commands, code = session(Path("README.md").read_text()), None
    for command, shown in commands:
        match shlex.split(command):
            case ["holdback", *arguments]:
                code = main(arguments)
            case ["cat", path]:
                print(Path(path).read_text(), end="")
            case ["cp", source, target]:
                shutil.copy(source, target)
            case ["echo", "$?"]:
                print(code)
            case _:
                pytest.fail(f"cannot type {command}")
        printed = "".join(capsys.readouterr())
        assert re.fullmatch(pattern(shown), printed), f"$ {command}\n{printed}"
    for pipeline in Path().glob("*.yaml"):
        assert any(command.startswith(f"holdback run {pipeline}") for command, _ in commands)
