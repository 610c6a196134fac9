"""What bounds the counts' size and work: the combiner, the row cap, the budget, pruning, and the rule for bots."""

import numpy as np
import pytest

from recascade.contracts.ids import item_key, item_keys
from recascade.interactions.changes import unpack
from recascade_candidates.cooccurrence.layout import CELL_BYTES
from tests.candidates.support import EXACT, Event, baskets, neighbours, records_of, tasteful


def test_the_combiner_writes_a_hot_pair_once_per_batch(new_world):
    world = new_world()
    # Fifty users make 100 updates, of two cells.
    assert world.stream(baskets(*["ab"] * 50), 100).totals["saved"] == 98
    assert world.stream(baskets("cd", prefix="other"), 100).totals["saved"] == 98


def test_a_capped_row_keeps_its_strongest_neighbours(new_world):
    strong, weak = [f"strong{n}" for n in range(6)], [f"weak{n}" for n in range(200)]
    events = baskets(*[["hub", item] for item in strong * 8 + weak[:100] + strong * 2 + weak[100:]])
    world = new_world(neighbours={"row_cap": 16})
    for counts in (world.stream(events, 14), world.rebuilt()):
        found = neighbours(counts, "hub", strong + weak)
        assert len(found) <= 16
        assert {item: users for item, (_, users) in list(found.items())[:6]} == dict.fromkeys(strong, 10)


def test_the_budget_lowers_the_cap_and_rows_stay_apart(new_world):
    events = tasteful(6000, tastes=3, size=100, length=20)
    world, exact = new_world(neighbours={"memory_mb": 0.2}), new_world(neighbours=EXACT)
    truth, names = exact.stream(events, 6000), {event.item for event in events}
    assert truth.rows.items["length"].sum() * CELL_BYTES > 0.5 * 2**20
    for counts in (world.stream(events, 100), world.rebuilt()):
        assert counts.rows.columns.nbytes + counts.rows.cells.nbytes <= 0.2 * 2**20
        assert 8 < counts.totals["cap"][0] < 100
        for item in sorted(names)[::10]:
            found, true = neighbours(counts, item, names), neighbours(truth, item, names)
            assert found and all(users <= true[other][1] for other, (_, users) in found.items())


def test_a_request_between_any_two_steps_of_growing_or_compacting_finds_whole_rows(new_world):
    events, world = tasteful(6000, tastes=12, size=50, length=20), new_world(neighbours={"memory_mb": 0.2})
    world.add(events)
    counts, names, errands = world.snapshot.counts, sorted({event.item for event in events}), 0
    taste_of = {item_key(name): name.partition("-")[0] for name in names}
    for errand in counts.applying(unpack([entry.change for entry in world.store.read_feed([0, 0], 9)]), 512):
        if errand:
            errand()
            errands += 1
        for key in list(taste_of)[::40]:
            found = counts.neighbours(key)[0].tolist()
            assert len(set(found)) == len(found) and {taste_of[other] for other in found} <= {taste_of[key]}
    assert errands > 2 and len(found) > 4


def test_a_checkpoint_holds_everything(new_world):
    events, world = tasteful(3000), new_world(groups={"min_users": 2})
    world.repository.set_attributes({f"u:user{user}": {"team": str(user % 3)} for user in range(250)})
    world.stream(events[:2000], 200)
    world.checkpoints.publish(world.snapshot)
    world.add(events[2000:])
    loaded, followed = world.checkpoints.latest(world.event_weights).counts, world.streamed()
    for name, array in followed.popularity._asdict().items():
        assert np.array_equal(array, getattr(loaded.popularity, name)), name
    for key in item_keys({event.item for event in events}):
        assert all(map(np.array_equal, loaded.neighbours(key), followed.neighbours(key)))


def hopeless_pair():
    """p and q each have a close friend, and then meet often, yet far too seldom to displace it."""
    return baskets(*["pa", "qb"] * 400, *["pq"] * 60)


def test_pruning_drops_a_hopeless_pair_both_ways_and_skips_its_updates(new_world):
    world = new_world(neighbours={"pruning_top": 1})
    counts = world.stream(hopeless_pair(), 20)
    assert [list(neighbours(counts, item, "pqab")) for item in "pq"] == [["a"], ["b"]]
    assert counts.totals["pruned"] == 1
    skipped = int(counts.totals["skipped"][0])
    assert skipped > 0

    world.checkpoints.publish(world.snapshot)
    world.snapshot = world.checkpoints.latest(world.event_weights)
    counts = world.stream(baskets("pq", "qp", "pq", prefix="late"), 2)
    assert counts.totals["skipped"] == skipped + 6
    assert "q" not in neighbours(counts, "p", "pqab")

    assert neighbours(world.rebuilt(), "p", "pqab")["q"] == (pytest.approx(63 / 463), 63)


@pytest.mark.parametrize("config", [{"pruning_top": 2}, {"pruning_top": 1, "pruning_delta": 0}])
def test_pruning_spares_the_top_list_and_can_be_turned_off(new_world, config):
    counts = new_world(neighbours=config).stream(hopeless_pair(), 20)
    assert neighbours(counts, "p", "pqab")["q"][1] == 60
    assert counts.totals["pruned"] == counts.totals["skipped"] == 0


@pytest.mark.parametrize(("distinct", "bend"), [(200, 0.25), (20_000, 0)])
def test_a_bot_weighs_as_one_user_or_as_none(new_world, distinct, bend):
    events, world = tasteful(6000), new_world()
    names = sorted({event.item for event in events})
    before = neighbours(world.stream(events, 6000), "t0-0", names)

    clicks = np.repeat(records_of([Event("bot", "")]), 100_000)
    targets = np.array(item_keys([*names, *map(str, range(distinct - len(names)))]))
    clicks["key"], clicks["event_id"] = np.random.default_rng(0).choice(targets, len(clicks)), np.arange(1, 100_001)
    clicks["time"] += 1000 * np.arange(len(clicks))
    for part in np.split(clicks, [4000, 8000]):
        world.repository.add_events(["u:bot"], np.array([len(part)]), part)
    for counts in (world.streamed(), world.rebuilt()):
        keys, similarities, _ = counts.neighbours(item_key("t0-0"))
        assert set(keys[:20]) <= set(item_keys(before))
        after = dict(zip(keys, similarities, strict=True))
        assert all(after[item_key(item)] == pytest.approx(sim, bend) for item, (sim, _) in list(before.items())[:10])
