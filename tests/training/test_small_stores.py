"""Tiny and odd stores train and serve, and ratings find their scale."""

import math

import numpy as np
import pytest

from recascade.catalogue.item import StoredItem
from recascade.contracts.errors import FailedPrecondition, InvalidArgument
from tests.candidates.support import QUICK, Event, baskets, tasteful
from tests.harness import ids, in_process

ODD = {
    "catalogue only": [],
    "one event": [Event("user0", "a")],
    "one rating": [Event("user0", "a", 0, "rating", 4)],
    "one dislike": [Event("user0", "a", 0, "dislike")],
    "only dislikes": [event._replace(action="dislike") for event in tasteful(1200)],
    "one instant": [event._replace(time=0) for event in tasteful(1200)],
    "one item": baskets(*["a"] * 1200),
    "one user": baskets(map(str, range(1200))),
    "one user's repeats": baskets("ab" * 600),
    "equal ratings": [event._replace(rating=3) for event in tasteful(1200)],
    "ratings only lately": [e._replace(rating=n % 5 + 1) if n > 1100 else e for n, e in enumerate(tasteful(1200))],
}


@pytest.mark.parametrize("name", ODD)
async def test_an_odd_store_trains_and_serves(new_world, name):
    world = new_world(**QUICK)
    world.put([StoredItem("x", "red shoe"), StoredItem("y", "blue shoe")])
    world.add(ODD[name])
    record = world.train()
    assert record.promoted and not record.tasks["recommend"].learned and record.events == len(ODD[name])
    async with in_process(world.folder) as api:
        for answer in (await api.recommend(user_id="user0"), await api.trending(), await api.similar(item_ids=["x"])):
            assert ids(answer) and all(math.isfinite(item["score"]) for item in answer["items"])
            assert (answer["model_version"], answer["degraded"]) == (record.version, False)
        predictions = (await api.predict(user_id="user0", item_ids=["x", "unknown"]))["predictions"]
        assert [1 <= prediction["rating"] <= 5 for prediction in predictions] == [True, True]


def test_an_empty_store_says_what_to_do(new_world):
    with pytest.raises(FailedPrecondition, match="recascade import"):
        new_world().train()


async def rate(world, ratings, users):
    events = [{"user_id": str(n % users), "item_id": str(n // users), "rating": r} for n, r in enumerate(ratings)]
    async with in_process(world.folder, **world.sections) as api:
        await api.write_events(events=events)
    world.train()
    world.catalogue.sync()
    return world.settings.rules.rating_scale(world.catalogue.facts)


async def test_ratings_sent_through_the_api_settle_their_scale(new_world):
    world = new_world(**QUICK)
    assert await rate(world, np.resize([7, 8, 9, 9], 60).tolist(), 10) == (1, 10)
    async with in_process(world.folder) as api:
        assert 7 < (await api.predict(user_id="1", item_ids=["2"]))["predictions"][0]["rating"] < 9
    assert await rate(world, [0, 10], 2) == (0, 10)
    with pytest.raises(InvalidArgument, match="outside 0 to 10"):
        await rate(world, [11], 1)


@pytest.mark.parametrize(("first", "users"), [([0, 1], 2), ([3, 4, 2], 3), ([8, 9], 2), ([2, 3] * 30, 1)])
async def test_a_handful_of_ratings_or_raters_refuses_no_later_rating(new_world, first, users):
    world = new_world(**QUICK)
    world.add(tasteful(240))
    await rate(world, first, users)
    assert await rate(world, list(range(0, 100, 4)), 25) == (0, 100)


async def test_a_scale_in_the_config_stands(new_world):
    assert await rate(new_world(events={"rating_scale": (0, 20)}, **QUICK), [3, 4] * 20, 10) == (0, 20)
