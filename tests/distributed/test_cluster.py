"""What is refused before any cluster is joined."""

import sys

import pytest

from recascade.contracts.errors import FailedPrecondition, InvalidArgument, Unavailable
from recascade_app.offline.distributed.cluster import Access, check_cluster
from tests.harness import settings_for
from tests.redis_servers import free_ports


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(FailedPrecondition, match=r"\.\[ray\]"):
        check_cluster("auto")


@pytest.mark.parametrize("address", ["local", "127.0.0.1", "127.0.0.1:99999", "ray://127.0.0.1:10001"])
def test_a_malformed_address_is_refused(address):
    with pytest.raises(InvalidArgument, match="HOST:PORT"):
        check_cluster(address)


def test_a_silent_address_fails_at_once():
    pytest.importorskip("ray", reason="the ray extra is not installed")
    with pytest.raises(Unavailable, match="no Ray cluster answers"):
        check_cluster(f"127.0.0.1:{free_ports(1)[0]}")


def test_a_worker_never_takes_another_store_for_the_drivers(tmp_path):
    with pytest.raises(FailedPrecondition, match="redis://"), Access(settings_for(tmp_path / "absent"), []).opened():
        pass
    assert not (tmp_path / "absent").exists()
    with pytest.raises(FailedPrecondition, match="redis://"), Access(settings_for(tmp_path), [1] * 16).opened():
        pass
