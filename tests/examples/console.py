"""Types the commands of a page's console blocks, and expects what it shows. A line of `...` stands for any lines."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from holdback.cli import main


def session(readme):
    blocks = "".join(re.findall(r"^```console\n(.*?)^```", readme, re.DOTALL | re.MULTILINE))
    return [entry.split("\n", 1) for entry in re.split(r"^\$ ", blocks, flags=re.MULTILINE)[1:]]


def pattern(shown):
    return "".join("(.*\n)*" if line == "..." else re.escape(line + "\n") for line in shown.splitlines())


def type_commands(page, capsys):
    """Gives the commands."""
    commands, code = session(page), None
    for command, shown in commands:
        match shlex.split(command):
            case ["holdback", *arguments]:
                code = main(arguments)
            case ["cat", path]:
                print(Path(path).read_text(), end="")
            case ["cp", source, target]:
                shutil.copy(source, target)
            case ["sh", script]:
                path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
                done = subprocess.run(["sh", script], env=os.environ | {"PATH": path}, capture_output=True, text=True)
                code = done.returncode
                print(done.stdout + done.stderr, end="")
            case ["echo", "$?"]:
                print(code)
            case _:
                pytest.fail(f"cannot type {command}")
        printed = "".join(capsys.readouterr())
        assert re.fullmatch(pattern(shown), printed), f"$ {command}\n{printed}"
    return [command for command, _ in commands]
