"""A real Ray cluster of two nodes that talks to nothing but loopback."""

import tempfile

import pytest

NODE = {"node_ip_address": "127.0.0.1", "num_cpus": 1, "resources": {"TPU": 0}, "object_store_memory": 100 << 20}
"""Saying that there is no TPU keeps Ray from asking a cloud's metadata service about one."""
QUICK_TO_MOURN = {
    "health_check_initial_delay_ms": 15_000,  # A node that is slow to start on a busy machine is not dead.
    "health_check_period_ms": 1000,
    "health_check_failure_threshold": 5,
    "max_direct_call_object_size": 1000,  # The tests' small results stay on their nodes, as large ones do.
}


@pytest.fixture(scope="module")
def cluster():
    # The folder holds sockets, whose paths must be short.
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        patch.setenv("RAY_TMPDIR", folder)
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        # Despite its name this holds on Linux too. Without it, Ray finds its own IP by a route to a public resolver.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        ray = pytest.importorskip("ray", reason="the ray extra is not installed")
        from ray.cluster_utils import Cluster

        patch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)
        # Even with the dashboard and usage stats off, this process asks three clouds' metadata services where it is.
        patch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
        nodes = Cluster(enable_token_auth=False)
        try:
            nodes.add_node(**NODE, include_dashboard=False, no_monitor=True, _system_config=QUICK_TO_MOURN)
            nodes.add_node(**NODE)
            yield nodes
        finally:
            ray.shutdown()
            nodes.shutdown()
