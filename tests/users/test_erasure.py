"""Deletions and merges outlast later imports."""

import time
from contextlib import closing

import numpy as np
import pytest

from recascade.catalogue.item import now_ms
from recascade.catalogue.mirror import Catalogue
from recascade.contracts.ids import item_key, short_hash
from recascade.interactions.profiles import events_of
from recascade.interactions.records import blank_records
from recascade.interactions.repository import DUPLICATE, ERASED, STORED, UserRepository
from recascade.interactions.rules import Rules
from recascade.store import open_store
from recascade_app.maintenance.backup import backup, restore
from tests.redis_servers import RedisServer
from tests.store.support import all_users

EARLIER, LATER = now_ms() - 3_600_000, now_ms() + 3_600_000
DAY_1 = [
    ("u:ann@example.com", "a", "view"),
    ("u:ann@example.com", "b", "view"),
    ("u:bob", "a", "view"),
    ("u:bob", "a", "purchase"),
    ("u:cy", "c", "view"),
    ("s:guest", "d", "view"),
    ("s:guest", "e", "view"),
]


def repository_of(store):
    return UserRepository(store, Catalogue(store), Rules())


def event(item, action="view", time=EARLIER, event_id=1):
    events = blank_records(1)
    events["key"], events["action"], events["time"] = item and item_key(item), short_hash(action), time
    events["event_id"] = event_id + short_hash(action) % 1000
    return events


def load(store, rows, timeless=False):
    """Each row's outcome."""
    one, repository = np.ones(1, int), repository_of(store)
    return [repository.import_events([user], one, event(*row), np.array([timeless]))[0] for user, *row in rows]


def items_of(store, name):
    return events_of(store.read_users([name])[0])["key"].tolist()


@pytest.fixture
def erased(store):
    load(store, DAY_1)
    repository = repository_of(store)
    repository.delete_user("u:ann@example.com")
    repository.delete_events("u:bob", [item_key("a")], short_hash("purchase"))
    repository.merge("s:guest", "u:cy")
    return store


def test_an_overlapping_import_brings_nothing_back_even_after_a_restore(erased, tmp_path):
    backup(erased, tmp_path / "saved")
    with closing(open_store(str(tmp_path / "copy"))) as copy:
        restore(copy, tmp_path / "saved")
        for store in (erased, copy):
            assert load(store, DAY_1) == [ERASED, ERASED, DUPLICATE, ERASED, DUPLICATE, ERASED, ERASED]
            assert store.totals().events == 4
            assert store.read_users(["u:ann@example.com"]) == [None]


def test_later_activity_is_accepted_but_not_attributes_or_rows_without_a_time(erased):
    later = [(*row, LATER, 2) for row in (DAY_1[0], DAY_1[3], DAY_1[5])]
    assert load(erased, later, timeless=True) == [ERASED] * 3
    assert repository_of(erased).import_attributes({"u:ann@example.com": {"age": 30}, "u:bob": {"age": 40}}) == 1
    assert load(erased, later) == [STORED] * 3
    assert items_of(erased, "u:cy")[-1] == item_key("d")
    repository_of(erased).add_events(["u:ann@example.com"], np.ones(1, int), event("live"))
    assert items_of(erased, "u:ann@example.com") == [item_key("live"), item_key("a")]


def test_what_an_alias_passed_on_is_not_imported_again_once_it_has_expired(erased, monkeypatch):
    row = [("s:guest", "f", "view", LATER)]
    assert load(erased, row) == [STORED]
    later = time.time_ns() + 31 * 86_400 * 10**9
    monkeypatch.setattr(time, "time", lambda: later / 1e9)
    monkeypatch.setattr(time, "time_ns", lambda: later)
    repository_of(erased).expire(time.time())
    assert (load(erased, row), erased.totals()) == ([ERASED], (2, 0, 5))


def test_what_is_kept_names_neither_the_person_nor_the_item(erased):
    kept = b"".join(
        name.encode() + record.profile for name, record in all_users(erased, True).items() if name.startswith("e:")
    )
    assert kept and b"ann" not in kept and item_key("a").to_bytes(8, "little") not in kept


def test_a_user_deleted_before_their_first_import_stays_out(store):
    repository_of(store).delete_user("u:bob")
    assert load(store, DAY_1[2:5]) == [ERASED, ERASED, STORED]


def test_a_refund_outlasts_an_older_export_and_spares_other_orders(store):
    orders = [("u:bob", item, "purchase", EARLIER, order) for item, order in (("a", 1), ("b", 1), ("a", 2), ("b", 2))]
    load(store, orders)
    refunds = np.concatenate([event(0, "purchase", event_id=1), event("b", "purchase", event_id=2)])
    assert repository_of(store).retract(["u:bob"], np.array([2]), refunds) == 3
    heads = store.heads()
    assert repository_of(store).retract(["u:bob"], np.array([2]), refunds) == 0
    assert load(store, orders) == [ERASED, ERASED, DUPLICATE, ERASED]
    assert store.heads() == heads


def test_a_full_redis_still_deletes(tmp_path):
    with RedisServer(tmp_path) as server, closing(open_store(server.url)) as store:
        load(store, DAY_1)
        repository = repository_of(store)
        repository.merge("s:guest", "u:cy")
        server.client.config_set("maxmemory", 1)
        assert repository.delete_events("u:bob", [item_key("a")]) == 2
        assert repository.delete_user("u:cy") and repository.delete_user("u:ann@example.com")
        assert store.totals() == (1, 0, 0)
