"""Hot lists, and the clock of traffic that ages them."""

import math
import time
from collections import Counter

import numpy as np
import pytest

from recascade.contracts.ids import item_key
from recascade_candidates.cooccurrence.layout import HORIZONS, HOT_LENGTH
from tests.candidates.support import QUICK, START, Event, baskets, tasteful
from tests.harness import ids, in_process


def hot(counts, horizon):
    """{key: score as of now}, hottest first."""
    clock, listed = counts.popularity.clock[0], counts.popularity.lists[horizon]
    listed, scale = (
        listed[listed["score"] > 0],
        2 ** ((clock["base"] - clock["tick"]) * counts.popularity.rates[horizon]),
    )
    return dict(zip(counts.table.keys[listed["row"]].tolist(), (listed["score"] * scale).tolist(), strict=True))


@pytest.mark.parametrize("batch", [37, 4000])
def test_hot_lists_equal_a_plain_loop(new_world, batch):
    random = np.random.default_rng(batch)
    # Enough items to overflow a list, and enough events for the scores to be restated on the way.
    items, actions = (900 * random.random(4000) ** 2).astype(int), random.choice(["view", "cart"], 4000)
    events = [Event(f"user{n}", str(items[n]), 60 * n, actions[n]) for n in range(4000)]
    counts = new_world().stream(events, batch)
    assert counts.popularity.clock["base"] > 0
    for horizon in range(HORIZONS):
        scores = Counter()
        for age, event in enumerate(reversed(events)):
            gain = math.sqrt(4 if event.action == "cart" else 1)
            scores[item_key(event.item)] += gain * 2 ** (-age * counts.popularity.rates[horizon])
        found = hot(counts, horizon)
        assert list(found.values()) == pytest.approx([s for _, s in scores.most_common(HOT_LENGTH)], 1e-3, 1e-9)
        assert found == pytest.approx({key: scores[key] for key in found}, 1e-3, 1e-9)


def test_a_late_event_arrives_aged(new_world):
    world = new_world()
    world.stream([Event(f"user{n}", f"item{n % 50}", 60 * n) for n in range(1000)], 100)
    world.stream([Event("slow", "late", 60 * 520), Event("quick", "prompt", 60 * 1000)], 1)
    for counts in (world.streamed(), world.rebuilt()):
        scores, half_life = hot(counts, 1), 1 / counts.popularity.rates[1]
        assert scores[item_key("late")] == pytest.approx(2 ** (-480 / half_life), 0.2)
        assert scores[item_key("prompt")] == pytest.approx(1, 0.1)


def test_a_user_heats_an_item_once_a_day_and_a_dislike_never(new_world):
    events = [Event("a", "x", second) for second in range(50)] + [
        Event("a", "x", 86_400),
        Event("b", "y", 9, "dislike"),
    ]
    assert hot(new_world().stream(events, 10), HORIZONS - 1) == {item_key("x"): 2}


def test_a_merge_does_not_heat_items_again(new_world):
    world = new_world()
    world.add(baskets("x", "y"))
    world.repository.merge("u:user0", "u:user1")
    assert hot(world.streamed(), HORIZONS - 1) == {item_key("x"): 1, item_key("y"): 1}


async def test_one_click_today_leaves_the_lists_of_an_old_log_as_they_were(new_world):
    world = new_world(lists={"diversity": 0}, **QUICK)
    world.add(tasteful(5000))
    world.train()

    async def lists():
        async with in_process(world.folder, **world.sections) as api:
            answers = [await api.recommend(user_id=f"user{user}") for user in range(40)]
            return [ids(answer) for answer in (*answers, await api.trending(), await api.similar(item_ids=["t1-0"]))]

    def on_taste(found):
        return np.mean([item.startswith(f"t{user % 8}-") for user in range(40) for item in found[user]])

    before = await lists()
    world.add([Event("newcomer", "t0-20", time.time() - START)])
    after = await lists()
    assert all(len({*old} & {*new}) >= 8 for old, new in zip(before, after, strict=True))
    assert on_taste(after) >= on_taste(before) - 0.02 > 0.8

    world.train()
    retrained = await lists()
    assert on_taste(retrained) >= on_taste(before) - 0.05
    assert len({*before[40]} & {*retrained[40]}) >= 7


def test_a_crawler_neither_fills_nor_ages_the_hot_lists(new_world):
    events, world = tasteful(3000), new_world()
    crawl = [Event("crawler", f"page{n}", events[-1].time + n / 10) for n in range(2000)]
    for counts in (world.stream(events + crawl, 250), world.rebuilt()):
        assert counts.popularity.clock["tick"] == len(events) + 100
        assert set(list(hot(counts, 2))[:10]) <= {item_key(event.item) for event in events}
