"""A page's lists in one call, the visitor's history, and experiments' arms."""

import random
import re

import pytest

from recascade.contracts.errors import InvalidArgument
from recascade.serving import caller
from recascade.store.sqlite_store import SqliteStore
from recascade_candidates.service import CandidateReplica
from tests.harness import ids, in_process
from tests.lists.support import WIRINGS, apart, events, moment, numbered, pins, where

NAMES = [f"i{n}" for n in range(60)]


async def stock(api):
    rng = random.Random(3)
    await api.put_items(items=numbered(60, brand=lambda n: n % 4))
    await api.write_events(events=[e for n in range(30) for e in events(f"u{n}", rng.sample(NAMES[:40], 6))])


@pytest.mark.parametrize("wiring", [*WIRINGS.values(), apart])
async def test_each_list_is_as_full_as_the_earlier_ones_allow(folder, wiring):
    rng = random.Random(4)
    async with wiring(folder, retrieval={"candidates": 10}) as api:
        await stock(api)
        for _ in range(25):
            queries = []
            for route in rng.choices(("recommend", "trending", "similar", "rank"), k=rng.randint(1, 6)):
                query = {"limit": rng.choice((1, 5, 20, 250)), "filters": [where("brand", max=rng.randrange(4))]}
                queries.append(
                    {route: query | {"similar": {"item_ids": ["x"]}, "rank": {"item_ids": NAMES}}.get(route, {})}
                )
            left = set(NAMES)
            for query, found in zip(queries, (await api.lists(session_id="s", lists=queries))["lists"], strict=True):
                (query,) = query.values()
                eligible = {name for name in left if int(name[1:]) % 4 <= query["filters"][0]["max"]}
                assert len(set(ids(found))) == len(ids(found)) == min(query["limit"], len(eligible))
                assert set(ids(found)) <= eligible and found["recommendation_id"]
                left -= set(ids(found))


async def test_a_page_reads_the_profile_once_and_its_first_list_is_the_routes_own(api, monkeypatch):
    await stock(api)
    who, reads, read = {"user_id": "u1", "recent_item_ids": ["i50"]}, [], SqliteStore.read_profiles
    monkeypatch.setattr(SqliteStore, "read_profiles", lambda store, names: reads.append(names) or read(store, names))
    queries = [{"recommend": {}}, {"similar": {"item_ids": ["i3"]}}, {"trending": {}}, {"history": {"limit": 2}}]
    first, *_, history = (await api.lists(**who, lists=queries))["lists"]
    assert reads == [["u:u1"]]
    assert ids(first) == ids(await api.recommend(**who)) and first["stage"] == "SPARSE" and len(ids(history)) == 2


async def test_across_services_a_page_makes_one_call_for_its_candidates(folder, monkeypatch):
    batches, retrieve = [], CandidateReplica.retrieve_many
    monkeypatch.setattr(
        CandidateReplica, "retrieve_many", lambda own, many: batches.append(len(many)) or retrieve(own, many)
    )
    async with apart(folder) as api:
        await stock(api)
        await api.lists(lists=[{"recommend": {}}, {"similar": {"item_ids": ["i3"]}}, {"trending": {}}])
    assert batches == [3]


async def test_past_its_deadline_a_page_asks_the_services_for_no_more(api):
    await stock(api)
    caller.deadline.set(0)
    found = (await api.lists(lists=[{"rank": {"item_ids": NAMES[50:]}}, {"recommend": {}}, {"trending": {}}]))["lists"]
    assert all(each["degraded"] for each in found) and len({name for each in found for name in ids(each)}) == 30


async def test_an_item_pinned_in_a_later_list_is_kept_for_it(api):
    await stock(api)
    best = ids(await api.trending())[0]
    first, second = (await api.lists(lists=[{"trending": {}}, {"recommend": {"pins": pins(**{best: 2})}}]))["lists"]
    assert best not in ids(first) and ids(second)[1] == best and len(ids(first)) == 10


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ([], "lists has 0 entries"),
        ([{"trending": {}}] * 21, "lists has 21 entries"),
        ([{}], "lists[0] needs exactly one"),
        ([{"trending": {}, "history": {}}], "lists[0] needs exactly one"),
        ([{"trending": {}}, {"similar": {}}], "lists[1].similar: item_ids is empty"),
        ([{"recommend": {"user_id": "other"}}], "lists[0].recommend: a page has one visitor"),
    ],
)
async def test_a_bad_page_is_refused_by_name(api, lists, message):
    with pytest.raises(InvalidArgument, match=re.escape(message)):
        await api.lists(user_id="me", lists=lists)


async def test_history_is_the_visitors_own_items_latest_first(folder, wiring):
    steps = [("i1", "purchase"), ("i2", "view"), ("red", "cart"), ("i4", "view"), ("i1", "view"), ("i5", "dislike")]
    steps += [("i6", "impression"), ("i7", "view")]
    async with wiring(folder) as api:
        await api.put_items(items=[*numbered(9, odd=lambda n: n % 2), {"item_id": "red", "parent_id": "i3"}])
        await api.patch_items(items=[{"item_id": "i7", "hidden": True}])
        timed = [
            events("me", [name], action=action, timestamp=moment(hours=n - 9)) for n, (name, action) in enumerate(steps)
        ]
        await api.write_events(events=[e for (e,) in timed] + [{"session_id": "s", "item_id": "i8"}])
        for options, expected in [
            ({}, "1432"),
            ({"session_id": "s", "recent_item_ids": ["i2"]}, "28143"),
            ({"actions": ["purchase", "cart"]}, "31"),
            ({"filters": [where("odd", min=1)], "exclude_item_ids": ["i1"]}, "3"),
            ({"max_per": [{"attribute": "odd", "count": 1}]}, "14"),
            ({"pins": pins(i2=1)}, "2143"),
        ]:
            found = await api.history(user_id="me", **options)
            assert ids(found) == [f"i{n}" for n in expected] and not found["degraded"], options
        first = await api.history(user_id="me", limit=2)
        rest = await api.history(user_id="me", limit=2, page_token=first["next_page_token"])
        assert ids(rest) == ["i3", "i2"] and not rest["next_page_token"]
        assert ids(await api.history()) == []


async def test_answers_name_their_arm_and_an_external_arm_gets_no_items(folder):
    arms = [{"name": "ours", "scenario": "short"}, {"name": "theirs", "external": True}]
    sections = {
        "scenarios": {"home": {}, "short": {"limit": 3}},
        "experiments": {"test": {"scenario": "home", "arms": arms}},
    }
    async with in_process(folder, **sections) as api:
        await stock(api)
        lengths = set()
        for user in map(str, range(20)):
            queries = [
                {"trending": {"scenario": "home"}},
                {"rank": {"scenario": "home", "item_ids": NAMES}},
                {"trending": {}},
            ]
            *tested, outside = (await api.lists(user_id=user, lists=queries))["lists"]
            tested.append(await api.recommend(user_id=user, scenario="home"))
            (seen,) = {(found["experiment"], found["arm"], len(found["items"])) for found in tested}
            lengths.add(seen)
            assert (outside["experiment"], outside["arm"], len(outside["items"])) == ("", "", 10)
        assert lengths == {("test", "ours", 3), ("test", "theirs", 0)}
        assert (await api.recommend(scenario="home"))["arm"] == ""


async def test_a_pin_moves_an_item_of_the_history_and_adds_none(folder, wiring):
    async with wiring(folder, scenarios={"home": {"pins": pins(i0=1, i1=1, i8=50)}}) as api:
        await api.put_items(items=numbered(9))
        await api.write_events(
            events=[e for n in (1, 2, 3) for e in events("me", [f"i{n}"], timestamp=moment(hours=n))]
        )
        assert ids(await api.history(user_id="me", scenario="home")) == ["i1", "i3", "i2"]
        assert ids(await api.history(user_id="me", scenario="home", actions=["purchase"])) == []
        queries = [{"history": {"scenario": "home"}}, {"trending": {}}]
        _, others = (await api.lists(user_id="me", lists=queries))["lists"]
        assert sorted(ids(others)) == ["i0", "i4", "i5", "i6", "i7", "i8"]


@pytest.mark.parametrize("wiring", [*WIRINGS.values(), apart])
async def test_pins_hold_in_a_list_that_earlier_ones_leave_short(folder, wiring):
    async with wiring(folder) as api:
        await api.put_items(items=numbered(8))
        first = {"trending": {"filters": [where("item_id", any_of=NAMES[:4])], "pins": pins(i0=1)}}
        second = {"recommend": {"pins": pins(i0=1, i7=1, i5=90, i6=9)}}
        _, short = (await api.lists(lists=[first, second]))["lists"]
        assert ids(short) == ["i7", "i4", "i6", "i5"] and not short["next_page_token"]


async def test_an_id_pinned_in_a_later_rank_is_kept_for_it(folder, wiring):
    async with wiring(folder) as api:
        await api.put_items(items=numbered(4))
        rank = {"item_ids": ["i0", "i1", "i2"], "limit": 2, "pins": pins(i1=2, i2=3, i3=1)}
        first, second = (await api.lists(lists=[{"trending": {}}, {"rank": rank}]))["lists"]
        assert (sorted(ids(first)), ids(second)) == (["i0", "i2", "i3"], ["i1"])
