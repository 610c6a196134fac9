"""Generated data in which groups differ."""

import numpy as np
import pytest

from benchmarks.mass import group_signal_ndcg
from recascade.interactions.groups import GroupsConfig, groups_of
from recascade.interactions.reading import read_logs
from recascade_app.offline.training.replay import split_latest
from tests.candidates.support import QUICK, baskets, tasteful
from tests.harness import ids, in_process, settings_for

COUNTRIES = ("SE", "JP", "BR", "KE")


def live_in_turn(world, users):
    world.repository.set_attributes({f"u:user{user}": {"country": COUNTRIES[user % 4]} for user in range(users)})


@pytest.mark.parametrize("trained", [False, True])
async def test_a_newcomer_gets_their_groups_items(new_world, trained):
    world = new_world(**QUICK)
    live_in_turn(world, 500)
    world.add(tasteful(4000, tastes=4, length=8))
    if trained:
        world.train()
    async with in_process(world.folder, **world.sections) as api:
        for taste, country in enumerate(COUNTRIES):
            await api.put_users(users=[{"user_id": f"new-{country}", "attributes": {"country": country}}])
            for who in ({"user_id": f"new-{country}"}, {"context": {"country": country.lower()}}):
                answer = await api.recommend(**who, diversity=0)
                assert answer["stage"] == "COLD"
                # What is hottest with everyone may take a few of the lower places.
                own = [item.startswith(f"t{taste}-") for item in ids(answer)]
                assert all(own[:3]) and sum(own) >= 7
        assert len({item[:2] for item in ids(await api.recommend(context={"country": "FR"}))}) > 1


async def test_the_context_of_events_forms_groups_too(new_world):
    world = new_world()
    async with in_process(world.folder, **world.sections) as api:
        events = [
            {"session_id": f"{device}{n}", "item_id": f"{device}-{n % 3}", "context": {"device": device}}
            for n in range(60)
            for device in ("phone", "desk")
        ]
        await api.write_events(events=events)
    async with in_process(world.folder, **world.sections) as api:
        for device in ("phone", "desk"):
            found = ids(await api.trending(context={"device": device}, limit=3, diversity=0))
            assert sorted(found) == [f"{device}-{n}" for n in range(3)]


def test_group_neighbours_beat_global_ones(new_world):
    # Everybody starts on one of the same few items, but what follows it depends on the country.
    starts, world = np.random.default_rng(0).integers(10, size=2000), new_world()
    live_in_turn(world, 2000)
    world.add(baskets(*[[f"start{start}", f"after{start}-{user % 4}"] for user, start in enumerate(starts)]))
    world.catalogue.sync()

    def ndcg(**groups):
        settings = settings_for(world.folder, groups=groups)
        logs = read_logs(world.store, settings.groups)[0]
        return group_signal_ndcg(split_latest(logs, 400), world.catalogue, settings).mean()

    # Without groups the right one of four comes at a random place: (1 + 0.63 + 0.5 + 0.43) / 4 = 0.64.
    assert ndcg(by=[]) == pytest.approx(0.64, abs=0.07)
    assert ndcg() > 0.95


def test_a_label_is_not_crowded_out_of_the_groups_by_a_customers_particulars():
    particulars = {f"address_{n}": f"{n} Long Street" for n in range(9)}
    (zone,) = groups_of({"zone": "north"}, GroupsConfig())
    assert zone in groups_of(particulars | {"zone": "north"}, GroupsConfig())
