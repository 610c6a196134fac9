from contextlib import closing

import pytest

from recascade.store import open_store
from tests.catalogue.support import FakeClock


@pytest.fixture
def embedded(tmp_path):
    """For behaviour that no back end can change."""
    with closing(open_store(str(tmp_path / "embedded"))) as opened:
        yield opened


@pytest.fixture
def clock(monkeypatch):
    clock = FakeClock()
    monkeypatch.setattr("time.time", lambda: clock.ms / 1000)
    return clock
