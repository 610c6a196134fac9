import pytest

from tests.harness import in_process
from tests.lists.support import WIRINGS


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "store"


@pytest.fixture
async def api(folder):
    async with in_process(folder) as opened:
        yield opened


@pytest.fixture(params=WIRINGS)
def wiring(request):
    """Opens a gateway with both services, with neither, or without ranking."""
    return WIRINGS[request.param]
