"""What must not be shown is shown nowhere."""

import asyncio

import pytest

from recascade.contracts.errors import Unavailable
from tests.harness import ids, in_process
from tests.lists.support import ROUTES, all_pages, apart, ask, events, moment, numbered

NAMES = [f"i{n}" for n in range(12)]
WANTED = [
    {"attribute": "stock", "min": 1},
    {"attribute": "price", "max": 20},
    {"attribute": "categories", "none_of": ["Adult"]},
]


async def test_an_edit_holds_on_every_route_and_page_and_node_and_after_a_restart(folder, wiring):
    async def check(api, tokens):
        for route in ROUTES:
            assert set(ids(await ask(api, route, NAMES, filters=WANTED))) == set(NAMES[7:]), route
            first, token = tokens[route]
            later = await ask(api, route, NAMES, filters=WANTED, page_token=token)
            assert set(ids(later)) == set(NAMES[7:]) - first, route

    async with in_process(folder) as writer:
        await writer.put_items(
            items=[item | {"categories": ["Toys"]} for item in numbered(12, stock=lambda n: 3, price=lambda n: 9)]
        )
        await writer.write_events(events=[e for n in range(5) for e in events(f"u{n}", NAMES[:8])])
        async with wiring(folder) as api:
            pages = {route: await ask(api, route, NAMES, filters=WANTED, limit=2) for route in ROUTES}
            tokens = {route: (set(ids(page)), page["next_page_token"]) for route, page in pages.items()}
            await writer.delete_item(item_id="i0")
            changes = [
                {"hidden": True},
                {"expire_time": moment(seconds=-1)},
                {"publish_time": moment(days=1)},
                {"attributes": {"stock": 0}},
                {"attributes": {"price": 20.01}},
                {"categories": ["Toys", "Adult"]},
            ]
            await writer.patch_items(items=[{"item_id": f"i{n}"} | change for n, change in enumerate(changes, 1)])
            await writer.write_events(events=events("late", ["i0", "i1"], action="purchase"))
            await check(api, tokens)
        near = await writer.neighbours(item_id="i0")
        assert {each["item_id"] for each in near["neighbours"]} == set(NAMES[4:8])
    async with wiring(folder) as api:
        await check(api, tokens)


async def test_publishing_and_expiry_follow_the_wall_clock(api):
    await api.put_items(items=[{"item_id": "old"}, {"item_id": "new"}])
    soon = moment(seconds=0.3)
    await api.patch_items(items=[{"item_id": "old", "expire_time": soon}, {"item_id": "new", "publish_time": soon}])
    before = ids(await api.recommend())
    assert before == ["old"] or moment() >= soon
    await asyncio.sleep(0.32)
    assert ids(await api.recommend()) == ["new"]


async def test_an_unavailable_item_still_works_as_history_and_seed(api):
    await api.put_items(items=numbered(40))
    await api.write_events(events=[e for n in range(4) for e in events(f"u{n}", ["i30", "i31"])])
    await api.write_events(events=[e for n in range(9) for e in events(f"w{n}", ["i1"])] + events("me", ["i30"]))
    await api.patch_items(items=[{"item_id": "i30", "hidden": True}])
    assert ids(await api.recommend(user_id="me"))[0] == ids(await api.similar(item_ids=["i30"]))[0] == "i31"


@pytest.mark.parametrize(("up", "away"), [(("ranking",), "candidate"), (("candidates",), "ranking")])
async def test_lists_say_that_they_are_degraded_and_a_prediction_is_not_made_up(folder, up, away):
    async with apart(folder, up) as api:
        await api.put_items(items=numbered(12))
        for route in ROUTES:
            found = await ask(api, route, NAMES, explain=True, include_items=True)
            assert found["degraded"] and len(found["items"]) == 10
        assert sum(map(len, await all_pages(api.recommend, limit=5))) == 12
        assert (await api.stats())["items"] == 12
        with pytest.raises(Unavailable, match=f"the {away} service"):
            await api.predict(user_id="u", item_ids=["i1"])


async def test_a_default_lifetime_retires_old_articles(folder):
    async with in_process(folder, catalogue={"default_lifetime_days": 2}) as api:
        old = {"publish_time": moment(days=-3)}
        await api.put_items(
            items=[
                {"item_id": "old"} | old,
                {"item_id": "kept", "expire_time": moment(days=1)} | old,
                {"item_id": "new"},
            ]
        )
        assert sorted(ids(await api.trending())) == ["kept", "new"]


async def test_each_new_article_is_shown_at_once_while_the_catalogue_turns(folder):
    def article(n, **age):
        return {"item_id": f"a{n}", "title": f"Story {n}", "publish_time": moment(**age)}

    async with in_process(folder, catalogue={"default_lifetime_days": 2}) as api:
        await api.put_items(items=[article(n, hours=-47 + n / 10) for n in range(400)])
        await api.write_events(
            events=[e for n in range(50) for e in events(f"u{n}", [f"a{100 + (n + k) % 30}" for k in range(8)])]
        )
        for n in range(400, 420):
            await api.put_items(items=[article(n, seconds=-1), article(n - 400, days=-3)])
            found = await (api.recommend if n % 2 else api.trending)(user_id=f"u{n % 50}", explain=True)
            explored = [item["item_id"] for item in found["items"] if "exploration" in item["explanation"]["sources"]]
            assert f"a{n}" in ids(found) and len(explored) <= 1 and len(ids(found)) == 10


async def test_exploration_ends_and_can_be_turned_off(folder):
    async with in_process(folder, lists={"exploration_impressions": 3}) as api:
        await api.put_items(items=[*numbered(30), {"item_id": "new", "publish_time": moment(seconds=-1)}])
        await api.write_events(events=[e for n in range(30) for e in events(f"u{n}", [f"i{n}", f"i{(n + 1) % 30}"])])
        assert "new" not in ids(await api.trending(exclude_item_ids=["new"]))
        assert ["new" in ids(await api.trending()) for _ in range(5)] == [True] * 3 + [False] * 2
    async with in_process(folder, lists={"exploration": 0}) as api:
        assert "new" not in ids(await api.trending())


async def test_a_deleted_item_is_not_given_as_a_reason(api):
    await api.write_events(events=events("other", ["gone", "kept", "next"]) + events("me", ["gone", "kept"]))
    await api.delete_item(item_id="gone")
    (found,) = (await api.recommend(user_id="me", explain=True))["items"]
    assert found["explanation"]["because_item_ids"] == ["kept"]
