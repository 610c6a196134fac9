import time
from contextlib import closing

import numpy as np
import pytest

from recascade.registry.models import DOCUMENT, Models, Switch
from recascade.serving import telemetry
from recascade.store import open_store
from recascade.store.documents import update_json
from tests.harness import in_process
from tests.quality.support import DAY, START, Replica


def busy(overview):
    return [step for step in overview["steps"] if step["funnel"]["lists"] or step["funnel"]["clicks"]]


async def test_late_clicks_count_at_their_lists_time_and_a_purchase_at_its_own(folder):
    replica = Replica(folder, now=START + 9.9)
    tokens = [replica.show([1, 2]) for _ in range(50)]
    replica.now += 300
    replica.show([1, 2])
    for user, token in enumerate(tokens):
        replica.act(token, 1, "impression", str(user))
        replica.act(token, 1, user=str(user))
    replica.buy(1, 5, user="0")
    first, second = (step["funnel"] for step in busy(await replica.overview("QUARTER_HOUR")))
    assert (first["click_through"], first["seen_click_through"], first["revenue"]) == (0.5, 1, 0)
    assert (second["click_through"], second["revenue"]) == (0, 5)


@pytest.mark.parametrize("window", ["QUARTER_HOUR", "DAY", "MONTH", "YEAR"])
async def test_a_young_stores_traffic_is_divided_by_the_time_since_it_began(folder, window):
    replica = Replica(folder, now=START + 5)
    assert "requests_per_second" not in (await replica.overview(window))["total"]
    for _ in range(20):
        for _ in range(3):
            telemetry.calls("http", "Recommend").record("OK", time.perf_counter())
        replica.now += 1
        replica.recorder.fold()
    overview = await replica.overview(window)
    assert (overview["total"]["seconds"], overview["total"]["requests_per_second"]) == (20, 3)
    rates = [step.get("requests_per_second") for step in overview["steps"]]
    assert rates[-1] == 3 and set(rates) == {None, 3}


async def test_the_top_share_is_that_of_the_items_most_shown_whatever_their_popularity(folder):
    replica = Replica(folder, items=200)
    for number in range(100):
        replica.show([198, 199, number, (number + 1) % 100, 100 + number % 50])
    assert (await replica.overview())["total"]["top_1_percent_share"] == pytest.approx(0.4)
    assert (await replica.recorder.stats())["top_1_percent_share"] == pytest.approx(0.4)


async def changes_after(folder, replica, lists_by_model):
    switches = []
    for lists in lists_by_model:
        switches.append(Switch(replica.now, str(len(switches))))
        for items in lists:
            replica.show(items)
        replica.now += 10
    update_json(folder, DOCUMENT, Models, lambda _: Models(switches=switches))
    return (await replica.overview("QUARTER_HOUR"))["model_changes"]


async def test_only_the_model_change_that_raised_the_top_share_is_flagged(folder):
    lists = [[items] * 200 for items in ([0, 1, 2, 3], [0, 4, 5, 6], [0, 1], [1, 2])]
    changes = await changes_after(folder, Replica(folder), lists)
    assert [change["share_rose"] for change in changes] == [False, False, True, False]
    assert (changes[2]["share_before"], changes[2]["share_after"]) == (0.25, 0.5)


async def test_a_lull_after_a_model_change_is_not_taken_for_a_rise(folder):
    rng = np.random.default_rng(0)
    lists = [rng.integers(20_000, size=(number, 10)) for number in (2000, 60)]
    _, change = await changes_after(folder, Replica(folder, items=20_000), lists)
    assert change["share_after"] > change["share_before"] + 0.2 and not change["share_rose"]


async def test_six_weeks_of_history_add_up_in_every_window(store_location):
    """Each day has ten lists of four items, two clicks and a purchase of 12.5. The last day's came an hour ago."""
    first = int(time.time()) - 3600 - 41 * DAY
    with closing(open_store(store_location)) as store:
        replica = Replica(store, now=first)
        for replica.now in range(first, first + 42 * DAY, DAY):
            tokens = [replica.show(range(4), route="similar") for _ in range(10)]
            replica.now += 60
            replica.act(tokens[0], 1)
            replica.act(tokens[1], 2)
            replica.buy(2, 12.5)
            if (replica.now - first) // DAY % 7 == 6:
                await replica.recorder.flush()
    async with in_process(store_location) as api:
        for window, days in (("QUARTER_HOUR", 0), ("DAY", 1), ("MONTH", 30), ("YEAR", 42)):
            overview = await api.overview(window=window)
            funnel, steps = overview["total"]["funnel"], overview["steps"]
            counts = [funnel[name] for name in ("lists", "impressions", "clicks", "conversions", "revenue")]
            assert counts == [days * daily for daily in (10, 40, 2, 1, 12.5)]
            assert [route["revenue"] for route in overview["routes"]] == [12.5 * days] * bool(days)
            assert {step["funnel"]["click_through"] for step in busy(overview)} <= {0.05}
            assert 0 <= (overview["time"] - steps[-1]["start_time"]).total_seconds() < overview["step_seconds"] + 60
        assert overview["total"]["seconds"] == pytest.approx(overview["time"].timestamp() - first, abs=1)
        assert (await api.stats())["credited_revenue"] == 12.5
