"""What a shop gets before any training."""

import asyncio

import pytest

from recascade.contracts.errors import InvalidArgument
from tests.harness import ids
from tests.lists.support import ROUTES, ask, events, numbered

KINDS = ("green tea leaves", "road bike tyre", "desk lamp shade", "wool sock pair")


@pytest.fixture
async def shop(api):
    await api.put_items(
        items=[{"item_id": f"{kind.split()[1]}{n}", "title": f"{kind} no{n}"} for kind in KINDS for n in range(60)]
    )
    return api


def share(response, kind):
    return sum(name.startswith(kind) for name in ids(response)) / len(ids(response))


async def test_an_empty_store_gives_empty_lists(folder, wiring):
    condition = {"attribute": "brand", "any_of": ["a"]}
    options = {
        "filters": [condition],
        "boosts": [{"filter": condition, "factor": 2}],
        "max_per": [{"attribute": "brand", "count": 1}],
    }
    async with wiring(folder) as api:
        for route in ROUTES:
            for given in ({}, options | {"user_id": "u", "explain": True}):
                found = await ask(api, route, (), **given)
                assert (found["items"], found["next_page_token"], found["model_version"]) == ([], "", "")


async def test_one_click_makes_the_next_list_personal(shop):
    cold = await shop.recommend(user_id="me")
    assert cold["stage"] == "COLD" and len(ids(cold)) == 10 and share(cold, "lamp") < 0.6
    await shop.write_events(events=events("me", ["lamp7"], action="click"))
    found = await shop.recommend(user_id="me", explain=True)
    assert found["stage"] == "SPARSE" and share(found, "lamp") >= 0.8 and "lamp7" not in ids(found)
    why = found["items"][0]["explanation"]
    assert "content" in why["sources"] and why["because_item_ids"] == ["lamp7"]
    assert share(await shop.recommend(recent_item_ids=["bike3"]), "bike") >= 0.8
    assert (await shop.stats())["events"] == 1


async def test_an_item_added_a_moment_ago_is_found_by_its_content(shop):
    await shop.put_items(items=[{"item_id": "a", "title": "Cast iron skillet"}])
    await shop.write_events(events=events("me", ["a"]))
    await shop.put_items(items=[{"item_id": "b", "title": "Small cast iron skillet"}])
    assert ids(await shop.similar(item_ids=["a"]))[0] == ids(await shop.recommend(user_id="me"))[0] == "b"


async def test_chinese_and_japanese_titles_find_their_like(shop):
    pairs = [
        ("男士纯棉短袖衬衫", "女士纯棉长袖衬衫"),
        ("无线蓝牙降噪耳机", "运动蓝牙耳机"),
        ("ステンレス電気ケトル", "白い電気ケトルです"),
    ]
    await shop.put_items(items=[{"item_id": title[::-1], "title": title} for pair in pairs for title in pair])
    for first, second in pairs:
        assert ids(await shop.similar(item_ids=[first[::-1]], limit=1)) == [second[::-1]]


async def test_own_embeddings_and_a_zero_vector(api):
    vectors = {f"{axis}-{n}": [float(axis == d) + n / 100 for d in range(3)] for axis in range(3) for n in range(8)}
    await api.put_items(
        items=[{"item_id": name, "embedding": vector} for name, vector in (vectors | {"zero": [0, 0, 0]}).items()]
    )
    assert share(await api.similar(item_ids=["1-0"], limit=7, diversity=0), "1-") == 1
    for found in (
        await api.similar(item_ids=["zero"], limit=99),
        await api.recommend(recent_item_ids=["0-0"], limit=99),
    ):
        assert len(ids(found)) == 24 and all(0 <= item["score"] <= 1 for item in found["items"])
    with pytest.raises(InvalidArgument, match=r"items\[1\].embedding has 2 numbers"):
        await api.put_items(items=[{"item_id": "good"}, {"item_id": "bad", "embedding": [1, 2]}])
    assert (await api.stats())["items"] == 25


async def test_sessions_teach_the_model_and_merge_at_log_in(shop):
    await shop.write_events(
        events=[{"session_id": f"s{n}", "item_id": name} for n in range(5) for name in ("tea1", "sock1")]
    )
    await shop.write_events(events=[{"session_id": "me", "item_id": "tea1"}, {"user_id": "me", "item_id": "bike1"}])
    assert ids(await shop.recommend(session_id="me"))[0] == "sock1"
    assert "tea1" in ids(await shop.recommend(user_id="me", limit=1000))
    both = ids(await shop.recommend(user_id="me", session_id="me", limit=1000))
    assert len(both) == 238 and not {"tea1", "bike1"} & set(both)
    assert await shop.merge_users(from_session_id="me", to_user_id="me") == {"moved": 1}
    assert set(ids(await shop.recommend(user_id="me", limit=1000))) == set(both)
    assert (await shop.recommend(session_id="me"))["stage"] == "SPARSE"
    assert (await shop.neighbours(item_id="tea1"))["neighbours"][0]["co_users"] == 5


async def test_a_dislike_leaves_lists_and_taste_until_it_is_taken_back(shop):
    await shop.write_events(events=events("me", ["bike1", "lamp1"]) + events("me", ["lamp1"], action="dislike"))
    assert share(await shop.recommend(user_id="me"), "bike") >= 0.8
    assert "lamp1" not in ids(await shop.recommend(user_id="me", include_seen=True, limit=1000))
    assert await shop.delete_events(user_id="me", item_id="lamp1", action="dislike") == {"deleted": 1}
    assert share(await shop.recommend(user_id="me"), "lamp") >= 0.3
    await shop.delete_events(user_id="me", item_id="lamp1")
    assert "lamp1" in ids(await shop.recommend(user_id="me", limit=1000))
    await shop.delete_user(user_id="me")
    assert (await shop.recommend(user_id="me"))["stage"] == "COLD"
    assert not (await shop.neighbours(item_id="bike1"))["neighbours"]


async def test_a_cart_brings_up_what_is_bought_with_it(shop):
    await shop.write_events(
        events=[e for n in range(6) for e in events(f"u{n}", ["bike1", "sock9"], action="purchase")]
    )
    found = await shop.similar(item_ids=["bike1"], kind="BOUGHT_TOGETHER", explain=True)
    assert ids(found)[0] == "sock9" and found["items"][0]["explanation"]["because_item_ids"] == ["bike1"]
    assert share(await shop.similar(item_ids=["bike1"]), "bike") >= 0.8


async def test_a_visitors_group_has_its_own_hot_list(shop):
    likes = [("fr", "tea1", 30), ("jp", "bike1", 20)]
    await shop.write_events(
        events=[
            e
            for n in range(30)
            for land, name, fans in likes
            if n < fans
            for e in events(f"{land}{n}", [name], context={"country": land})
        ]
    )
    await shop.put_users(users=[{"user_id": "new", "attributes": {"country": "jp"}}])
    assert ids(await shop.trending(context={"country": "fr"}))[0] == "tea1"
    assert (
        ids(await shop.trending(context={"country": "jp"}))[0] == ids(await shop.recommend(user_id="new"))[0] == "bike1"
    )


async def test_the_later_of_two_ratings_stands_whichever_arrives_first(api):
    await api.write_events(events=events("other", ["a", "b"], rating=4))
    late, early = {"rating": 2, "timestamp": "2020-02-01T00:00:00Z"}, {"rating": 5, "timestamp": "2020-01-01T00:00:00Z"}
    for user, ratings in (("in order", (early, late)), ("out of order", (late, early))):
        for rating in ratings:
            await api.write_events(events=events(user, ["a"], **rating))
        known, unknown = (await api.predict(user_id=user, item_ids=["b", "z"]))["predictions"]
        assert known["neighbour_rating"] == pytest.approx(2) and unknown == {"item_id": "z", "rating": 2}
    assert (await api.predict(user_id="nobody", item_ids=[]))["predictions"] == []


async def test_an_event_may_come_before_its_item(api):
    await api.write_events(events=events("u", ["soon", "known"]) + events("me", ["soon"]))
    await api.put_items(
        items=[
            {"item_id": "soon", "title": "Oak stool"},
            {"item_id": "like", "title": "Oak stool, tall"},
            *numbered(30),
        ]
    )
    assert set(ids(await api.recommend(user_id="me", limit=2))) == {"known", "like"}


async def test_a_bot_with_100_000_events_is_served_but_bends_nothing(api):
    await api.write_events(events=[e for n in range(5) for e in events(f"u{n}", ["i0", "i1"])])
    await api.write_events(events=events("clicker", ["i0", "spam"] * 2000))
    before = await api.neighbours(item_id="i0")
    assert [(each["item_id"], each["co_users"]) for each in before["neighbours"]] == [("i1", 5), ("spam", 1)]
    assert ids(await api.trending())[-1] == "spam"
    crawl = events("crawler", [f"i{n % 10_500}" for n in range(100_000)])
    await api.write_events(events=crawl[:10_000])
    await asyncio.gather(*(api.write_events(events=crawl[at : at + 10_000]) for at in range(10_000, 100_000, 10_000)))
    assert await api.neighbours(item_id="i0") == before
    assert len(ids(await api.recommend(user_id="crawler", include_seen=True))) == 10
