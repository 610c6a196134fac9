"""What must not be shown is shown nowhere."""

import time

import pytest

from recascade.contracts.errors import InvalidArgument, Unavailable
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


async def test_publishing_and_expiry_follow_the_wall_clock(api, monkeypatch):
    soon, real_time = moment(hours=1), time.time
    await api.put_items(items=[{"item_id": "old", "expire_time": soon}, {"item_id": "new", "publish_time": soon}])
    assert ids(await api.recommend()) == ["old"]
    monkeypatch.setattr("time.time", lambda: real_time() + 3601)
    assert ids(await api.recommend()) == ["new"]


async def test_what_is_sold_out_is_on_no_route_unless_asked_for(folder, wiring):
    async with wiring(folder) as api:
        await api.put_items(items=numbered(8, in_stock=lambda n: n > 2))
        await api.write_events(events=[e for n in range(5) for e in events(f"u{n}", NAMES[:3])])
        for route in ROUTES:
            assert set(ids(await ask(api, route, NAMES[:8]))) == set(NAMES[3:8]), route
            assert set(ids(await ask(api, route, NAMES[:8], include_out_of_stock=True))) == set(NAMES[:8]), route


async def test_an_attribute_stays_valid_after_its_last_item_loses_it(folder):
    boosts = [{"filter": {"attribute": "promo", "any_of": ["true"]}, "factor": 2}]
    async with in_process(folder) as api:
        await api.put_items(items=numbered(3))
        with pytest.raises(InvalidArgument, match="no item has the attribute 'promo'"):
            await api.recommend(boosts=boosts)
        for promo in (True, None):
            await api.patch_items(items=[{"item_id": "i1", "attributes": {"promo": promo}}])
        assert len(ids(await api.recommend(boosts=boosts))) == 3
    async with in_process(folder) as api:
        assert len(ids(await api.recommend(boosts=boosts, max_per=[{"attribute": "promo", "count": 1}]))) == 3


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


async def test_a_deleted_item_is_not_given_as_a_reason(api):
    await api.write_events(events=events("other", ["gone", "kept", "next"]) + events("me", ["gone", "kept"]))
    await api.delete_item(item_id="gone")
    (found,) = (await api.recommend(user_id="me", explain=True))["items"]
    assert found["explanation"]["because_item_ids"] == ["kept"]
