"""Each example does what its README shows."""

from pathlib import Path

import pytest

from tests.examples.console import type_commands
from tests.report.page.runs import EXAMPLES, copy_example


@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.iterdir() if path.is_dir()))
def test_an_example_does_what_its_readme_shows(name, folder, capsys):
    copy_example(name, folder)
    commands = type_commands(Path("README.md").read_text(), capsys)
    for pipeline in Path().glob("*.yaml"):
        assert any(command.startswith(f"holdback run {pipeline}") for command in commands)
