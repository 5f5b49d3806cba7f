from unittest.mock import Mock

import pytest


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
