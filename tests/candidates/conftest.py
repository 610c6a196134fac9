import pytest
from threadpoolctl import threadpool_limits

from tests.candidates.support import World


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """On a busy machine the threads of BLAS and FAISS spend their time waiting for each other."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def new_world(tmp_path):
    worlds = []

    def make(**sections):
        worlds.append(World(tmp_path / f"store{len(worlds)}", **sections))
        return worlds[-1]

    yield make
    for world in worlds:
        world.store.close()
