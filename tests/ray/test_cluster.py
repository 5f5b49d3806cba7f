import os
import time
from unittest.mock import Mock

import polars as pl
import pytest

from holdback.allocator import lean_environment
from holdback.errors import Fatal
from holdback.runtime import Limits


@pytest.mark.ray
def test_a_wait_that_outlives_the_cluster_starts_no_other(monkeypatch):
    import ray
    from ray._private import auto_init_hook

    from holdback.runtime.ray import cluster

    monkeypatch.setattr(auto_init_hook, "enable_auto_connect", True)
    monkeypatch.setattr(ray, "init", init := Mock())
    monkeypatch.setattr(ray, "is_initialized", lambda: False)
    monkeypatch.setenv("RAY_ADDRESS", "auto")
    cluster.connect(None)
    auto_init_hook.auto_init_ray()
    assert init.call_count == 1


@pytest.mark.ray
def test_workers_reuse_freed_memory_and_compute_on_one_thread(cluster):
    from holdback.runtime.ray import RayEngine

    with RayEngine(Limits.within(512 << 20, 1, True)) as engine:
        ((environment, threads),) = engine.run([lambda _: (dict(os.environ), pl.thread_pool_size())], 1)
    assert all(environment[name].endswith(value) for name, value in lean_environment().items())  # Polars adds its own
    assert threads == 1


@pytest.mark.ray
def test_a_failed_run_cancels_no_task_and_ray_adds_nothing_to_its_error(cluster, monkeypatch, caplog):
    import ray

    from holdback.runtime.ray import RayEngine

    def fail(_):
        raise Fatal("the first fault")

    monkeypatch.setattr(ray, "cancel", cancel := Mock())
    with RayEngine(Limits.within(512 << 20, 1, True)) as engine:
        with pytest.raises(Fatal, match="the first fault"):
            list(engine.run([fail] * 6, 6))
        assert list(engine.run([lambda _: "later"] * 6, 6)) == ["later"] * 6
    assert not cancel.called
    assert "RAY_IGNORE_UNHANDLED_ERRORS" in os.environ
    assert "Unhandled error" not in caplog.text


@pytest.mark.ray
def test_a_slow_task_that_was_sent_ahead_does_not_outlive_a_failed_run(cluster):
    import ray

    from holdback.runtime.ray import RayEngine

    def fail(_):
        raise Fatal("the first fault")

    with RayEngine(Limits.within(512 << 20, 1, True)) as engine, pytest.raises(Fatal, match="the first fault"):
        list(engine.run([fail, lambda _: time.sleep(600)], 2))
    (slow,) = engine.sent_ahead
    with pytest.raises(ray.exceptions.TaskCancelledError):
        ray.get(slow.completed(), timeout=60)
