"""Lists that may repeat start with what the visitor comes back to."""

from itertools import takewhile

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
    """Those of the items bought more than once that lead the list."""
    answer = await api.recommend(user_id="ann", explain=True, **options)
    assert len(set(ids(answer))) == options.get("limit", 10)
    leading = list(takewhile(lambda item: "habit" in item["explanation"]["sources"], answer["items"]))
    return [item["item_id"] for item in leading if item["item_id"] in ("i1", "i2", "i3")]


async def test_habits_come_first_the_most_frequent_leading(grocer):
    assert await habits(grocer, include_seen=True) == ["i1", "i2", "i3"]
    assert await habits(grocer, include_seen=True, limit=2) == ["i1", "i2"]
    assert await habits(grocer, seen_within_days=0.5) == ["i1", "i2", "i3"]


async def test_what_was_bought_leads_what_was_only_viewed(grocer):
    for days in range(1, 9):
        await grocer.write_events(events=events("ann", ["i20"], timestamp=moment(days=-days)))
    assert ids(await grocer.recommend(user_id="ann", include_seen=True))[:3] == ["i1", "i2", "i3"]


async def test_a_seen_item_is_no_habit(grocer):
    assert await habits(grocer) == await habits(grocer, seen_actions=["purchase"]) == []


async def test_habits_keep_to_every_other_rule(grocer):
    odd = {"attribute": "aisle", "any_of": ["1"]}
    assert await habits(grocer, include_seen=True, filters=[odd]) == ["i1", "i3"]
    assert (await habits(grocer, include_seen=True, boosts=[{"filter": odd, "factor": 0.1}]))[0] == "i2"
    assert await habits(grocer, include_seen=True, exclude_item_ids=["i1"]) == ["i2", "i3"]
    await grocer.patch_items(items=[{"item_id": "i1", "hidden": True}])
    await grocer.write_events(events=events("ann", ["i2"], action="dislike"))
    assert await habits(grocer, include_seen=True) == ["i3"]


async def test_a_later_page_goes_on_with_the_habits_that_are_left(grocer):
    first = await grocer.recommend(user_id="ann", include_seen=True, limit=2)
    assert ids(first) == ["i1", "i2"]
    assert await habits(grocer, include_seen=True, page_token=first["next_page_token"]) == ["i3"]
