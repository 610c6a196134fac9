"""The register of models and the checkpoint: wrong clocks, requests, rollbacks and what failures leave behind."""

import time
from contextlib import contextmanager

import msgspec
import pytest

from recascade.catalogue.item import StoredItem
from recascade.contracts.errors import FailedPrecondition, Unavailable
from recascade.contracts.ids import item_key
from recascade.registry.migration import retire_format_1
from recascade.registry.models import (
    TRAINING_LEASE,
    ask_for_training,
    read_models,
    rollback,
    training_state,
)
from recascade.store.documents import Lease
from recascade_app.maintenance.rebuild import rebuild
from recascade_app.maintenance.scheduler import _upkeep_is_due, training_is_due
from recascade_app.offline.training import run
from recascade_app.offline.training.run import train_after_import, train_under
from recascade_candidates.cooccurrence.checkpoints import read_checkpoint
from tests.candidates.support import START, Event, baskets
from tests.faults.support import until
from tests.harness import in_process


@pytest.fixture
def world(new_world):
    world = new_world(towers={"epochs": 1})
    world.add(baskets("ab", "ac"))
    return world


@contextmanager
def clock_ahead(seconds):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "time", lambda now=time.time: now() + seconds)
        yield


@pytest.mark.parametrize("seconds", [3600, 10 * 365 * 86_400])
async def test_a_training_under_a_fast_clock_holds_nothing_back(world, seconds):
    store, settings = world.store, world.settings
    with clock_ahead(seconds):
        fast = world.train().version
    async with in_process(world.folder) as api:
        world.put([StoredItem("b", parent_id="c")])  # Only a rebuild moves its earlier events.
        rebuild(store, settings)

        async def moved():
            found = (await api.neighbours(item_id="a"))["neighbours"]
            return [(each["item_id"], each["co_users"]) for each in found] == [("c", 2)]

        await until(moved, "the replica to load the rebuilt counts", 30)
    ask_for_training(store)
    assert training_is_due(store, settings) and training_state(store) == "ASKED"
    assert world.train().version == read_models(store).live
    assert fast in rollback(store)


def test_work_falls_due_after_a_fast_clock(world):
    with clock_ahead(86_400):
        world.train()
    world.add(baskets(*["de"] * 300, prefix="later"))
    assert training_is_due(world.store, world.settings) and _upkeep_is_due(world.store, world.settings, 3600)


def test_a_clock_that_jumps_during_a_training_does_not_lengthen_the_rest(world, monkeypatch):
    def fit_and_jump(*arguments, fit=run.fit):
        monkeypatch.setattr(time, "time", lambda now=time.time: now() + 365 * 86_400)
        return fit(*arguments)

    monkeypatch.setattr(run, "fit", fit_and_jump)
    assert world.train().seconds < 3600


def test_hot_lists_move_on_after_events_under_a_fast_clock(world):
    def hottest_after(item, users):
        counts = world.stream([Event(f"{item}{user}", item, time.time() - START) for user in range(users)], 50)
        return counts.table.keys[counts.popularity.lists["row"][0, 0]]

    with clock_ahead(86_400):
        assert hottest_after("early", 400) == item_key("early")
    assert hottest_after("late", 200) == item_key("late")


def test_the_rebuild_that_began_last_wins_whichever_ends_last(world):
    with clock_ahead(3600):
        earlier = world.checkpoints.rebuild(world.event_weights)
    later = world.checkpoints.rebuild(world.event_weights)
    for snapshot in (earlier, later, earlier):
        world.checkpoints.publish(snapshot)
    checkpoint = read_checkpoint(world.store)
    assert checkpoint.generation == later.generation and world.store.list_files() == [checkpoint.file]


def test_checkpoints_that_were_never_named_are_deleted(world, monkeypatch, tmp_path):
    (left := tmp_path / "left").write_bytes(b"of a publisher that was killed")
    world.store.put_file("checkpoint-0", left)
    world.checkpoints.publish(snapshot := world.checkpoints.rebuild(world.event_weights))
    first, swap = read_checkpoint(world.store), world.store.swap_document

    def full(name, *values):
        if name == "checkpoint":
            raise Unavailable("the store is full")
        return swap(name, *values)

    monkeypatch.setattr(world.store, "swap_document", full)
    with pytest.raises(Unavailable):
        world.checkpoints.publish(snapshot)
    assert read_checkpoint(world.store) == first and world.store.list_files() == [first.file]


def test_asking_twice_gives_one_training(world):
    store = world.store
    ask_for_training(store)
    with clock_ahead(60):
        assert training_state(store) == "UNANSWERED"
    with Lease(store, TRAINING_LEASE) as lease:
        ask_for_training(store)
        assert training_state(store) == "RUNNING"
        train_under(lease, store, world.settings)
    assert training_state(store) == "IDLE" and not training_is_due(store, world.settings)


def test_a_rollback_makes_the_named_model_live_or_changes_nothing(world):
    first, second = (world.train().version for _ in range(2))
    assert read_models(world.store).earlier() == [first]
    third = world.train().version
    with pytest.raises(FailedPrecondition, match=f"live model is now {third}"):
        rollback(world.store, first, live=second)
    with pytest.raises(FailedPrecondition, match=f"earlier models are {second}, {first}"):
        rollback(world.store, "nonesuch")
    assert read_models(world.store).live == third
    rollback(world.store, first, live=third)
    assert read_models(world.store).live == first


def test_an_import_that_brings_nothing_keeps_the_live_model_and_a_rollback(world):
    def restart(events=()):
        before = world.store.totals().events
        if events:
            world.add(events)
        train_after_import(world.store, world.settings, before)
        return read_models(world.store).live

    assert (first := restart()) == restart() != ""
    assert restart(baskets("bc", prefix="second")) != first
    rollback(world.store)
    world.add(baskets("cd", prefix="live"))
    assert restart() == first
    assert restart(baskets("de", prefix="third")) != first


def test_a_format_1_register_keeps_its_results_and_asks_for_a_training(world):
    version, store = world.train().version, world.store
    metrics = {"questions": 9, "ndcg": 0.5, "coverage": 1, "top_1_percent_share": 0}
    models = msgspec.json.decode(before := store.read_document("models"))
    del models["records"][0]["tasks"]
    models["records"][0] |= {"learned_blend": True, "verdict": metrics, "rival": None}
    store.swap_document("models", before, msgspec.json.encode(models | {"wanted": 5}))
    for _ in range(2):
        retire_format_1(store)
    models = read_models(store)
    result = models.record(version).tasks["recommend"]
    assert (result.learned, result.metrics.ndcg, models.live, models.earlier()) == (True, 0.5, "", [])
    assert not store.list_files() and not read_checkpoint(store) and training_is_due(store, world.settings)
    assert world.train().version == read_models(store).live
