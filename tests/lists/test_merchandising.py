"""Pins, blocked pairs, filters relative to the seed, age, stock and the given order."""

import random
from collections import Counter
from functools import partial

import pytest

from recascade.contracts.errors import InvalidArgument
from tests.harness import ids
from tests.lists.support import ROUTES, all_pages, ask, events, moment, numbered, pins, where

NAMES = [f"i{n}" for n in range(30)]


@pytest.fixture
async def shop(api):
    await api.put_items(items=numbered(30, brand=lambda n: n % 3, price=lambda n: 10 * n))
    await api.write_events(events=[e for n in range(12) for e in events(f"u{n}", NAMES[: n + 1])])
    return api


async def test_pins_hold_their_positions_over_pages_on_every_route_and_in_fallbacks(folder, wiring):
    rng = random.Random(1)
    async with wiring(folder) as api:
        await api.put_items(items=numbered(30, brand=lambda n: n % 3))
        await api.patch_items(
            items=[{"item_id": "i0", "hidden": True}, {"item_id": "i1", "attributes": {"in_stock": False}}]
        )
        await api.write_events(events=events("me", ["i2"]) + events("me", ["i3"], action="dislike"))
        for route in ROUTES * 4:
            wanted = dict(zip(rng.sample([*NAMES, "unknown"], 6), rng.sample(range(1, 26), 6), strict=True))
            request = {"user_id": "me", "include_seen": False, "exclude_item_ids": ["i4"], "pins": pins(**wanted)}
            pages = await all_pages(partial(ask, api, route, NAMES), limit=rng.choice((1, 4, 10, 50)), **request)
            listed = [name for page in pages for name in page]
            assert sorted(listed) == sorted(NAMES[5:]), (route, request)
            assert all(listed[at - 1] == name for name, at in wanted.items() if name in listed), (route, request)


@pytest.mark.parametrize("route", ROUTES)
async def test_caps_count_pinned_items_and_no_page_loses_one(shop, route):
    rng = random.Random(2)
    for _ in range(5):
        wanted = dict(zip(rng.sample(NAMES, 4), rng.sample(range(1, 40), 4), strict=True))
        request = {"max_per": [{"attribute": "brand", "count": 2}], "limit": 5, "pins": pins(**wanted)}
        pages = await all_pages(partial(ask, shop, route, NAMES), **request)
        assert all(max(Counter(int(name[1:]) % 3 for name in page).values()) <= 2 for page in pages)
        assert route == "rank" or sorted(name for page in pages for name in page) == sorted(NAMES)
    found = await ask(shop, route, NAMES, max_per=[{"attribute": "brand", "count": 1}], pins=pins(i27=2), explain=True)
    assert ids(found)[1] == "i27" and sorted(int(name[1:]) % 3 for name in ids(found)) == [0, 1, 2]
    assert found["items"][1]["explanation"]["sources"] == ["pinned"]
    assert [item["score"] for item in found["items"]] == sorted(
        (item["score"] for item in found["items"]), reverse=True
    )


async def test_pins_that_collide_or_lie_past_the_end(shop):
    assert ids(await shop.trending(pins=pins(i20=2, i21=2)))[1:3] == ["i20", "i21"]
    few = {"filters": [where("item_id", any_of=["i0", "i1", "i2"])]}
    for position in (7, 70):
        found = await shop.trending(pins=pins(i0=position, i9=1), **few)
        assert ids(found)[2] == "i0" and len(ids(found)) == 3 and not found["next_page_token"]
    await shop.put_scenario(name="home", pins=pins(i20=1, i21=3))
    assert ids(await shop.trending(scenario="home", pins=pins(i21=1)))[:2] == ["i21", "i20"]
    assert "i20" not in ids(await shop.similar(item_ids=["i20"], scenario="home"))
    assert sorted(ids(await shop.rank(item_ids=["i1", "i2"], scenario="home"))) == ["i1", "i2"]


async def test_pins_and_pairs_know_variants(shop):
    sizes = [
        {"item_id": size, "parent_id": "i29", "attributes": {"in_stock": size == "large"}}
        for size in ("small", "large")
    ]
    await shop.put_items(items=sizes)
    assert ids(await shop.trending(pins=pins(large=1)))[0] == "i29"
    assert "i29" not in ids(await shop.trending(pins=pins(small=1)))
    assert ids(await shop.rank(item_ids=["i0", "small", "large"], pins=pins(i29=1))) == ["large", "i0"]
    for seed, pair in [("large", ("i29", "i0")), ("i29", ("small", "i0")), ("i0", ("i0", "large"))]:
        pairs = [dict(zip(("seed_id", "item_id"), pair, strict=True))]
        assert len({"i0", "i29"} & set(ids(await shop.similar(item_ids=[seed], blocked_pairs=pairs, limit=99)))) == 0


async def test_a_blocked_pair_holds_beside_any_seed_and_only_there(folder, wiring):
    rules = {"blocked_pairs": [{"seed_id": "i1", "item_id": "i2"}], "pins": pins(i2=1)}
    async with wiring(folder, scenarios={"pair": rules}) as api:
        await api.put_items(items=numbered(5))
        for kind in ("ALIKE", "BOUGHT_TOGETHER"):
            similar = partial(api.similar, scenario="pair", kind=kind)
            assert sorted(ids(await similar(item_ids=["i0", "i1"]))) == ["i3", "i4"]
            assert ids(await similar(item_ids=["i0"]))[0] == "i2"
        assert ids(await api.trending(scenario="pair"))[0] == "i2"


async def test_filters_relative_to_the_first_seed(shop):
    await shop.put_items(
        items=[
            {"item_id": "bare"},
            {"item_id": "top", "attributes": {"brand": [1, 2]}},
            *({"item_id": f"top{p}", "parent_id": "top", "attributes": {"price": p}} for p in (1000, 2000)),
        ]
    )
    cheap = where("price", max=60)
    for seeds, filters, expected in [
        (["i3", "i1"], [where("brand", same_as_seed=True), cheap], [0, 6]),
        (["i3"], [where("brand", different_from_seed=True), cheap], [1, 2, 4, 5]),
        (["i10"], [where("price", min_seed_ratio=1.1, max_seed_ratio=1.3)], [11, 12, 13]),
        (["i10"], [where("price", min_seed_ratio=1, max=120), where("brand", none_of=["0"])], [11]),
        (["top2000"], [where("brand", same_as_seed=True, any_of=["2", "0"]), cheap], [2, 5]),
        (["top2000"], [where("price", max_seed_ratio=0.01)], [0, 1, 2]),
        (["top"], [where("price", max_seed_ratio=0.01)], [0, 1]),
        (["bare"], [where("brand", same_as_seed=True)], []),
        (["unknown"], [where("price", min_seed_ratio=0)], []),
        (["bare"], [where("brand", different_from_seed=True), where("price", max=10)], [0, 1]),
    ]:
        found = await shop.similar(item_ids=seeds, filters=filters)
        assert sorted(ids(found)) == sorted(f"i{n}" for n in expected), (seeds, filters)
    dearer = {"filter": where("price", min_seed_ratio=28), "factor": 1000}
    assert set(ids(await shop.similar(item_ids=["i1"], boosts=[dearer]))[:3]) == {"i28", "i29", "top"}


async def test_a_seed_has_the_values_of_the_variants_that_are_on_sale(shop):
    await shop.put_items(
        items=[
            {"item_id": "old", "parent_id": "top", "hidden": True, "attributes": {"price": 10}},
            {"item_id": "small", "parent_id": "top", "attributes": {"price": 50, "in_stock": False}},
            {"item_id": "large", "parent_id": "top", "attributes": {"price": 70}},
        ]
    )
    as_dear = partial(shop.similar, item_ids=["top"], filters=[where("price", min_seed_ratio=1, max_seed_ratio=1)])
    assert ids(await as_dear()) == ["i7"]
    await shop.patch_items(items=[{"item_id": "large", "attributes": {"in_stock": False}}])
    assert ids(await as_dear()) == ["i5"]
    assert ids(await as_dear(filters=[where("price", same_as_seed=True, any_of=["70.00"])])) == ["i7"]


async def test_with_no_seed_a_request_is_refused_and_a_scenario_drops_the_rule(shop):
    same = [where("brand", same_as_seed=True)]
    with pytest.raises(InvalidArgument, match=r"filters\[0\] is relative to a seed"):
        await shop.recommend(filters=same)
    await shop.put_scenario(name="same", filters=same)
    assert ids(await shop.recommend(scenario="same")) == ids(await shop.recommend())


async def test_age_stock_and_ids_on_every_route_and_in_fallbacks(folder, wiring):
    items = [
        {"item_id": "new", "publish_time": moment(hours=-1)},
        {"item_id": "old", "publish_time": moment(hours=-3)},
        {"item_id": "sold", "publish_time": moment(hours=-1), "attributes": {"in_stock": False}},
    ]
    async with wiring(folder, scenarios={"all": {"include_out_of_stock": True}}, lists={"exploration": 0}) as api:
        await api.put_items(items=items)
        for route in ROUTES:
            listed = partial(ask, api, route, ["new", "old", "sold"])
            for options, expected in [
                ({}, {"new", "old"}),
                ({"pins": pins(sold=1)}, {"new", "old"}),
                ({"scenario": "all"}, {"new", "old", "sold"}),
                ({"scenario": "all", "include_out_of_stock": False}, {"new", "old"}),
                ({"max_age_hours": 2, "include_out_of_stock": True}, {"new", "sold"}),
                ({"filters": [where("item_id", none_of=["new"])]}, {"old"}),
            ]:
                assert set(ids(await listed(**options))) == expected, (route, options)
            boost = {"filter": where("item_id", any_of=["sold"]), "factor": 1000}
            assert ids(await listed(boosts=[boost], scenario="all"))[0] == "sold"


async def test_keep_order_moves_from_the_ranked_order_to_the_given_one(shop):
    given = ["unknown", *reversed(NAMES[:12])]

    async def distance(keep_order):
        found = await shop.rank(item_ids=given, keep_order=keep_order, diversity=0)
        scores = [item["score"] for item in found["items"]]
        assert sorted(ids(found)) == sorted(given) and scores == sorted(scores, reverse=True)
        return sum(abs(given.index(name) - place) for place, name in enumerate(ids(found)))

    distances = [await distance(keep_order) for keep_order in (0, 0.3, 0.5, 0.7, 1)]
    assert distances == sorted(distances, reverse=True) and distances[0] > distances[-1] == 0
    pages = await all_pages(shop.rank, item_ids=given, keep_order=1, limit=5, pins=pins(i0=1), exclude_item_ids=["i1"])
    assert [name for page in pages for name in page] == ["i0", *given[:-2]]
    with pytest.raises(InvalidArgument, match="keep_order must be from 0 to 1"):
        await shop.rank(item_ids=given, keep_order=2)


async def test_an_unknown_id_is_judged_by_a_filter_on_ids(shop):
    assert ids(await shop.rank(item_ids=["y", "z"], filters=[where("item_id", any_of=["z"])])) == ["z"]
    assert ids(await shop.rank(item_ids=["y", "z"], filters=[where("item_id", none_of=["z"])])) == ["y"]
    assert ids(await shop.rank(item_ids=["y"], max_age_hours=1)) == []


async def test_min_support_gives_a_short_list_and_no_fallback_pads_it(folder, wiring):
    orders = [["tea", "pot"]] * 3 + [["tea", "cup"]]
    async with wiring(folder) as api:
        await api.put_items(items=numbered(20))
        await api.write_events(events=[e for n, o in enumerate(orders) for e in events(f"u{n}", o, action="purchase")])
        found = await api.similar(item_ids=["tea"], kind="BOUGHT_TOGETHER", min_support=2)
        assert set(ids(found)) <= {"pot"} and not found["next_page_token"]
        assert found["degraded"] or ids(found) == ["pot"]
        with pytest.raises(InvalidArgument, match="min_support needs"):
            await api.similar(item_ids=["tea"], min_support=2)


async def test_a_boost_of_100_puts_any_item_first_in_bought_together(api):
    await api.put_items(items=numbered(300))
    orders = [["i0", "i1", f"i{2 + n % 9}"] for n in range(40)]
    await api.write_events(events=[e for n, o in enumerate(orders) for e in events(f"u{n}", o, action="purchase")])
    boost = {"filter": where("item_id", any_of=["i299"]), "factor": 100}
    assert ids(await api.similar(item_ids=["i0"], kind="BOUGHT_TOGETHER", boosts=[boost]))[:2] == ["i299", "i1"]
