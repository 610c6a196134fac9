"""What a page key may write, and how little a script that invents sessions can do with it."""

import time
import uuid
from collections import Counter
from contextlib import closing

import pytest

from recascade.contracts.errors import InvalidArgument, PermissionDenied
from recascade.contracts.ids import item_key
from recascade.interactions.groups import GroupsConfig
from recascade.interactions.reading import read_logs
from recascade.interactions.repository import UserRepository
from recascade.interactions.visit_limiter import ADDRESS_KEY
from recascade.serving import caller
from recascade.store import open_store
from recascade_app.maintenance.backup import backup, restore
from tests.gateway.write_support import PAGE, Routes
from tests.harness import ids, in_process
from tests.store.support import all_users


@pytest.fixture
async def routes(store):
    routes = Routes(store)
    await Routes(store)("put_items", items=[{"item_id": name} for name in ("a", "b", "gone")])
    await routes("delete_item", item_id="gone")
    return routes


def counted(store):
    """The sessions that the counts and the models know."""
    return {name.removeprefix("s:") for name, record in all_users(store).items() if record.log}


async def test_a_page_writes_only_browsing_for_a_random_session_on_known_items(routes):
    forbidden = [
        {"user_id": "ann"},
        {"session_id": "order:1001"},
        {"action": "purchase"},
        {"action": "Order Completed"},
        {"action": "like"},
        {"action": "dislike"},
        {"rating": 5},
        {"timestamp": "2020-01-01T00:00:00Z"},
    ]
    for event in forbidden:
        with pytest.raises(PermissionDenied):
            await routes.from_page({}, event, skip_invalid=True)
    for item_id in ("unknown", "gone"):
        with pytest.raises(InvalidArgument, match="not in the catalogue"):
            await routes.from_page({}, {"item_id": item_id})
    assert (routes.store.totals(), routes.listed()) == ((0, 0, 0), {"a", "b"})
    allowed = [{"action": action} for action in ("", "click", "impression", "add_to_cart", "read")]
    answer = await routes.from_page(*allowed, {"item_id": "unknown"}, skip_invalid=True)
    assert (answer["accepted"], len(answer["rejected"])) == (5, 1)


async def test_an_address_adds_a_few_sessions_to_an_item_and_its_variants_in_a_day_at_any_gateway(routes, monkeypatch):
    sessions, other = [uuid.uuid4().hex for _ in range(7)], Routes(routes.store)
    await routes("put_items", items=[{"item_id": "small", "parent_id": "a"}])
    await routes.from_page({"session_id": sessions[6], "action": "impression"}, address="2001:db8:1:7::/64")
    for number, session in enumerate(sessions[:5]):
        event = {"session_id": session, "item_id": ("a", "small")[number % 2]}
        await (routes, other)[number % 2].from_page(event, address=f"2001:db8:1:{number}::/64")
    await routes.from_page({"session_id": sessions[5]}, address="2001:db8:2::/64")
    assert counted(routes.store) == {*sessions[:3], sessions[5]}
    assert routes.store.totals().events == 6
    await routes.from_page({"session_id": sessions[0], "action": "cart"}, address="2001:db8:1::/64")
    assert len(routes.log(f"s:{sessions[0]}")) == 2
    later = time.time() + 86_401
    monkeypatch.setattr(time, "time", lambda: later)
    for session in sessions[3::-1]:
        await routes.from_page({"session_id": session}, address="2001:db8:1::/64")
    # Yesterday's place is not kept, or a script would gain more of them every day.
    assert [len(routes.log(f"s:{session}")) for session in sessions[:4]] == [2, 2, 2, 1]


async def test_visitors_who_share_an_address_are_learned_from_and_busy_items_keep_their_order(routes, caplog):
    visits = {"a": 100, "b": 20} | dict.fromkeys(map(str, range(60)), 2)
    await routes("put_items", items=[{"item_id": name} for name in visits])
    await routes.from_page(*({"session_id": uuid.uuid4().hex, "item_id": name} for name in Counter(visits).elements()))
    learned = Counter(read_logs(routes.store, GroupsConfig())[0].events["key"].tolist())
    assert {name: learned[item_key(name)] for name in visits} == visits | {"a": 5, "b": 4}
    assert caplog.text.count("security.trusted_proxies") == 1


async def test_a_session_that_counts_on_one_item_and_not_another_can_be_edited_and_expires(routes):
    await routes.from_page(*({"session_id": uuid.uuid4().hex} for _ in range(3)))
    for item_id in "aba":
        await routes.from_page({"item_id": item_id})
    assert routes.log(f"s:{PAGE}")["key"].tolist() == [item_key("b")]
    assert await routes("delete_events", session_id=PAGE, item_id="a") == {"deleted": 2}
    await routes.from_page({})
    assert (len(routes.log(f"s:{PAGE}")), routes.store.totals().events) == (1, 5)
    assert UserRepository(routes.store, routes.catalogue, routes.writer.rules).expire(time.time() + 31 * 86_400) == 4
    assert (routes.store.totals(), routes.store.expired_users(2**40, 1)) == ((0, 0, 0), [])


async def test_a_session_past_the_bound_is_served_and_counts_once_the_back_end_knows_it(routes):
    sessions = [uuid.uuid4().hex for _ in range(5)]
    await routes.from_page(*({"session_id": session} for session in sessions))
    first, second = set(sessions) - counted(routes.store)
    assert routes.profile(f"s:{first}").interactions["key"].tolist() == [item_key("a")]
    assert len((await routes("get_session", session_id=first))["events"]) == 1
    assert len(read_logs(routes.store, GroupsConfig())[0].events) == 3
    await routes.write({"user_id": "", "session_id": first, "item_id": "b", "action": "purchase"})
    assert await routes("merge_users", from_session_id=second, to_user_id="u") == {"moved": 1}
    assert len(read_logs(routes.store, GroupsConfig())[0].events) == routes.store.totals().events == 6


async def test_a_backup_keeps_refused_events_refused_and_lacks_the_key_to_addresses(routes, tmp_path):
    await routes.from_page(*({"session_id": uuid.uuid4().hex} for _ in range(5)))
    backup(routes.store, tmp_path / "saved")
    with closing(open_store(str(tmp_path / "restored"))) as restored:
        restore(restored, tmp_path / "saved")
        assert (counted(restored), restored.totals()) == (counted(routes.store), (0, 5, 5))
        assert [bool(store.read_document(ADDRESS_KEY)) for store in (routes.store, restored)] == [True, False]


async def test_a_page_cannot_grow_its_session_without_end(routes):
    await routes.write({"user_id": "", "session_id": PAGE, "action": "purchase"})
    for _ in range(3):
        await routes.from_page(*[{"item_id": "b"}] * 500)
    assert (len(routes.log(f"s:{PAGE}")), routes.log(f"s:{PAGE}")["key"][0]) == (1001, item_key("a"))


async def test_a_thousand_invented_sessions_take_over_neither_trending_nor_neighbours(tmp_path):
    async def browse(address, *visits):
        caller.from_page.set(True)
        caller.address.set(address)
        events = [
            {"session_id": session, "item_id": item, "action": action}
            for session, visit in ((uuid.uuid4().hex, visit) for visit in visits)
            for item, action in visit
        ]
        assert (await api.write_events(events=events))["accepted"] == len(events)
        caller.from_page.set(False)

    async def leaders():
        return ids(await api.trending(limit=3)) + ids(await api.similar(item_ids=["0"], limit=2))

    attack = [("0", "cart"), ("spam", "cart")]
    async with in_process(tmp_path / "store") as api:
        await api.put_items(items=[{"item_id": name} for name in ("spam", *map(str, range(10)))])
        for visitor in range(30):
            await browse(f"198.51.100.{visitor}", [(str(item), "view") for item in (0, 1, 2, 3 + visitor % 7)])
        for _ in range(20):
            await browse("203.0.113.9", *[attack] * 50)
        assert set(await leaders()) == {"0", "1", "2"}
    async with in_process(tmp_path / "store") as api:
        assert set(await leaders()) == {"0", "1", "2"}
        # The same from as many addresses is a real trend.
        for visitor in range(100):
            await browse(f"192.0.2.{visitor}", attack)
        assert (await leaders()).count("spam") == 2
