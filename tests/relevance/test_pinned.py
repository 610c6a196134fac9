"""NDCG on seeded, generated logs. A change that moves a figure must say why."""

import pytest

from recascade.catalogue.item import StoredItem
from recascade.contracts.ids import item_key
from recascade.contracts.tasks import Task
from recascade.interactions.reading import read_logs
from recascade_app.offline.evaluation.plan import Plan
from recascade_app.offline.evaluation.run import evaluate
from recascade_app.offline.training.replay import Replay, System, split_latest
from recascade_candidates.cooccurrence.checkpoints import counts_of
from recascade_candidates.encoders.embedding_store import EmbeddingStore
from tests.candidates.support import START, tasteful
from tests.relevance import support

PINNED = {
    support.hardware: {"together": 0.506},
    support.grocer: {"again": 0.52},
    support.newspaper: {"recommend": 0.47, "alike": 0.393, "trending": 0.818},
}


@pytest.mark.parametrize("build", PINNED, ids=lambda build: build.__name__)
def test_each_list_holds_its_ndcg_and_matches_counting(new_world, build):
    world = new_world(**support.SETTINGS)
    build(world)
    tasks = evaluate(world.store, world.settings, Plan(questions=800)).tasks
    assert {name: tasks[name].ndcg["cascade"].value for name in PINNED[build]} == pytest.approx(
        PINNED[build], abs=0.015
    )
    for name in PINNED[build]:
        assert tasks[name].ndcg["cascade"].value > 0.99 * tasks[name].ndcg["counting"].value


def test_a_replay_offers_only_what_was_listed_at_the_time(new_world):
    world, events = new_world(), tasteful(1200, tastes=1, size=30)
    world.put(
        [StoredItem(f"t0-{n}") for n in range(1, 30)] + [StoredItem("late", publish_time=1000 * (START + 60 * 1100))]
    )
    world.add(events)
    world.editor.update_facts(catalogue_imported=True)
    world.catalogue.sync()
    settings, split = world.settings, split_latest(read_logs(world.store, world.settings.groups)[0], 200)
    replay = Replay(
        split,
        counts_of(split.past, world.event_weights, settings.neighbours, settings.rules),
        world.catalogue,
        settings,
    )
    system, offered = System(replay, EmbeddingStore.untrained(world.catalogue, "", 100), None, settings), {}
    for task, place, question in replay.questions(
        {Task.RECOMMEND: replay.draw(Task.RECOMMEND, 200)}, 200, lambda _: None
    ):
        offered[place] = system.ask(task, question).query.candidates.keys
    assert [place for place, keys in offered.items() if item_key("late") in keys] == list(range(100, 200))
    assert not any(item_key("t0-0") in keys for keys in offered.values())
