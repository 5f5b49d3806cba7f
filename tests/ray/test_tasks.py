"""What a cluster asks of tasks, checked without one: they can be pickled, and give the same rows when run again."""

import cloudpickle
import pytest

from holdback.api import running
from holdback.runtime import Engine, Notes
from holdback.runtime.blocks import Store, in_memory
from holdback.runtime.ipc import slices
from tests.cases.test_cases import CASES, check
from tests.conftest import SIZES
from tests.ray.comparing import RUNS


class Recorder(Store):
    def __init__(self):
        self.frames = []

    def keep_slices(self, frame, heights):
        self.frames.append(frame)
        return list(map(in_memory, slices(frame, heights)))

    def hand_on(self, frame):
        return self.keep(frame)


class Replaying(Engine):
    distributed = True

    def __reduce__(self):
        raise AssertionError("a task refers to the engine")

    def store(self):
        return Recorder()

    def execute(self, tasks, store):
        for task in map(cloudpickle.dumps, tasks):
            first, second = Notes(Recorder()), Notes(Recorder())
            cloudpickle.loads(task)(first)
            result = cloudpickle.loads(task)(second)
            assert first.counts == second.counts
            for one, other in zip(first.store.frames, second.store.frames, strict=True):
                assert one.equals(other)
            yield cloudpickle.loads(cloudpickle.dumps(result)), second

    def in_turn(self, tasks, measure, advance, start):
        for task in tasks:
            yield lambda notes, task=task, state=start: (task(notes), state)
            start = advance(start, cloudpickle.loads(cloudpickle.dumps(measure))(task(Notes(Recorder()))))

    def close(self):
        pass


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.ray if at % 8 else ()) for at, name in enumerate(RUNS)]
)
def test_tasks_can_be_sent_and_run_again(name, folder, capfd, monkeypatch):
    monkeypatch.setattr(running, "engine_for", lambda *_: Replaying(SIZES["spilled"]))
    check(CASES[name], folder, capfd)
