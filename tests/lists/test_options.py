import math
import re

import pytest

from recascade.contracts.errors import InvalidArgument
from tests.harness import ids, in_process
from tests.lists.support import ROUTES, ask, events, moment, numbered, where


async def test_what_filters_mean(api):
    await api.put_items(
        items=[
            {"item_id": "a", "categories": ["Hats", "Sale"], "attributes": {"size": 42, "price": 19.9}},
            {"item_id": "b", "categories": ["Caps"], "attributes": {"size": "42", "price": 20}},
            {"item_id": "c", "categories": ["Mugs"], "tags": ["new"], "attributes": {"size": "042"}},
            {"item_id": "d", "publish_time": "2020-01-02T00:00:00Z"},
        ]
    )
    for filters, expected in [
        ([where("categories", any_of=["Hats", "Caps", "Nothing"])], "ab"),
        ([where("categories", any_of=["Hats"]), where("categories", any_of=["Sale"])], "a"),
        ([where("categories", any_of=["Hats", "Caps"], none_of=["Sale"])], "b"),
        ([where("size", any_of=["42"])], "ab"),
        ([where("size", none_of=["42"])], "cd"),
        ([where("price", any_of=["19.90"])], "a"),
        ([where("price", min=19.9, max=20)], "ab"),
        ([where("tags", any_of=["new"])], "c"),
        ([where("publish_time", min="2020-01-02T00:00:00Z")], "d"),
    ]:
        assert "".join(sorted(ids(await api.recommend(filters=filters)))) == expected, filters


async def test_buying_the_red_hoodie_does_not_bring_up_the_blue_one(api):
    variants = [
        {"item_id": colour, "parent_id": "hoodie", "title": "Hoodie", "attributes": {"colour": colour, "stock": stock}}
        for colour, stock in (("red", 0), ("blue", 2))
    ]
    await api.put_items(items=[*variants, {"item_id": "cap"}])
    await api.write_events(events=events("ann", ["red"], action="purchase") + events("bo", ["blue", "cap"]))
    assert ids(await api.recommend(user_id="ann")) == ids(await api.similar(item_ids=["red"])) == ["cap"]
    assert ids(await api.trending(exclude_item_ids=["blue"])) == ["cap"]
    assert [each["item_id"] for each in (await api.neighbours(item_id="cap"))["neighbours"]] == ["hoodie"]
    (found,) = (await api.trending(filters=[where("stock", min=1)], include_items=True))["items"]
    assert (found["item_id"], found["item"]["title"]) == ("hoodie", "Hoodie")
    assert not ids(await api.trending(filters=[where("stock", min=1), where("colour", any_of=["red"])]))


async def test_seen_can_be_narrowed_by_action_and_age(api):
    await api.put_items(items=numbered(5))
    old = {"timestamp": moment(days=-30)}
    bought = events("me", ["i0"], action="purchase") + events("me", ["i1"], action="purchase", **old)
    await api.write_events(events=bought + events("me", ["i2"]) + events("me", ["i3"], action="dislike", **old))
    for options, expected in [
        ({}, "4"),
        ({"seen_actions": ["purchase"]}, "24"),
        ({"seen_within_days": 7}, "14"),
        ({"seen_actions": ["purchase"], "seen_within_days": 7}, "124"),
        ({"seen_actions": ["purchase"], "recent_item_ids": ["i4"]}, "2"),
        ({"include_seen": True}, "0124"),
    ]:
        assert sorted(ids(await api.recommend(user_id="me", **options))) == [f"i{n}" for n in expected], options


async def test_beside_a_product_a_stored_view_makes_nothing_seen_unless_asked(api):
    await api.put_items(items=numbered(4))
    await api.write_events(events=events("me", ["i1"]) + events("me", ["i2"], action="cart"))
    for options, expected in [({}, "13"), ({"include_seen": False}, "3"), ({"recent_item_ids": ["i3"]}, "1")]:
        assert sorted(ids(await api.similar(item_ids=["i0"], user_id="me", **options))) == [f"i{n}" for n in expected]


@pytest.fixture
async def ladder(api):
    """300 items on three topics, of which the first 20 are popular in that order."""
    items = numbered(300, number=lambda n: n)
    await api.put_items(
        items=[item | {"title": ("tea", "tea", "tea", "bike", "lamp")[min(n // 8, 4)]} for n, item in enumerate(items)]
    )
    await api.write_events(
        events=[e for n in range(20) for k in range(40 - n) for e in events(f"u{n}-{k}", [f"i{n}"])][::-1]
    )
    return api


def boost(factor, low, high):
    return {"filter": where("number", min=low, max=high), "factor": factor}


async def test_boosts_multiply_and_reach_items_that_no_source_would_offer(ladder):
    plain = ids(await ladder.trending(diversity=0))
    assert plain[0] not in ids(await ladder.trending(boosts=[boost(0.001, int(plain[0][1:]), int(plain[0][1:]))]))
    both = ids(await ladder.trending(diversity=0, boosts=[boost(1e5, 297, 298), boost(1e5, 298, 299)]))
    assert both[0] == "i298" and set(both[1:3]) == {"i297", "i299"} and both[3:] == plain[:7]
    assert ids(await ladder.trending(diversity=0, boosts=[boost(8, 5, 9), boost(1 / 8, 5, 9)])) == plain


async def test_a_strong_boost_leaves_the_rest_of_the_list_relevant(ladder):
    plain, pinned = ids(await ladder.trending()), ids(await ladder.trending(boosts=[boost(1000, 15, 15)]))
    assert pinned[0] == "i15" and len(set(plain) & set(pinned)) >= 8


async def test_a_scenario_presets_options_and_a_request_adds_to_them(folder):
    home = {
        **{"limit": 3, "include_items": True, "include_seen": True, "exclude_item_ids": ["i0"], "diversity": 0},
        "filters": [where("stocked", any_of=[True]), where("price", max=7)],
        "boosts": [{"filter": where("price", any_of=[6]), "factor": 1000}],
        "max_per": [{"attribute": "price", "count": 1}],
    }
    names = [f"i{n}" for n in range(20)]
    async with in_process(folder, scenarios={"home": home}) as api:
        await api.put_items(items=numbered(20, stocked=lambda n: n % 2 == 0, price=lambda n: n))
        await api.write_events(events=events("me", ["i2"]))
        found = await api.recommend(scenario="home")
        assert ids(found)[0] == "i6" and len(ids(found)) == 3 and found["items"][0]["item"]["title"] == "Thing 6"
        for route in ROUTES:
            own = {"limit": 9, "include_seen": False, "filters": [where("price", none_of=["6"])]}
            assert ids(await ask(api, route, names, scenario="home", user_id="me", **own)) == ["i4"]
        with pytest.raises(InvalidArgument, match=r"scenario 'hom' .* has home"):
            await api.recommend(scenario="hom")


async def test_an_attribute_that_no_item_has_any_more_fails_no_list(folder):
    promoted = {"boosts": [{"filter": where("promo", any_of=["true"]), "factor": 9}]}
    typo = {"boosts": [{"filter": where("prmo", min=1), "factor": 9}], "max_per": [{"attribute": "brnad", "count": 1}]}
    async with in_process(folder, scenarios={"typo": typo}) as api:
        await api.put_items(items=[{"item_id": "a", "attributes": {"promo": True}}, {"item_id": "b"}])
        await api.patch_items(items=[{"item_id": "a", "attributes": {"promo": None}}])
        for route in ROUTES:
            for options in (promoted, {"scenario": "typo"}):
                assert sorted(ids(await ask(api, route, "ab", **options))) == ["a", "b"]


async def test_a_scenario_that_cannot_work_stops_the_start(folder):
    with pytest.raises(InvalidArgument, match=r"scenarios\.cart\.seen_actions\[0\] 'sniffed'"):
        async with in_process(folder, scenarios={"cart": {"seen_actions": ["sniffed"]}}):
            pass


BAD_OPTIONS = [
    ({"limit": -1}, "limit"),
    ({"limit": 1001}, "limit"),
    ({"diversity": 1.5}, "diversity"),
    ({"diversity": "NaN"}, "diversity"),
    ({"user_id": "é" * 257}, "user_id"),
    ({"recent_item_ids": ["a", ""]}, "recent_item_ids[1]"),
    ({"recent_item_ids": ["a"] * 1001}, "recent_item_ids has 1001"),
    ({"context": {"a": {"b": 1}}}, "context.a"),
    ({"seen_actions": ["sniff"]}, "seen_actions[0] 'sniff'"),
    ({"seen_within_days": 0}, "seen_within_days"),
    ({"filters": [where("price")]}, "filters[0] has no condition"),
    ({"filters": [where("price", min="cheap")]}, "filters[0].min"),
    ({"filters": [where("price", min=1)] * 33}, "filters has 33"),
    ({"filters": [where("prize", min=1)]}, "'prize'; did you mean 'price'"),
    ({"boosts": [{"filter": where("prize", min=1), "factor": 2}]}, "'prize'"),
    ({"boosts": [{"filter": where("prize", min=1), "factor": 0.5}], "exclude_item_ids": ["i0", "i1"]}, "'prize'"),
    ({"boosts": [{"filter": where("price", min=1)}]}, "boosts[0].factor"),
    ({"boosts": [{"factor": 2}]}, "boosts[0].filter.attribute"),
    ({"max_per": [{"attribute": "prize", "count": 1}]}, "'prize'"),
    ({"max_per": [{"attribute": "price"}]}, "max_per[0].count"),
    ({"max_age_hours": 0}, "max_age_hours"),
    ({"pins": [{"item_id": "i0"}]}, "pins[0].position"),
    ({"pins": [{"position": 1}]}, "pins[0].item_id"),
    ({"blocked_pairs": [{"item_id": "i0"}]}, "blocked_pairs[0].seed_id"),
    ({"filters": [where("price", same_as_seed=True, different_from_seed=True)]}, "filters[0] has both"),
    ({"filters": [where("price", min_seed_ratio=2, max_seed_ratio=1)]}, "filters[0].min_seed_ratio"),
    ({"filters": [where("price", none_of=["1"] * 7000)] * 3}, "more than 20000 values"),
]


async def test_bad_options_are_refused_by_name_on_every_route(folder, wiring):
    async with wiring(folder) as api:
        await api.put_items(items=numbered(2, price=lambda n: n))
        for route in ROUTES:
            for options, message in BAD_OPTIONS:
                with pytest.raises(InvalidArgument, match=re.escape(message)):
                    await ask(api, route, ["i0", "i1"], **options)
        with pytest.raises(InvalidArgument, match="item_ids is empty"):
            await api.similar()
        assert all(math.isfinite(item["score"]) for item in (await api.recommend(seen_within_days=1e300))["items"])


async def test_a_stand_in_parent_shows_a_variant_that_passes_the_filters(api):
    prices = {"red": 80, "green": 10, "blue": 20}
    await api.put_items(
        items=[
            {
                "item_id": name,
                "title": name,
                "parent_id": "hoodie",
                "hidden": name == "green",
                "attributes": {"price": p},
            }
            for name, p in prices.items()
        ]
    )
    for route in ROUTES:
        for bound, title in (({"max": 30}, "blue"), ({"min": 30}, "red")):
            (found,) = (await ask(api, route, ["hoodie"], filters=[where("price", **bound)], include_items=True))[
                "items"
            ]
            assert (found["item"]["title"], found["item"]["attributes"]) == (title, {"price": prices[title]}), route
