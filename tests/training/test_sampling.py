"""A log that is longer than the sample: streamed counts, and models fitted on some of the users."""

import numpy as np
import pytest

from recascade.interactions import reading
from recascade.interactions.reading import LogReader, read_logs
from recascade_app.offline.training import run
from recascade_app.offline.training.run import TrainingReport
from recascade_app.offline.training.sampling import divided
from tests.candidates.support import EXACT, QUICK, Event, World, baskets, tasteful
from tests.training.support import assert_same


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """Six cohorts of users, one after another."""
    world = World(tmp_path_factory.mktemp("long"), neighbours=EXACT, **QUICK)
    for cohort in range(6):
        world.add(tasteful(1200, cohort, start=cohort * 80_000, prefix=f"cohort{cohort}-"))
    yield world
    world.store.close()


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(reading, "_HELD_BYTES", 1)
    monkeypatch.setattr(reading, "BATCH_EVENTS", 2000)


def test_a_rebuild_in_pieces_gives_the_counts_of_one_batch(world, request):
    whole = world.rebuilt()
    request.getfixturevalue("small_pieces")
    assert len(list(LogReader(world.store, world.settings.groups))) > world.store.partitions
    assert_same(world.rebuilt(), whole)


def test_a_clock_wound_from_thinned_times_keeps_the_pace_of_the_exact_one(world, small_pieces, monkeypatch):
    exact = world.rebuilt().popularity
    monkeypatch.setattr("recascade_candidates.cooccurrence.counts._MOST_TIMES", 1000)
    thinned = world.rebuilt().popularity
    assert np.array_equal(thinned.rates, exact.rates)
    assert thinned.clock["tick"] == pytest.approx(exact.clock["tick"], rel=0.005)
    assert thinned.masses[1:5] == pytest.approx(exact.masses[1:5], rel=0.05)


@pytest.mark.parametrize("share", [0.05, 0.25, 0.9])
def test_the_sample_has_its_size_and_every_user_who_was_active_last(world, share):
    logs = read_logs(world.store, world.settings.groups)[0]
    sample, others, rest = divided(logs, share, world.settings)
    assert len(sample.events) == pytest.approx(share * len(logs.events), abs=12)
    assert sorted([*sample.events["time"], *others.events["time"]]) == sorted(logs.events["time"])
    assert set(np.diff(sample.bounds)) == set(np.diff(others.bounds)) == {12}, "a user was cut in two"
    assert rest == (len(others.events), others.events["time"].max())
    assert sample.events["time"][sample.bounds[1:] - 1].min() > rest.latest_event


def test_a_bot_neither_fills_the_sample_nor_holds_the_replay_back(new_world):
    world = new_world(links={"max_user_items": 10})
    world.add(baskets(*["ab"] * 50) + [Event("bot", f"page-{time}", 1000 + time) for time in range(100)])
    sample, _, rest = divided(read_logs(world.store, world.settings.groups)[0], 0.2, world.settings)
    assert np.diff(sample.bounds).tolist() == [2] * 20
    assert rest.latest_event < sample.events["time"].max()


def test_a_training_on_a_sample_replays_on_everyone_s_past_and_publishes_every_event(world, small_pieces, monkeypatch):
    times, fit, pasts = np.sort(read_logs(world.store, world.settings.groups)[0].events["time"]), run.fit, []

    def watched_fit(logs, catalogue, settings, champion, count):
        def watched_count(split):
            counts = count(split)
            pasts.append((np.sort(logs.events["time"][split.future]), counts.rows.items["users"].sum()))
            return counts

        return fit(logs, catalogue, settings, champion, watched_count)

    monkeypatch.setattr(run, "fit", watched_fit)
    monkeypatch.setattr("recascade_app.offline.training.sampling._LEAST_REPLAYED", 0)
    record = world.train(training={"sample_events": 1800, "held_out": 0.5})
    ((future, counted),) = pasts
    assert len(future) > 100 and np.array_equal(future, times[-len(future) :])
    assert counted == len(times) - len(future)
    assert (record.events, record.sampled_events) == (7200, 1800) and "sample of 1,800" in TrainingReport(
        record
    ).summary()
    assert record.tasks["recommend"].metrics.ndcg > 0.2
    assert_same(world.checkpoints.latest(world.event_weights).counts, world.rebuilt())
