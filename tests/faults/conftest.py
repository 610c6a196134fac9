"""One small trained shop, which each test restores into a store of its own."""

from contextlib import closing

import pytest

from recascade.store import open_store
from recascade_app.demo.shop import generate_shop
from recascade_app.importing.command import import_files
from recascade_app.maintenance.backup import backup, restore
from tests.faults.support import ITEMS, USERS, train_on
from tests.harness import settings_for


@pytest.fixture(scope="session")
def shop_backup(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    files = generate_shop(USERS, ITEMS, events=4000).write(folder)
    import_files(settings_for(folder / "store"), [files.events], [files.items], [files.users])
    train_on(folder / "store")
    with closing(open_store(str(folder / "store"))) as store:
        backup(store, folder / "backup")
    return folder / "backup"


@pytest.fixture
def stock(shop_backup):
    """`stock(location)` fills that store with the shop, and returns the location."""

    def fill(location):
        with closing(open_store(str(location))) as store:
            restore(store, shop_backup)
        return str(location)

    return fill


@pytest.fixture
def shop(stock, tmp_path):
    """The shop in an embedded store."""
    return stock(tmp_path / "shop")
