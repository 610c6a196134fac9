"""Stores for every test, and the rule that CI skips nothing."""

import os
from contextlib import closing

import pytest

from recascade.store import open_store
from tests.redis_servers import RedisServer


@pytest.fixture(scope="session", autouse=True)
def _private_file_cache(tmp_path_factory):
    """Files fetched from Redis stay out of the developer's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("platformdirs.user_cache_path", lambda name: tmp_path_factory.getbasetemp() / "cache" / name)
        yield


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def redis_url(redis_server):
    """An empty Redis. Tests share the server, so one that stops or reconfigures Redis starts its own."""
    redis_server.client.flushall()
    return redis_server.url


@pytest.fixture(params=["sqlite", "redis"])
def store_location(request, tmp_path):
    return str(tmp_path / "store") if request.param == "sqlite" else request.getfixturevalue("redis_url")


@pytest.fixture
def store(store_location):
    with closing(open_store(store_location)) as opened:
        yield opened


def _fail_skip_in_ci(report):
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"CI allows no skip. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _fail_skip_in_ci((yield))
