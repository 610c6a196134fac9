"""Lists from a trained model, and from the services run apart."""

import random
from contextlib import closing

import pytest

from recascade.catalogue.item import now_ms
from recascade.contracts.errors import InvalidArgument
from recascade.store import open_store
from recascade_app.demo.shop import generate_shop
from recascade_app.importing.command import import_files
from recascade_app.offline.training.run import train
from tests.harness import ids, in_process, settings_for
from tests.lists.support import ROUTES, apart, ask, events, numbered


def trained(folder, **sections):
    with closing(open_store(str(folder))) as store:
        train(store, settings_for(folder, **sections))


async def compare_wirings(folder, names):
    cheap = {"attribute": "price", "max": 40}
    choices = [
        {},
        {"filters": [cheap, {"attribute": "categories", "none_of": ["Coffee"]}], "explain": True},
        {"filters": [{"attribute": "price", "max": 0}], "explain": True},
        {"boosts": [{"filter": cheap, "factor": 5}], "include_items": True, "diversity": 0.7},
        {"max_per": [{"attribute": "categories", "count": 1}], "limit": 30, "context": {"country": "DE"}},
    ]
    async with in_process(folder) as one, apart(folder) as three:
        for who in ({}, {"user_id": "user-1"}, {"user_id": "user-7", "recent_item_ids": names[:2]}):
            for route in ROUTES:
                for options in choices:
                    request = who | options | ({"item_ids": names[3:5]} if route in ("similar", "together") else {})
                    here, there = [await ask(api, route, names[:40], **request) for api in (one, three)]
                    assert here | {"recommendation_id": ""} == there | {"recommendation_id": ""}, (route, request)
                    assert not there["degraded"]
        for name, request in (
            ("predict", {"user_id": "user-1", "item_ids": names[:9]}),
            ("neighbours", {"item_id": names[0]}),
        ):
            assert await getattr(one, name)(**request) == await getattr(three, name)(**request)
        errors = []
        for api in (one, three):
            with pytest.raises(InvalidArgument, match="did you mean 'price'") as caught:
                await api.recommend(filters=[{"attribute": "prize", "max": 1}])
            errors.append(str(caught.value))
        assert errors[0] == errors[1]
        return here["model_version"]


async def test_both_wirings_give_the_same_lists_and_errors(folder, tmp_path, monkeypatch):
    now = now_ms()  # Recent items count as viewed just now, which must be one moment for both.
    monkeypatch.setattr("recascade_gateway.hydration.profiles.now_ms", lambda: now)
    shop = generate_shop(users=150, items=250, events=2500)
    import_files(settings_for(folder), *([path] for path in shop.write(tmp_path)))
    names = shop.items["item_id"].to_list()
    assert await compare_wirings(folder, names) == ""
    trained(folder, towers={"epochs": 1})
    assert await compare_wirings(folder, names) != ""


async def test_two_taste_groups_stay_apart_though_everybody_buys_one_item(folder):
    rng = random.Random(3)

    async def check(api):
        for group in "ab":
            for who, limit in (({"user_id": f"{group}-0"}, 8), ({"recent_item_ids": [f"{group}3", "milk"]}, 5)):
                assert [name[0] for name in ids(await api.recommend(**who, limit=limit))] == [group] * limit

    async with in_process(folder) as api:
        for n in range(80):
            baskets = {group: [*(f"{group}{k}" for k in rng.sample(range(20), 6)), "milk"] for group in "ab"}
            await api.write_events(
                events=[
                    e
                    for group, basket in baskets.items()
                    for e in events(f"{group}-{n}", rng.sample(basket, 7), action="purchase")
                ]
            )
        await check(api)
    trained(folder)
    async with in_process(folder) as api:
        await check(api)


async def test_more_factors_than_items(folder):
    async with in_process(folder) as api:
        await api.put_items(items=[item | {"embedding": [0, 0]} for item in numbered(3)])
        await api.write_events(events=events("a", ["i0", "i1"], rating=5) + events("b", ["i0", "i2"], rating=2))
    trained(folder)
    async with in_process(folder) as api:
        found = await api.recommend(user_id="a")
        assert ids(found) == ["i2"] and found["model_version"]
        predictions = (await api.predict(user_id="a", item_ids=["i2", "z"]))["predictions"]
        assert [1 <= each["rating"] <= 5 for each in predictions] == [True, True]
