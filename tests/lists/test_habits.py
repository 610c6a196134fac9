"""Lists that may repeat start with what the visitor comes back to."""

import pytest

from tests.harness import ids
from tests.lists.support import events, moment, numbered


@pytest.fixture
async def grocer(api):
    """Of four baskets, i1 is in each, i2 in three and i3 in two. Others buy other things."""
    await api.put_items(items=numbered(40, aisle=lambda n: n % 2))
    await api.write_events(events=[event for u in range(9) for event in events(f"u{u}", ["i20", "i21", f"i3{u}"])])
    for days, basket in enumerate((["i1", "i2", "i3", "i4", "i4"], ["i1", "i2", "i3"], ["i1", "i2"], ["i1", "i5"]), 1):
        await api.write_events(events=events("ann", basket, action="purchase", timestamp=moment(days=-days)))
    return api


async def habits(api, **options):
    answer = await api.recommend(user_id="ann", explain=True, **options)
    assert len(set(ids(answer))) == options.get("limit", 10)
    found = [item["item_id"] for item in answer["items"] if item["explanation"]["sources"] == ["habit"]]
    assert found == ids(answer)[: len(found)]
    return found


async def test_habits_come_first_and_get_their_share_of_the_list(grocer):
    assert await habits(grocer, include_seen=True) == ["i1", "i2", "i3"]
    # Six of the eleven times that Ann met an item were returns.
    assert await habits(grocer, include_seen=True, limit=4) == ["i1", "i2"]
    assert await habits(grocer, seen_within_days=0.5) == ["i1", "i2", "i3"]


async def test_a_seen_item_is_no_habit(grocer):
    assert await habits(grocer) == await habits(grocer, seen_actions=["purchase"]) == []


async def test_habits_keep_to_every_other_rule(grocer):
    odd = {"attribute": "aisle", "any_of": ["1"]}
    assert await habits(grocer, include_seen=True, filters=[odd]) == ["i1", "i3"]
    assert await habits(grocer, include_seen=True, boosts=[{"filter": odd, "factor": 0.1}]) == ["i2"]
    assert await habits(grocer, include_seen=True, exclude_item_ids=["i1"]) == ["i2", "i3"]
    await grocer.patch_items(items=[{"item_id": "i1", "hidden": True}])
    await grocer.write_events(events=events("ann", ["i2"], action="dislike"))
    assert await habits(grocer, include_seen=True) == ["i3"]


async def test_a_later_page_goes_on_with_the_habits_that_are_left(grocer):
    first = await grocer.recommend(user_id="ann", include_seen=True, limit=2)
    rest = await habits(grocer, include_seen=True, page_token=first["next_page_token"])
    assert ids(first)[0] == "i1" and rest == [item for item in ("i2", "i3") if item not in ids(first)]
