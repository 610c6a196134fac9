"""New items get their first impressions."""

from collections import Counter

import pytest

from tests.harness import ids, in_process
from tests.lists.support import events, moment, numbered

RING = [event for n in range(30) for event in events(f"u{n}", [f"i{n}", f"i{(n + 1) % 30}"])]


def explored(response):
    return [item["item_id"] for item in response["items"] if "exploration" in item["explanation"]["sources"]]


@pytest.fixture
async def api(tmp_path):
    async with in_process(tmp_path, lists={"exploration_impressions": 3}) as opened:
        await opened.put_items(items=numbered(30, brand=lambda n: "acme" if n else "rare"))
        await opened.write_events(events=RING)
        yield opened


async def test_an_item_that_is_added_with_no_time_is_explored_for_a_while(api, tmp_path):
    assert explored(await api.trending(explain=True)) == []
    await api.put_items(items=[{"item_id": "new"}, *numbered(30)])
    assert ["publish_time" in await api.get_item(item_id=name) for name in ("new", "i0")] == [True, False]
    assert "new" not in ids(await api.trending(exclude_item_ids=["new"]))
    assert ["new" in ids(await api.trending()) for _ in range(5)] == [True] * 3 + [False] * 2
    async with in_process(tmp_path, lists={"exploration": 0}) as without:
        assert "new" not in ids(await without.trending())


async def test_a_catalogue_that_is_sent_after_its_events_is_not_new(tmp_path):
    async with in_process(tmp_path) as api:
        await api.write_events(events=RING)
        await api.put_items(items=numbered(40))
        assert not any("publish_time" in item for item in (await api.list_items())["items"])


async def test_a_showing_that_a_cap_removed_does_not_count(api):
    await api.put_items(items=[{"item_id": "new", "attributes": {"brand": "acme"}}])
    for _ in range(5):
        assert "new" not in ids(await api.trending(max_per=[{"attribute": "brand", "count": 1}]))
    assert ["new" in ids(await api.trending()) for _ in range(4)] == [True] * 3 + [False]


async def test_places_go_to_the_items_that_lack_readers(api):
    stories = [f"s{n}" for n in range(20)]
    await api.put_items(items=[{"item_id": name, "publish_time": moment(hours=-1)} for name in stories])
    await api.write_events(events=[e for n in range(6) for e in events(f"reader{n}", stories[2:])])
    shown = Counter([name for _ in range(10) for name in explored(await api.trending(explain=True))])
    assert shown == {"s0": 3, "s1": 3}


async def test_the_newest_is_shown_at_once_while_the_catalogue_turns(tmp_path):
    def article(n, **age):
        return {"item_id": f"a{n}", "title": f"Story {n}", "publish_time": moment(**age)}

    async with in_process(tmp_path, catalogue={"default_lifetime_days": 2}) as api:
        await api.put_items(items=[article(n, hours=-47 + n / 10) for n in range(400)])
        await api.write_events(
            events=[e for n in range(50) for e in events(f"u{n}", [f"a{100 + (n + k) % 30}" for k in range(8)])]
        )
        for n in range(400, 420):
            await api.put_items(items=[article(n, seconds=-1), article(n - 400, days=-3)])
            found = await (api.recommend() if n % 2 else api.trending(user_id=f"u{n % 50}"))
            assert f"a{n}" in ids(found) and len(ids(found)) == 10


async def test_each_visitor_explores_what_suits_them(tmp_path):
    topics = {"cook": "pasta sauce recipe kitchen", "fan": "football league goal match"}
    old = [{"item_id": f"{who}{n}", "title": f"{words} {n}"} for who, words in topics.items() for n in range(30)]
    async with in_process(tmp_path) as api:
        await api.put_items(items=old)
        for who in topics:
            read = [f"{who}{n}" for n in range(30)]
            await api.write_events(events=[e for n in range(4) for e in events(f"{who} {n}", read)])
            await api.write_events(events=events(who, read[:3]))
        await api.put_items(items=[item | {"item_id": f"new {item['item_id']}"} for item in old[25:35]])
        for who in [*topics] * 3:
            (name,) = explored(await api.recommend(user_id=who, explain=True))
            assert name.startswith(f"new {who}")
