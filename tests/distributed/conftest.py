import pytest

from tests.distributed.cluster import loopback_cluster

SYSTEM_CONFIG = {
    "health_check_initial_delay_ms": 15_000,  # A node that is slow to start on a busy machine is not dead.
    "health_check_period_ms": 1000,
    "health_check_failure_threshold": 5,
    "max_direct_call_object_size": 1000,  # The tests' small results stay on their nodes, as large ones do.
}


@pytest.fixture(scope="module")
def cluster():
    with loopback_cluster(2, 100 << 20, SYSTEM_CONFIG) as nodes:
        yield nodes
