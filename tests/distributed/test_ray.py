"""The tests share one cluster, and the last takes its second node away."""

import numpy as np
import pytest

from recascade.contracts.errors import FailedPrecondition
from recascade.interactions.changes import contribution
from recascade_app.exporting.job import Job
from recascade_app.exporting.run import export
from recascade_app.maintenance.rebuild import synced_catalogue
from recascade_app.offline.distributed.cluster import connected
from recascade_app.offline.distributed.counting import read_on_ray
from recascade_app.offline.training.fitting import fit
from recascade_app.offline.training.run import train
from recascade_app.runtime.stores import opened
from recascade_candidates.config import NeighboursConfig
from recascade_candidates.cooccurrence.checkpoints import Checkpoints, CountsSnapshot, next_generation
from recascade_candidates.cooccurrence.layout import CELL_BYTES, HORIZONS
from tests.exporting.shop import assert_same_file, lists_in, trained_shop
from tests.training.support import assert_same, sampling


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """The cap is above the catalogue's size, within groups too, and pruning is off."""
    folder = tmp_path_factory.mktemp("shop")
    _, settings = trained_shop(folder, neighbours={"row_cap": 4096, "pruning_delta": 0}, storage={"partitions": 4})
    with opened(settings) as store:
        catalogue = synced_catalogue(store, settings)
        event_weights = settings.rules.event_weights(catalogue)
        yield (
            store,
            settings,
            event_weights,
            Checkpoints(store, settings.neighbours, settings.rules).rebuild(event_weights),
        )


@pytest.fixture(scope="module")
def address(cluster):
    """One connection for all, so that the workers load their kernels once."""
    with connected(cluster.address):
        yield cluster.address


def test_ray_gives_the_counts_of_one_machine_and_the_driver_holds_only_the_sample(shop, address):
    store, settings, event_weights, local = shop
    with read_on_ray(address, store, sampling(settings)) as log:
        assert len(log.sample.events) == pytest.approx(1000, rel=0.2) and log.events == store.totals().events
        assert log.offsets == local.offsets
        assert_same(counts := log.counts_with(lambda: [log.sample], event_weights), local.counts)
    masses = [np.sort(each.popularity.masses[1:]) for each in (counts, local.counts)]  # Groups come in any order.
    assert masses[0] == pytest.approx(masses[1], rel=0.05)
    assert np.allclose(*(each.popularity.lists["score"][:HORIZONS] for each in (counts, local.counts)), rtol=1e-3)
    grouped = np.flatnonzero(local.counts.rows.items["grouped"])
    ours = counts.rows.items[counts.table.find(local.counts.table.keys[grouped])]
    assert ours["length"].any() and np.array_equal(ours["users"], local.counts.rows.items["users"][grouped])


def test_counts_from_ray_serve_the_lists_of_one_machine(shop, address, tmp_path):
    store, settings, event_weights, local = shop
    with read_on_ray(address, store, settings) as log:
        spread = log.counts_with(lambda: [log.sample], event_weights)
    for name, counts in (("local", local.counts), ("ray", spread)):
        snapshot = CountsSnapshot(counts, local.offsets, next_generation(store))
        Checkpoints(store, settings.neighbours, settings.rules).publish(snapshot)
        export(settings, Job(), tmp_path / f"{name}.parquet")
    before, after = (lists_in(tmp_path / f"{name}.parquet") for name in ("local", "ray"))
    # Equally hot items from different shards may lie in another order.
    assert np.mean([len(dict(before[user]).keys() & dict(after[user])) for user in before]) > 9.9


def test_export_on_ray_writes_the_file_of_one_machine(shop, address, tmp_path):
    settings = shop[1]
    export(settings, Job("mail"), tmp_path / "local.parquet")
    export(settings, Job("mail"), tmp_path / "ray.parquet", ray=address)
    assert_same_file(tmp_path / "ray.parquet", tmp_path / "local.parquet")


def test_a_worker_s_refusal_reaches_the_driver_as_it_is(shop, address, tmp_path):
    elsewhere = shop[1].model_copy(update={"store": str(tmp_path / "missing")})
    with (
        pytest.raises(FailedPrecondition, match="does not see this store") as refusal,
        read_on_ray(address, shop[0], elsewhere),
    ):
        pass
    assert "Traceback" not in str(refusal.value)


def test_joined_shards_keep_to_the_budget_and_take_live_events(shop, address):
    store, settings, event_weights, local = shop
    settings = settings.model_copy(update={"neighbours": NeighboursConfig(memory_mb=0.1)})
    with read_on_ray(address, store, settings) as log:
        counts = log.counts_with(lambda: [log.sample], event_weights)
    assert counts.totals["cap"] < 120 and counts.totals["used"] * CELL_BYTES <= 0.1 * 2**20
    key = local.counts.table.keys[local.counts.rows.items["users"].argmax()]
    (strongest, *_), _, (co_users, *_) = local.counts.neighbours(key)
    counts.apply(contribution(log.sample, event_weights, settings.links))
    assert [part[0] for part in counts.neighbours(key)[::2]] == [strongest, 2 * co_users]


def test_a_training_survives_the_loss_of_a_node(shop, cluster, address, monkeypatch):
    """The node dies between reading and counting, with the users that it read."""
    store, settings, event_weights, local = shop
    attempts = []

    def fit_after_a_loss(*arguments):
        attempts.append(arguments)
        for node in list(cluster.worker_nodes):
            cluster.remove_node(node, allow_graceful=False)
        return fit(*arguments)

    monkeypatch.setattr("recascade_app.offline.training.run.fit", fit_after_a_loss)
    assert train(store, sampling(settings), ray=address).record.events == store.totals().events
    assert len(attempts) == 2
    assert_same(Checkpoints(store, settings.neighbours, settings.rules).latest(event_weights).counts, local.counts)
