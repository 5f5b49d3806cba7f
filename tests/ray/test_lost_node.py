"""A head and two worker nodes, as separate processes on loopback. One worker is killed, with the blocks it holds."""

from itertools import count

import pytest

import holdback
from holdback.api.running import Hooks, perform
from holdback.runtime import Limits
from tests.ray.comparing import files_in, workload

pytestmark = [pytest.mark.ray, pytest.mark.filterwarnings("ignore")]

LINES = 20_000
SMALL = Limits(threads=1, block_bytes=1 << 18, batch_bytes=1 << 19, bucket_bytes=1 << 20, held_bytes=0)
STORE = {"object_store_memory": 100 << 20}
QUICK_TO_NOTICE = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}


@pytest.fixture(scope="module")
def nodes(ray_environment):
    import ray
    from ray.cluster_utils import Cluster

    from holdback.runtime.ray.cluster import kept_to_this_machine

    with kept_to_this_machine(), pytest.MonkeyPatch.context() as patch:
        head = {"num_cpus": 0, "include_dashboard": False, "_system_config": QUICK_TO_NOTICE, **STORE}
        cluster = Cluster(initialize_head=True, head_node_args=head)
        patch.setenv("RAY_ADDRESS", cluster.address)
        yield cluster
        ray.shutdown()
        cluster.shutdown()


@pytest.fixture
def two_workers(nodes):
    while len(nodes.worker_nodes) < 2:
        nodes.add_node(num_cpus=1, **STORE)
    assert nodes.address.startswith("127.0.0.1:")
    return nodes


@pytest.mark.parametrize(("name", "share"), [("orders", 0.5), ("orders", 0.8), ("totals", 0.6), ("ranked", 0.5)])
def test_a_killed_worker_changes_no_byte_and_no_count(name, share, two_workers, folder, monkeypatch):
    import ray

    from holdback.runtime.ray import engine

    monkeypatch.setattr(Limits, "within", lambda *_: SMALL)
    pipeline, tasks = workload(folder, name, LINES), count()
    local = perform(pipeline, {}, Hooks(on_task=lambda _: next(tasks)))
    expected, fatal_task, done = files_in(folder), int(next(tasks) * share), count()
    for output in ("out.csv", "dlq.csv"):
        (folder / output).unlink(missing_ok=True)
    unpack, latest, killed = engine.unpack, [], []

    def noting_bundles(data, bundles):
        latest[:] = bundles
        return unpack(data, bundles)

    def kill_once(_):
        """The node that has the blocks of the task that has just ended, so that the run cannot do without it."""
        if next(done) >= fatal_task and latest and not killed:
            killed.append(ray.experimental.get_object_locations(latest)[latest[0]]["node_ids"][0])
            (victim,) = [node for node in two_workers.worker_nodes if node.node_id == killed[0]]
            two_workers.remove_node(victim, allow_graceful=False)

    monkeypatch.setattr(engine, "unpack", noting_bundles)
    result = perform(pipeline, {"engine": "ray"}, Hooks(on_task=kill_once))

    assert [node["Alive"] for node in ray.nodes() if node["NodeID"] in killed] == [False]
    assert files_in(folder) == expected
    assert result.execution.accounts == local.execution.accounts


def test_frames_outlive_the_worker_that_made_them(two_workers, folder, monkeypatch):
    monkeypatch.setattr(Limits, "within", lambda *_: SMALL)
    pipeline = workload(folder, "orders", LINES)
    result = holdback.run(pipeline, engine="ray", write=False)
    for node in list(two_workers.worker_nodes):
        two_workers.remove_node(node, allow_graceful=False)
    two_workers.add_node(num_cpus=1, **STORE)

    assert result.outputs["out"].collect().equals(holdback.run(pipeline, write=False).outputs["out"].collect())
