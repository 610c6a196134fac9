"""JSON documents and leases."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from recascade.contracts.errors import DataLoss
from recascade.store.documents import Lease, read_json, update_json
from tests.redis_servers import wait_until


def test_concurrent_updates_all_count_and_none_deletes(store):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: update_json(store, "n", int, lambda n: (n or 0) + 1), range(40)))
    assert sorted(results) == list(range(1, 41))
    assert read_json(store, "n", int) == 40
    assert update_json(store, "n", int, lambda _: None) is None
    assert store.read_document("n") is None


def test_a_corrupt_document_is_named(store):
    store.swap_document("models", None, b"{\xff")
    with pytest.raises(DataLoss, match="'models'"):
        read_json(store, "models", dict)


def test_a_lease_has_one_holder_until_it_is_released(store):
    leases = [Lease(store, "job") for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        won = list(pool.map(Lease.acquire, leases))
    assert sum(won) == 1
    with Lease(store, "job") as loser, Lease(store, "other job") as other:
        assert (loser.held, other.held) == (False, True)
    assert not Lease(store, "job").acquire()
    leases[won.index(True)].release()
    assert not any(lease.held for lease in leases)
    with Lease(store, "job") as successor:
        assert successor.held
    assert store.list_documents("") == {}


def test_a_lease_is_renewed_while_its_holder_lives_and_expires_after(opener, tmp_path):
    dying, store = opener(tmp_path / "store"), opener(tmp_path / "store")
    with Lease(dying, "job", seconds=0.4) as first, Lease(store, "job") as second:
        claimed = read_json(store, "lease/job", dict)["renewal"]
        wait_until(lambda: read_json(store, "lease/job", dict)["renewal"] > claimed, "a renewal")
        dying.close()
        wait_until(second.acquire, "the lease to expire")
        assert not first.held


def test_a_holder_learns_that_it_lost_the_lease_and_leaves_the_new_claim_alone(opener, tmp_path, caplog):
    store, theirs = opener(tmp_path / "store"), {"holder": "another", "seconds": 60, "renewal": 0}
    with Lease(store, "job", seconds=0.4) as lease:
        update_json(store, "lease/job", dict, lambda _: theirs)
        wait_until(lambda: "lease/job was lost" in caplog.text, "the loss to be seen")
        assert not lease.held
    assert read_json(store, "lease/job", dict) == theirs
