"""A real Ray cluster that talks to nothing but loopback, for the tests and the benchmarks."""

import tempfile
from contextlib import contextmanager

import pytest

NODE = {"node_ip_address": "127.0.0.1", "num_cpus": 1, "resources": {"TPU": 0}}
"""Saying that there is no TPU keeps Ray from asking a cloud's metadata service about one."""


def _add(nodes, **node):
    """On a busy machine a node now and then never registers, so it gets a second try."""
    try:
        nodes.add_node(**node)
    except Exception as error:
        if "timed out during startup" not in str(error):
            raise
        nodes.add_node(**node)


@contextmanager
def loopback_cluster(size, object_store_bytes, system_config):
    """Nodes of one core each."""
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
            node = NODE | {"object_store_memory": object_store_bytes}
            _add(nodes, **node, include_dashboard=False, no_monitor=True, _system_config=system_config)
            for _ in range(size - 1):
                _add(nodes, **node)
            yield nodes
        finally:
            ray.shutdown()
            nodes.shutdown()
