import pytest

from tests.harness import ids
from tests.lists.support import all_pages, events, moment, numbered


@pytest.fixture
async def shop(api):
    hoodies = [
        {"item_id": colour, "parent_id": "hoodie", "attributes": {"stock": stock}}
        for colour, stock in (("red", 0), ("blue", 2), ("green", 5))
    ]
    await api.put_items(
        items=[*numbered(6, brand=lambda n: "b"), {"item_id": "hoodie", "attributes": {"brand": "a"}}, *hoodies]
    )
    await api.write_events(events=[e for n in range(4) for e in events(f"u{n}", ["i0", "i3"])] + events("me", ["i0"]))
    return api


async def test_seen_items_stay_unknown_ones_come_last_and_the_rest_are_omitted_in_order(shop):
    await shop.patch_items(items=[{"item_id": "i1", "hidden": True}, {"item_id": "i5", "expire_time": moment(days=-1)}])
    await shop.write_events(events=events("me", ["i4"], action="dislike"))
    given = ["z", "i5", "i2", "i1", "y", "i3", "i4", "i0", "i3", "x"]
    found = await shop.rank(user_id="me", item_ids=given, exclude_item_ids=["x"], explain=True, include_items=True)
    assert set(ids(found)[:3]) == {"i0", "i2", "i3"} and ids(found)[3:] == ["z", "y"]
    assert ids(found).index("i3") < ids(found).index("i2")
    assert found["omitted"] == ["i5", "i1", "i4", "x"] and not found["next_page_token"]
    assert ["item" in item for item in found["items"]] == [True] * 3 + [False] * 2
    assert (await shop.rank(item_ids=[]))["items"] == []


async def test_an_unknown_item_passes_only_none_of(shop):
    assert ids(await shop.rank(item_ids=["z"], filters=[{"attribute": "brand", "none_of": ["a"]}])) == ["z"]
    assert (await shop.rank(item_ids=["z"], filters=[{"attribute": "brand", "any_of": ["a"]}]))["omitted"] == ["z"]


async def test_a_variant_must_pass_for_itself(shop):
    await shop.patch_items(items=[{"item_id": "green", "hidden": True}])
    wanted = [{"attribute": "stock", "min": 1}, {"attribute": "brand", "any_of": ["a"]}]
    found = await shop.rank(item_ids=["red", "blue", "green"], filters=wanted)
    assert (ids(found), found["omitted"]) == (["blue"], ["red", "green"])
    await shop.patch_items(items=[{"item_id": "hoodie", "hidden": True}])
    assert (await shop.rank(item_ids=["red", "blue"]))["omitted"] == ["red", "blue"]


async def test_pages_reach_every_variant_and_unknown_id(shop):
    given = ["z", "red", "blue", "green", "hoodie", "i2", "y"]
    pages = await all_pages(shop.rank, item_ids=given, limit=1)
    assert [name for (name,) in pages] == ids(await shop.rank(item_ids=given)) and len(pages) == len(given)


async def test_a_cap_counts_the_ids_given_over_all_pages(shop):
    request = {"item_ids": ["red", "blue", "green", "i0", "i1", "i2"], "max_per": [{"attribute": "brand", "count": 2}]}
    whole = await shop.rank(**request)
    assert len(ids(whole)) == 4 and whole["omitted"][0] == "green" and len(whole["omitted"]) == 2
    assert await all_pages(shop.rank, **request, limit=3) == [ids(whole)[:3], ids(whole)[3:]]
