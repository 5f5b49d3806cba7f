import os
import secrets

import pytest

TOKEN = secrets.token_hex(32)  # Ray reads it once in a process


@pytest.fixture(scope="session")
def ray_environment():
    """No cluster or cloud account of the developer's is used, and Ray saves no token in their home folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("RAY_ADDRESS", raising=False)
        patch.setenv("RAY_AUTH_TOKEN", TOKEN)
        patch.setenv("RAY_worker_niceness", "0")  # or tests that run beside these starve the workers
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_CONFIG_FILE", os.devnull)
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
        yield


@pytest.fixture(scope="module")
def cluster(ray_environment):
    import ray

    from holdback.runtime.ray.cluster import connect

    connect(2)
    yield
    ray.shutdown()
