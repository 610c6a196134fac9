"""From a training to a live model: judging, deletions, rollback and retention."""

import shutil
import time

import numpy as np
import pytest

from recascade.contracts.cascade import Ranked
from recascade.contracts.errors import FailedPrecondition
from recascade.contracts.features import ITEM
from recascade.contracts.ids import item_key
from recascade.registry import array_file
from recascade.registry.models import file_name, read_models, rollback
from recascade_app.offline.training.run import TrainingReport
from recascade_ranking.ranker import Ranker
from tests.candidates.support import QUICK, START, Event, World, baskets, neighbours, tasteful
from tests.harness import ids, in_process

JUDGED = QUICK | {"training": {"held_out": 0.4}, "blend_training": {"least_questions": 10**6}}
"""Enough questions to judge a model on a small log, and no time spent on a blend."""


def trails(users):
    """Each user walks eight steps along one ring of items, which a learned blend foresees better than the fixed one."""
    firsts = np.random.default_rng(0).integers(60, size=users)
    walks = [[str((first + step) % 60) for step in range(8)] for first in firsts]
    return baskets(*walks)


def arrays_of(world, record):
    return array_file.load(world.store, file_name(record.version)).arrays


def differing(ours, theirs):
    return [name for name in theirs if ours[name].tobytes() != theirs[name].tobytes()]


def result(record):
    return record.tasks["recommend"]


def live(world):
    return read_models(world.store).live


@pytest.fixture
def spoil(monkeypatch):
    """From its call on, a new model ranks by this function of the query, and the live one stays as it is."""

    def install(relevance):
        class Spoilt(Ranker):
            def rank(self, query):
                scores = relevance(self.relevance(query), query)
                order = np.argsort(-scores)[: query.limit]
                return Ranked(order, scores[order])

        monkeypatch.setattr("recascade_app.offline.training.fitting.Ranker", Spoilt)

    return install


def upside_down(relevance, query):
    return 1 / (relevance + 1e-6)


@pytest.fixture(scope="module")
def trained_once(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("trained"), **JUDGED)
    world.add(tasteful(2400))
    world.train()
    world.store.close()
    return world.folder


@pytest.fixture
def world(trained_once, tmp_path):
    """A live model, and 2,400 events that it has not seen."""
    world = World(shutil.copytree(trained_once, tmp_path / "store"), **JUDGED)
    world.add(tasteful(2400, 1, start=200_000, prefix="later"))
    yield world
    world.store.close()


def test_too_little_data_keeps_the_fixed_blend_and_enough_learns_one(new_world):
    world, events = new_world(**QUICK), trails(500)
    world.add(events[:1500])
    small = world.train()
    assert not result(small).learned and "fixed" in TrainingReport(small).summary()
    world.add(events[1500:])
    large = world.train()
    assert result(large).learned and large.promoted and result(large).metrics.ndcg > 0.8
    assert live(world) == large.version


def test_a_clearly_worse_model_is_held_back_but_the_counts_are_renewed(world, spoil):
    first = live(world)
    spoil(upside_down)
    record = world.train()
    assert not record.promoted and "clearly worse" in TrainingReport(record).summary()
    assert (
        result(record).metrics.ndcg < result(record).champion.ndcg
        and result(record).metrics.questions == result(record).champion.questions
    )
    assert live(world) == first
    assert [name for name in world.store.list_files() if name.startswith("model")] == [file_name(first)]
    assert world.checkpoints.latest(world.event_weights).generation == 2


def test_a_model_that_piles_on_the_top_items_is_held_back(world, spoil):
    spoil(lambda relevance, query: query.candidates.features[ITEM.popularity] ** 4 + 1e-6)
    record = world.train(training={"held_out": 0.4, "tolerance": 1, "top_share_jump": 0.05})
    assert not record.promoted and "top 1%" in record.reason


def test_an_old_model_is_not_judged_on_events_that_it_learned(new_world, spoil):
    """Not even on those that a fast clock dated ahead, or it could hold its place for ever."""
    world = new_world(**JUDGED)
    world.add([e._replace(time=time.time() - START + e.time / 10) for e in tasteful(3600)])
    world.train()
    world.add([Event("late", "t0-0")])
    spoil(upside_down)
    record = world.train()
    assert record.promoted and result(record).champion is None


def test_an_old_model_gives_way_when_tastes_move_on(world):
    world.add([e._replace(item=f"new-{e.item}") for e in tasteful(2400, 2, start=400_000, prefix="newest")])
    record = world.train()
    assert record.promoted and result(record).metrics.ndcg > 0.2 and result(record).champion.questions >= 200


def test_a_deleted_user_forces_a_worse_model_in(world, spoil):
    world.repository.delete_user("u:user0")
    spoil(upside_down)
    record = world.train()
    assert record.promoted and "deleted user" in record.reason and live(world) == record.version


def test_the_same_data_gives_the_same_model_so_a_deleted_user_leaves_no_trace(new_world):
    events, plain, visited = trails(200), *(new_world(training={"held_out": 0.4}, **QUICK) for _ in range(2))
    plain.add(events)
    visited.add(events[::-1])
    visited.add(baskets(["0", "20", "40"], prefix="gone"))
    with_user = arrays_of(visited, visited.train())
    visited.repository.delete_user("u:gone0")
    expected, found = arrays_of(plain, record := plain.train()), arrays_of(visited, visited.train())
    assert result(record).learned and differing(with_user, expected) and not differing(found, expected)
    assert item_key("20") not in visited.checkpoints.latest(visited.event_weights).counts.neighbours(item_key("0"))[0]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "sections",
    [
        {"towers": {"epochs": 1, "learning_rate": 1e300}},
        {"blend_training": {"least_questions": 1, "learning_rate": 1e300}},
    ],
    ids=["towers", "blend"],
)
def test_a_training_that_diverges_leaves_the_old_model(world, sections):
    first = live(world)
    with pytest.raises(FailedPrecondition, match="non-finite"):
        world.train(**sections)
    assert live(world) == first


async def test_the_last_models_are_kept_and_rolled_back_to(new_world):
    world = new_world()
    world.add(baskets("ab", "ac"))
    with pytest.raises(FailedPrecondition, match="no earlier model"):
        rollback(world.store)
    versions = [world.train().version for _ in range(4)]
    assert {name for name in world.store.list_files() if name.startswith("model")} == {*map(file_name, versions[1:])}
    assert versions[2] in rollback(world.store)
    async with in_process(world.folder) as api:
        answer = await api.recommend(user_id="user0")
        assert (answer["model_version"], ids(answer)) == (versions[2], ["c"])

    world.train()
    assert versions[2] in rollback(world.store), "the model that was rolled back from must not return"
    assert versions[1] in rollback(world.store)
    with pytest.raises(FailedPrecondition, match="no earlier model"):
        rollback(world.store)
    assert [switch.rollback for switch in read_models(world.store).switches[-4:]] == [True, False, True, True]


def test_old_events_are_dropped_only_when_a_retention_is_set(new_world):
    world = new_world()
    world.add(baskets("ab", "ab") + baskets("cd", start=time.time() - START - 86_400))
    assert world.train().events == 6
    assert world.train(events={"retention_days": 2}).events == world.store.totals().events == 2
    assert list(neighbours(world.checkpoints.latest(world.event_weights).counts, "c", "abd")) == ["d"]
