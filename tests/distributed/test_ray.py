"""The tests share one cluster, and the last takes its second node away."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from recascade.contracts.errors import InvalidArgument
from recascade.interactions.reading import read_logs
from recascade_app.exporting.job import Job
from recascade_app.exporting.run import export
from recascade_app.maintenance.rebuild import synced_catalogue
from recascade_app.offline.distributed import layers
from recascade_app.offline.distributed.cluster import connected
from recascade_app.offline.distributed.counting import count_logs_on_ray, count_on_ray
from recascade_app.offline.training.fitting import fit
from recascade_app.offline.training.run import train
from recascade_app.runtime.stores import opened
from recascade_candidates.cooccurrence.checkpoints import Checkpoints
from tests.exporting.shop import assert_same_file, lists_in, trained_shop
from tests.redis_servers import wait_until


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """The cap is above the catalogue's size, within groups too, and pruning is off."""
    folder = tmp_path_factory.mktemp("shop")
    _, settings = trained_shop(folder, neighbours={"row_cap": 4096, "pruning_delta": 0})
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


def assert_same(ours, theirs):
    keys = theirs.table.keys[: len(theirs.table)]
    assert len(ours.table) == len(keys)
    mine, expected = ours.rows.items[ours.table.find(keys)], theirs.rows.items[: len(keys)]
    assert expected["length"][expected["grouped"] == 1].any()
    for field in ("count", "users", "hot", "born", "grouped", "length"):
        assert np.array_equal(mine[field], expected[field]), field
    found, wanted = (cells_of(counts, items) for counts, items in ((ours, mine), (theirs, expected)))
    assert np.array_equal(found[0], wanted[0])
    for field in wanted[1].dtype.names:
        assert np.allclose(found[1][field], wanted[1][field], rtol=1e-4 if field == "fresh" else 0, atol=0), field


def cells_of(counts, items):
    places = [np.arange(item["start"], item["start"] + item["length"]) for item in items]
    places = np.concatenate([own[np.argsort(counts.table.keys[counts.rows.columns[own]])] for own in places])
    return counts.table.keys[counts.rows.columns[places]], counts.rows.cells[places]


def test_ray_gives_the_counts_of_one_machine(shop, address):
    store, settings, _, local = shop
    cut = count_on_ray(address, store, settings)
    assert cut.offsets == local.offsets
    assert_same(cut.counts, local.counts)


def test_a_model_fitted_on_counts_from_ray_has_an_equal_score(shop, address):
    store, settings, event_weights, _ = shop
    given = read_logs(store, settings.groups)[0], synced_catalogue(store, settings), settings
    with threadpool_limits(1, "blas"):
        local = fit(*given).judgement.verdict
        spread = fit(*given, count=lambda split: count_logs_on_ray(address, split.past(), event_weights, settings))
    assert spread.judgement.verdict.ndcg == pytest.approx(local.ndcg, rel=0.03)


def test_training_on_ray_serves_the_lists_of_one_machine(shop, address, tmp_path):
    store, settings, event_weights, local = shop
    export(settings, Job(), tmp_path / "local.parquet")
    assert train(store, settings, ray=address).record.promoted
    assert_same(Checkpoints(store, settings.neighbours, settings.rules).latest(event_weights).counts, local.counts)
    export(settings, Job(), tmp_path / "ray.parquet")
    before, after = (lists_in(tmp_path / f"{name}.parquet") for name in ("local", "ray"))
    # Neighbours of nearly equal strength may lie in another order within a row, and a request reads only its front.
    assert np.mean([len(dict(before[user]).keys() & dict(after[user])) for user in before]) > 9.5


def test_export_on_ray_writes_the_file_of_one_machine(shop, address, tmp_path):
    settings = shop[1]
    export(settings, Job("mail"), tmp_path / "local.parquet")
    export(settings, Job("mail"), tmp_path / "ray.parquet", ray=address)
    assert_same_file(tmp_path / "ray.parquet", tmp_path / "local.parquet")
    with pytest.raises(InvalidArgument, match="nonesuch") as refusal:
        export(settings, Job("broken"), tmp_path / "broken.csv", ray=address)
    assert "Traceback" not in str(refusal.value)


def test_the_counts_survive_the_loss_of_a_node(shop, cluster, address, tmp_path, monkeypatch):
    store, settings, _, local = shop
    (doomed,), marker = cluster.worker_nodes, tmp_path / "merging"
    doomed_id = doomed.node_id

    def stalling_merge(*arguments):
        """The second node hangs in its shard, holding its combined pairs. The first waits to see that."""
        import ray

        from recascade_app.offline.distributed.layers import merge

        here, deadline = ray.get_runtime_context().get_node_id(), time.monotonic() + 60
        if here == doomed_id:
            marker.touch()
        while (here == doomed_id or not marker.exists()) and time.monotonic() < deadline:
            time.sleep(0.05)
        return merge(*arguments)

    def lose_the_node():
        wait_until(marker.exists, "the second node to merge", seconds=60)
        cluster.remove_node(doomed, allow_graceful=False)

    monkeypatch.setattr(layers, "merge", stalling_merge)
    with ThreadPoolExecutor(1) as pool:
        loss = pool.submit(lose_the_node)
        cut = count_on_ray(address, store, settings)
        loss.result()
    assert_same(cut.counts, local.counts)
