"""Each acceptance case gives the same files and messages on Ray as on the local engine."""

import pytest

from holdback.runtime import Limits
from tests.cases.test_cases import CASES, check
from tests.conftest import SIZES
from tests.ray.comparing import RUNS, files_in, timeless

pytestmark = [pytest.mark.ray, pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("cluster")]

SHUFFLED = ("correlation", "retraction", "fanout", "aggregate", "combine", "window", "cull-reshape", "route-merge")


class Recording:
    def __init__(self, capture):
        self.capture = capture

    def readouterr(self):
        self.printed = self.capture.readouterr()
        return self.printed


def outcome(name, engine, folder, capfd, monkeypatch):
    (place := folder / engine).mkdir()
    monkeypatch.chdir(place)
    check(CASES[name], place, recording := Recording(capfd), "--engine", engine)
    return files_in(place), [timeless(text.replace(str(place), "").encode()) for text in recording.printed]


@pytest.mark.parametrize("name", RUNS)
def test_ray_gives_the_local_engines_bytes(name, folder, capfd, monkeypatch):
    assert outcome(name, "ray", folder, capfd, monkeypatch) == outcome(name, "local", folder, capfd, monkeypatch)


@pytest.mark.parametrize("name", [name for name in RUNS if name.startswith(SHUFFLED)])
def test_so_it_does_when_every_table_is_dealt_among_tasks(name, folder, capfd, monkeypatch):
    local = outcome(name, "local", folder, capfd, monkeypatch)
    monkeypatch.setattr(Limits, "within", lambda *_: SIZES["spilled"])
    assert outcome(name, "ray", folder, capfd, monkeypatch) == local
