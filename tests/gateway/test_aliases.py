"""A merged session goes on as an alias of its user."""

import time

import pytest

from recascade.contracts.ids import item_key
from recascade.interactions.repository import UserRepository
from recascade.store.transactions import emptied, update_records
from tests.gateway.write_support import PAGE, Routes
from tests.store.support import all_users

SESSION, AS_SESSION = f"s:{PAGE}", {"user_id": "", "session_id": PAGE}


@pytest.fixture
async def routes(store):
    """The user `u` has an order, and has logged in from a session that viewed `a` and bought `b`."""
    routes = Routes(store)
    await routes.write({"item_id": "order", "action": "purchase"})
    await routes.write(
        {**AS_SESSION, "recommendation_id": "list"}, {**AS_SESSION, "item_id": "b", "action": "purchase"}
    )
    assert await routes("merge_users", from_session_id=PAGE, to_user_id="u") == {"moved": 2}
    return routes


def own_items(routes):
    return routes.profile(SESSION).interactions["key"].tolist()


async def test_its_events_reach_the_user_and_it_keeps_only_its_own_browsing(routes):
    assert await routes.from_page({"item_id": "b", "event_id": "1"}, {"item_id": "order", "action": "impression"})
    assert (await routes.from_page({"item_id": "b", "event_id": "1"}))["duplicates"] == 1
    await routes.write({**AS_SESSION, "item_id": "c", "action": "purchase"})
    assert [item for item, _ in await routes.history()] == ["order", "a", "b", "b", "c"]
    assert (routes.profile(SESSION).alias, own_items(routes)) == ("u:u", [item_key("a"), item_key("b")])
    assert routes.profile().impressions["key"].tolist() == [item_key("order")]
    assert (routes.profile().tracking, routes.profile(SESSION).tracking) == (b"list", b"")
    assert routes.store.totals().events == 5


async def test_merging_it_again_or_deleting_it_leaves_the_user_alone(routes):
    before = await routes.history()
    assert await routes("merge_users", from_session_id=PAGE, to_user_id="u") == {"moved": 0}
    assert own_items(routes) == [item_key("a")]
    assert await routes("merge_users", from_session_id=PAGE, to_user_id="v") == {"moved": 0}
    assert (routes.profile(SESSION).alias, own_items(routes)) == ("u:v", [])
    await routes.from_page({"item_id": "b"})
    await routes("delete_session", session_id=PAGE)
    assert (await routes.history(), await routes.history("v")) == (before, [("b", "view")])
    assert PAGE.encode() not in all_users(routes.store)["u:v"].profile


async def test_it_follows_its_user_through_a_merge_and_dies_with_them(routes):
    await routes("merge_users", from_user_id="u", to_user_id="v")
    assert routes.profile(SESSION).alias == "u:v"
    await routes("delete_user", user_id="v")
    assert all_users(routes.store) == {}
    assert routes.store.totals() == (0, 0, 0)


async def test_it_never_brings_back_a_user_who_has_gone(routes):
    update_records(routes.store, ["u:u"], emptied)
    assert (await routes.write({**AS_SESSION, "item_id": "c", "action": "purchase"}))["accepted"] == 1
    assert list(all_users(routes.store)) == [SESSION]
    assert (routes.profile(SESSION).alias, own_items(routes)) == ("", [item_key("c")])


async def test_a_deletion_by_either_name_removes_the_event_from_both(routes):
    assert await routes("delete_events", session_id=PAGE, item_id="a") == {"deleted": 1}
    assert (own_items(routes), [item for item, _ in await routes.history()]) == ([], ["order", "b"])
    assert routes.tracker.counted[-1] == "removed"


async def test_it_expires_whether_or_not_upkeep_has_run(routes, monkeypatch):
    later = time.time() + 31 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    assert routes.profile(SESSION).alias == ""
    await routes.write({**AS_SESSION, "item_id": "c"})
    assert (own_items(routes), len(await routes.history())) == ([item_key("c")], 3)
    await routes("merge_users", from_session_id="other", to_user_id="u")
    assert UserRepository(routes.store, routes.catalogue, routes.writer.rules).expire(later + 31 * 86_400) == 2
    assert list(all_users(routes.store)) == ["u:u"]


async def test_a_user_has_a_bounded_number_of_aliases(routes):
    for number in range(25):
        await routes("merge_users", from_session_id=str(number), to_user_id="u")
    assert all_users(routes.store).keys() == {"u:u", *(f"s:{number}" for number in range(5, 25))}
