"""A profile's summaries, against plain loops."""

import numpy as np

from recascade.interactions.actions import PURCHASE, VIEW
from recascade.interactions.logs import bounds_of
from recascade.interactions.records import DAY_MS, VISIT_GAP_MS, blank_records
from recascade.interactions.summaries import interactions_after, last_interactions_of


def random_log(seed, count=300):
    random, events = np.random.default_rng(seed), blank_records(count)
    events["key"], events["action"] = random.integers(1, 15, count), random.choice([VIEW, PURCHASE], count)
    events["time"] = np.cumsum(random.choice([0, 1000, VISIT_GAP_MS, VISIT_GAP_MS + 1, DAY_MS], count))
    events["progress"] = random.choice([np.nan, *np.linspace(0, 1, 12)], count)
    return events


def summed(events):
    return last_interactions_of(events, bounds_of([len(events)]))[0]


def test_interactions_agree_with_a_plain_loop():
    events = random_log(0)
    interactions = summed(events)
    assert sorted(interactions[["key", "action"]].tolist()) == sorted(set(events[["key", "action"]].tolist()))
    assert (np.diff(interactions["time"]) >= 0).all()
    for record in interactions:
        same_action = events[events["action"] == record["action"]]
        numbers = 1 + np.cumsum(np.diff(same_action["time"], prepend=same_action["time"][0]) > VISIT_GAP_MS)
        own, visits = (array[same_action["key"] == record["key"]] for array in (same_action, numbers))
        assert (record["first"], record["time"]) == (own["time"][0] // 1000, own["time"][-1])
        assert record["days"] == len(set(own["time"] // DAY_MS))
        assert np.array_equal(record["progress"], own["progress"].max(), equal_nan=True)
        assert record["visit"] == visits[-1]
        assert record["visits"] == sum(1 << int(back) for back in set(visits[-1] - visits) if back < 32)


def test_a_summary_with_more_events_is_the_summary_of_them_all():
    events = random_log(1)
    events["rating"][::7] = 3
    for split in (0, 1, 150, 300):
        assert interactions_after(summed(events[:split]), events[split:]).tobytes() == summed(events).tobytes()


def test_a_late_event_leaves_the_records_in_time_order():
    events = random_log(2, 50)
    interactions = interactions_after(summed(events[10:]), events[:10])
    assert (np.diff(interactions["time"]) >= 0).all()
    fields = ["key", "action", "time", "first"]
    assert sorted(interactions[fields].tolist()) == sorted(summed(events)[fields].tolist())
