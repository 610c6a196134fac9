from contextlib import closing

import pytest

from recascade.store import open_store


@pytest.fixture
def folder(tmp_path):
    """An embedded store, where the back end makes no difference."""
    with closing(open_store(str(tmp_path))) as store:
        yield store
