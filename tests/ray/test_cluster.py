import os
from unittest.mock import Mock

import polars as pl
import pytest

from holdback.allocator import lean_environment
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
