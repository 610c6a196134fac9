"""Here `store` is each of three back ends in turn, with a fresh prefix for every test."""

import secrets

import pytest

from recascade.store import StoreConfig, open_store
from tests.redis_servers import RedisCluster


@pytest.fixture(scope="session")
def redis_cluster(tmp_path_factory):
    with RedisCluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def opener():
    """`opener(location, **settings)` opens a store that is closed after the test."""
    prefix, stores = f"test-{secrets.token_hex(4)}", []

    def open_one(location, **settings):
        # The timeout is long because a busy test machine is no fault of Redis.
        store = open_store(str(location), StoreConfig(**{"prefix": prefix, "timeout_seconds": 20} | settings))
        stores.append(store)
        return store

    yield open_one
    for store in stores:
        store.close()


@pytest.fixture(params=["sqlite", "redis_server", "redis_cluster"])
def reopen(request, opener, tmp_path):
    """Opens the test's store once more, as another process would."""
    location = tmp_path / "store" if request.param == "sqlite" else request.getfixturevalue(request.param).url
    return lambda **settings: opener(location, **settings)


@pytest.fixture
def store(reopen):
    return reopen()
