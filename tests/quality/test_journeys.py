"""The rules that join a purchase to a click and to an arm."""

import random
from collections import Counter

import pytest

from recascade_gateway.analytics.journey import MOST_CLICKS, unpack
from tests.quality.support import DAY, START, Replica, between

EXPERIMENTS = {"test": between("home", "varied")}


async def test_the_last_click_before_the_purchase_earns_it(folder):
    replica = Replica(folder)
    for route in ("recommend", "similar", "trending"):
        replica.now += 100.5
        replica.act(replica.show([1], route=route), 1)
    replica.buy(1, 19.99, at=START + 250.5)
    revenue = {route["name"]: route["revenue"] for route in (await replica.overview())["routes"]}
    assert revenue == {"recommend": 0, "similar": 19.99, "trending": 0}


@pytest.mark.parametrize(
    ("bought", "credited"),
    [
        (START + 30.4, 0),
        (START + 29, 0),
        (START + 30, 1),  # to the second
        (START, 1),  # to the minute
        (START // DAY * DAY, 1),  # a date
        (START // DAY * DAY - DAY, 0),
        (START + 7 * DAY + 30.4, 1),
        (START + 7 * DAY + 30.6, 0),
    ],
)
async def test_an_order_imported_weeks_later_must_fall_within_the_window(folder, bought, credited):
    replica = Replica(folder, now=START + 30.5)
    replica.act(replica.show([1, 2]), 1)
    replica.now += 20 * DAY
    replica.act(replica.show([3]), 3)
    replica.buy(1, at=bought)
    replica.buy(2, at=bought)
    assert await replica.funnel("conversions", "revenue") == (credited, 0)


async def test_a_click_earns_once_and_a_refund_takes_it_back_long_after(folder):
    replica = Replica(folder)
    replica.act(replica.show([1]), 1)
    for _ in range(2):
        replica.now += 100
        replica.buy(1, 0.1)
    assert await replica.funnel("conversions", "revenue") == (1, 0.1)
    replica.now += 90 * DAY
    replica.act(replica.show([2]), 2)
    replica.refund(1)
    assert await replica.funnel("clicks", "conversions", "revenue") == (2, 0, 0)


async def test_a_refund_takes_the_credit_back_behind_a_wholesale_order(folder):
    replica = Replica(folder, experiments=EXPERIMENTS)
    replica.act(replica.show([0], scenario="home", user="ada"), 0, user="ada")
    for item in range(600):
        replica.now += 1.001
        replica.buy(item, 2, user="ada")
    replica.refund(0, user="ada")
    (arm,) = [arm for arm in (await replica.result())["arms"] if arm["visitors"]]
    assert await replica.funnel("conversions", "revenue") == (0, 0) and arm["revenue"] == 2 * 599


async def test_a_keen_visitors_tracking_is_bounded_and_their_totals_stay_right(folder, monkeypatch):
    monkeypatch.setattr("recascade_gateway.analytics.journey.MOST_PURCHASES", 200)
    replica, orders = Replica(folder, items=1, experiments=EXPERIMENTS), 76
    for order in range(orders):
        replica.now += 3600.001
        for item in range(3 * order, 3 * order + 3):
            replica.act(replica.show([item], scenario="home", user="ada"), item, user="ada")
            replica.now += 1.001
            replica.buy(item, 2, user="ada")
    kept = unpack(replica.trackings["ada"])
    assert (len(kept.clicks), len(kept.purchases)) == (MOST_CLICKS, 200)
    assert len(replica.trackings["ada"]) < 25_000

    replica.trackings["ada"] = replica.recorder.tracker.forget(replica.trackings["ada"], 1000 * replica.now + 1)
    assert not unpack(replica.trackings["ada"]).purchases
    replica.now += DAY
    replica.buy(0, 2, user="ada")
    (arm,) = [arm for arm in (await replica.result())["arms"] if arm["visitors"]]
    assert (arm["buyers"], arm["orders"], arm["revenue"]) == (1, orders + 1, 6 * orders + 2)
    assert await replica.funnel("conversions") == (3 * orders,)


@pytest.mark.parametrize("seed", range(5))
async def test_any_order_of_events_merges_and_refunds_gives_what_a_plain_count_does(folder, seed):
    rng, replica = random.Random(seed), Replica(folder, experiments=EXPERIMENTS)
    people = {str(number): {"first": [], "clicks": [], "bought": []} for number in range(30)}
    on_their_way = []
    for _ in range(500):
        replica.now += rng.choice([20, 400, 2000]) + 0.001
        name, item, deed = rng.choice(list(people)), rng.randrange(3), rng.random()
        person = people[name]
        if deed < 0.4:
            route = rng.choice(["recommend", "similar"])
            token = replica.show(range(3), route=route, scenario="home", user=name)
            person["first"].append((replica.now, replica.choice.arm))
            replica.act(token, item, user=name)
            person["clicks"].append((replica.now, item, route))
        elif deed < 0.75:
            on_their_way.append((name, item, rng.randrange(1, 100), replica.now))
        elif deed < 0.85:
            rng.shuffle(on_their_way)
            for name, item, value, time in (order for order in on_their_way if order[0] in people):
                replica.buy(item, value, name, time)
                people[name]["bought"].append((time, item, value))
            on_their_way.clear()
        elif deed < 0.96:
            replica.refund(item, name)
            person["bought"] = [line for line in person["bought"] if line[1] != item]
        elif name != (target := rng.choice(list(people))):
            replica.merge(name, target)
            people[target] = {part: people[target][part] + own for part, own in people.pop(name).items()}

    revenue, arms = Counter(), {"a": Counter(), "b": Counter()}
    for person in people.values():
        earned = {}
        for time, item, value in sorted(person["bought"]):
            if clicks := [one for one in person["clicks"] if one[1] == item and 0 <= time - one[0] <= 7 * DAY]:
                earned.setdefault(max(clicks), value)
        for (_, _, route), value in earned.items():
            revenue[route] += value
        if person["first"]:
            since, arm = min(person["first"])
            lines = sorted(line for line in person["bought"] if line[0] >= since)
            orders = sum(line[0] - before > 600 for line, before in zip(lines, [0] + [one[0] for one in lines]))  # noqa: B905
            arms[arm].update(visitors=1, buyers=bool(lines), orders=orders, revenue=sum(line[2] for line in lines))
    assert {route["name"]: route["revenue"] for route in (await replica.overview("YEAR"))["routes"]} == revenue
    for arm in (await replica.result())["arms"]:
        expected = arms[arm["funnel"]["name"]]
        assert expected["orders"] and {field: arm[field] for field in expected} == expected


async def test_a_merge_that_is_repeated_after_a_crash_counts_once(folder):
    replica = Replica(folder, experiments=EXPERIMENTS)
    replica.act(replica.show([1], scenario="home", user="guest"), 1, user="guest")
    replica.buy(1, 30, user="ada")
    replica._update("ada", absorbed=replica.trackings["guest"])
    replica.merge("guest", "ada")
    assert await replica.funnel("clicks", "conversions", "revenue") == (1, 1, 30)
    assert sorted((arm["visitors"], arm["revenue"]) for arm in (await replica.result())["arms"]) == [(0, 0), (1, 30)]
