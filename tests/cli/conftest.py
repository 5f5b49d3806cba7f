from typing import NamedTuple

import pytest

from holdback.cli import main


class Printed(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def command(folder, capfd):
    def run(line):
        return Printed(main(line.split() if isinstance(line, str) else line), *capfd.readouterr())

    return run
