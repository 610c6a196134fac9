"""An item that a visitor keeps ignoring sinks for them, and comes back with time."""

import numpy as np
import pytest

from recascade.interactions.records import IMPRESSION
from recascade.kernels.key_table import SLOT
from recascade_gateway.selection.kernels import fatigue
from tests.harness import ids
from tests.lists.support import ROUTES, ask, events, moment, numbered

NAMES = [f"i{n}" for n in range(300)]


def ignored(user, names, visits, days_ago=0):
    """One visit an hour."""
    times = [moment(days=-days_ago, hours=-visit) for visit in range(visits, 0, -1)]
    return [event for time in times for event in events(user, names, action="impression", timestamp=time)]


async def stock(api):
    """Ten items are far more popular than all the others."""
    await api.put_items(items=numbered(300))
    await api.write_events(events=[e for n in range(50) for e in events(f"u{n}", [*NAMES[:10], NAMES[10 + n]])])


def test_the_factor_by_hand():
    day, keys = 86_400, np.array([5, 6, 7, 8])
    impressions = np.array([(5, 100 * day, 1), (6, 100 * day, 8), (7, 72 * day, 8)], IMPRESSION)
    # exp(-(1 / 3.2)^3), the least factor, and after two halvings exp(-(2 / 3.2)^3).
    expected = [0.970, 1e-6, 0.783, 1]
    assert fatigue(impressions, np.zeros(2, SLOT), keys, 100.0 * day) == pytest.approx(expected, rel=1e-3)
    assert not len(fatigue(impressions, np.zeros(2, SLOT), keys[3:], 100.0 * day))


async def test_after_eight_ignored_visits_half_of_a_list_is_new_for_that_visitor_alone(folder, wiring):
    async with wiring(folder) as api:
        await stock(api)
        for route in ROUTES:
            first = ids(await ask(api, route, NAMES, user_id=route))
            await api.write_events(events=ignored(route, first, 8))
            assert len(set(ids(await ask(api, route, NAMES, user_id=route))) - set(first)) >= 5, route
            assert len(set(ids(await ask(api, route, NAMES, user_id="other"))) - set(first)) <= 2, route


async def test_one_visit_changes_little_and_time_heals(api):
    await stock(api)
    first = ids(await api.trending())
    reloads = events("reloader", first * 8, action="impression")
    await api.write_events(events=reloads + ignored("returner", first, 8, days_ago=60))
    for user in ("reloader", "returner"):
        assert set(ids(await api.trending(user_id=user))) == set(first)


async def test_other_candidates_are_found_when_all_the_usual_ones_have_tired(api):
    await stock(api)
    tired = ids(await api.trending(limit=150))
    await api.write_events(events=ignored("me", tired, 8))
    assert len(set(ids(await api.trending(user_id="me"))) - set(tired)) >= 5


async def test_a_tired_item_is_still_eligible(api):
    await api.put_items(items=numbered(3))
    await api.write_events(events=ignored("me", ["i0", "i1"], 30))
    assert ids(found := await api.recommend(user_id="me"))[0] == "i2" and len(ids(found)) == 3
