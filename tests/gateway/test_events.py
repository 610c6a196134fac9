import time
from datetime import UTC, datetime, timedelta

import pytest

from recascade.catalogue.edits import Editor
from recascade.contracts import limits
from recascade.contracts.errors import InvalidArgument
from recascade.contracts.ids import item_key
from recascade.interactions.actions import EventsConfig
from recascade.interactions.groups import GroupsConfig, groups_of
from recascade.v1 import recommender_pb2 as pb
from tests.catalogue.support import ODD_IDS
from tests.gateway.write_support import Routes

BAD_EVENTS = [
    ({"item_id": ""}, "item_id is empty"),
    ({"user_id": ""}, "user_id is empty; give a user_id or a session_id"),
    ({"user_id": "🛒" * 129}, "user_id is longer than 512 bytes"),
    ({"session_id": "s" * 513}, "session_id is longer than 512 bytes"),
    ({"event_id": "e" * 513}, "event_id is longer than 512 bytes"),
    ({"action": "ponder"}, "action 'ponder' is not a known action"),
    ({"action": "rating"}, "rating is missing"),
    ({"rating": "NaN"}, "rating is not a finite number"),
    ({"rating": 1e300}, "rating 1e+300 is outside -1000 to 1000"),
    ({"timestamp": (datetime.now(UTC) + timedelta(days=2)).isoformat()}, "timestamp is more than a day ahead"),
    ({"action": "impression", "rating": 3}, "rating does not go with an impression"),
    ({"value": -1}, "value -1 is not a number from 0"),
    ({"value": "Infinity"}, "value inf is not a number from 0"),
    ({"progress": 50}, "progress 50 is not a number from 0 to 1"),
    ({"progress": "NaN"}, "progress nan is not"),
    ({"context": {"place": {"city": "Oslo"}}}, "context.place must be text"),
]


async def test_one_bad_event_refuses_the_batch(store):
    routes = Routes(store)
    for bad, message in BAD_EVENTS:
        with pytest.raises(InvalidArgument) as refusal:
            await routes.write({}, bad, {"item_id": ""})
        assert str(refusal.value).startswith(f"events[1].{message}")
    with pytest.raises(InvalidArgument, match="send at most 10000"):
        await routes.events.write_events(pb.WriteEventsRequest(events=[{}] * (limits.BATCH_LENGTH + 1)))
    with pytest.raises(InvalidArgument, match=r"events\[0\].timestamp is not a time"):
        event = pb.Event(user_id="u", item_id="a", timestamp={"seconds": -(2**62)})
        await routes.events.write_events(pb.WriteEventsRequest(events=[event]))
    assert (store.totals().events, store.read_items(0, 10)) == (0, [])


async def test_skip_invalid_stores_the_rest(store):
    routes = Routes(store)
    answer = await routes.write({"item_id": "x"}, *(bad for bad, _ in BAD_EVENTS), {"item_id": "y"}, skip_invalid=True)
    assert (answer["accepted"], answer["duplicates"]) == (2, 0)
    for place, (rejection, (_, message)) in enumerate(zip(answer["rejected"], BAD_EVENTS, strict=True), 1):
        assert rejection["index"] == place
        assert rejection["message"].startswith(f"events[{place}].{message}")
    assert await routes.history() == [("x", "view"), ("y", "view")]
    assert routes.listed() == {"x", "y"}
    assert (await routes.write({"item_id": ""}, skip_invalid=True))["accepted"] == 0
    assert await routes.write() == {"accepted": 0, "duplicates": 0, "rejected": []}


async def test_actions_ratings_times_and_contexts(store):
    routes, context = Routes(store, events=EventsConfig(actions={"WishList": 2})), {"country": "NO", "age": 34}
    old = {"action": "Purchase", "timestamp": "2011-01-02T03:04:05.678Z", "context": context}
    await routes.write({}, {"action": "WISHLIST"}, {"rating": 0}, {"action": "like", "rating": 4.2}, old)
    events = (await routes("get_user", user_id="u"))["events"][::-1]
    assert [(event["action"], event.get("rating")) for event in events] == [
        ("purchase", None),
        ("view", None),
        ("wishlist", None),
        ("", 0),
        ("like", 4.2),
    ]
    assert events[0]["timestamp"] == datetime(2011, 1, 2, 3, 4, 5, 678_000, UTC)
    assert abs(events[1]["timestamp"].timestamp() - time.time()) < 600
    assert routes.log()["context"][:2].tolist() == [[*groups_of(context, GroupsConfig()), 0], [0, 0, 0]]


async def test_money_progress_and_other_spellings(store):
    routes = Routes(store)
    actions = ["Add to cart", "view_item", "Order Completed", "watched", "read"]
    await routes.write(*({"action": action} for action in actions))
    assert [action for _, action in await routes.history()] == ["cart", "view", "purchase", "watch", "read"]
    await routes.write({"item_id": "b", "action": "watch", "value": 19.99, "progress": 0})
    latest, before = (await routes("get_user", user_id="u", limit=2))["events"]
    assert (latest["value"], latest["progress"], before.keys() & {"value", "progress"}) == (19.99, 0, set())


async def test_impressions_are_counted_by_visit_bounded_and_no_events(store):
    routes = Routes(store)

    def shown(item_id, time):
        return {"item_id": item_id, "action": "impression", "timestamp": f"2020-01-01T{time}:00Z"}

    def counts():
        return {key: count for key, _, count in routes.profile().impressions.tolist()}

    await routes.write(shown("a", "10:00"), shown("b", "10:00"), shown("a", "10:05"))
    await routes.write(shown("a", "10:05"), shown("a", "11:00"))
    assert counts() == {item_key("a"): 2, item_key("b"): 1}
    assert (len(routes.profile().interactions), await routes.history(), store.totals().events) == (0, [], 0)
    assert not any(entry.change for entry in store.read_feed([0] * store.partitions, 10))
    await routes.write(shown("a", "11:00") | {"timestamp": "2020-01-16T00:00:00Z"})
    assert counts()[item_key("a")] == 2 // 2 + 1
    await routes.write({"item_id": "a", "action": "click"})
    assert counts() == {item_key("b"): 1}
    await routes("delete_events", user_id="u", item_id="b")
    assert counts() == {}
    await routes.write(*(shown(str(n), "12:00") for n in range(300)))
    assert list(counts()) == [item_key(str(n)) for n in range(44, 300)]


async def test_the_rating_scale_is_the_configs_or_else_the_stores(store):
    routes = Routes(store)
    await routes.write({"rating": 9})
    Editor(store).update_facts(rating_scale=(1.0, 5.0))
    with pytest.raises(InvalidArgument, match=r"rating 9 is outside 0 to 5; .*events.rating_scale"):
        await routes.write({"rating": 9})
    assert (await Routes(store, events=EventsConfig(rating_scale=(1, 10))).write({"rating": 9}))["accepted"] == 1


async def test_a_resent_event_is_neither_stored_nor_credited_again(store):
    routes = Routes(store)
    order = {"event_id": "order 1", "action": "purchase"}
    events = [
        {**order, "user_id": "v"},
        {**order, "recommendation_id": "list"},
        {**order, "user_id": "v", "recommendation_id": "a duplicate"},
        {**order, "item_id": "b"},
    ]
    assert await routes.write(*events) == {"accepted": 3, "duplicates": 1, "rejected": []}
    assert await routes.write(*events) == {"accepted": 0, "duplicates": 4, "rejected": []}
    assert (routes.tracker.counted, routes.profile().tracking) == (["list"], b"list")


async def test_odd_ids_stay_apart(store):
    routes = Routes(store)
    await routes.write(*({"user_id": name, "item_id": name, "session_id": "unused"} for name in ODD_IDS))
    await routes.write({"user_id": "", "session_id": "7"})
    for name in ODD_IDS:
        assert await routes.history(name) == [(name, "view")]
    assert store.totals() == (len(ODD_IDS), 1, len(ODD_IDS) + 1)


async def test_deleting_a_parents_events_covers_its_variants(store):
    routes = Routes(store)
    await Routes(store)("put_items", items=[{"item_id": name, "parent_id": "hoodie"} for name in ("red", "blue")])
    await routes.write(
        {"item_id": "red", "action": "purchase"}, *({"item_id": x} for x in ("red", "blue", "hoodie", "a"))
    )
    for item_id, action, deleted in [("hoodie", "PURCHASE", 1), ("blue", "", 1), ("hoodie", "", 2), ("other", "", 0)]:
        assert await routes("delete_events", user_id="u", item_id=item_id, action=action) == {"deleted": deleted}
    assert await routes.history() == [("a", "view")]
    assert await routes("delete_events", session_id="nobody", item_id="a") == {"deleted": 0}
    for fields, message in [({"item_id": "a"}, "user_id is empty"), ({"user_id": "u"}, "item_id is empty")]:
        with pytest.raises(InvalidArgument, match=message):
            await routes("delete_events", **fields)
