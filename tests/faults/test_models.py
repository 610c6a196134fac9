"""Imports, trainings and model swaps beside a server under load, and models that cannot be used."""

import asyncio
import multiprocessing
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from recascade.registry.models import TRAINING_LEASE, file_name, read_models
from recascade.serving import telemetry
from recascade.store import open_store
from recascade.store.documents import LEASE_PREFIX, Lease
from recascade_app.importing.command import import_files
from recascade_app.maintenance import scheduler
from recascade_ranking.ranker import Ranker
from recascade_ranking.service import RankingReplica
from tests.faults.support import QUICK, Load, train_on, until, wired
from tests.harness import in_process, settings_for


@pytest.fixture
def pairs(monkeypatch):
    """For each ranking: the model that retrieved the candidates, and the one that ranked them."""
    found, rank, start = set(), Ranker.rank, RankingReplica.__init__
    replicas = []

    def note_replica(replica, *arguments):
        start(replica, *arguments)
        replicas.append(replica)

    def note_rank(ranker, query):
        served = (version for replica in replicas for version, held in replica._rankers.items() if held is ranker)
        found.update((query.candidates.model_version, version) for version in served)
        return rank(ranker, query)

    monkeypatch.setattr(RankingReplica, "__init__", note_replica)
    monkeypatch.setattr(Ranker, "rank", note_rank)
    return found


@pytest.mark.parametrize("wiring", ["together", "apart"])
async def test_import_and_train_beside_a_server_fail_no_request(shop, wiring, pairs, tmp_path):
    rows = (f"importer-{user},item-{item}\n" for user in range(500) for item in (1, 120))
    (events := tmp_path / "events.csv").write_text("user_id,item_id\n" + "".join(rows))
    async with wired(shop, wiring) as api, Load(api) as load:
        await asyncio.to_thread(import_files, settings_for(shop), [events])

        async def counted():
            (first,) = (await api.neighbours(item_id="item-1", limit=1))["neighbours"]
            return first["item_id"] == "item-120" and first["co_users"] >= 500

        await until(counted, "the import to be counted")
        version = await asyncio.to_thread(train_on, shop)
        await until(lambda: version in load.versions, "the new model")
        await load.undisturbed(f"importing, training and swapping, {wiring}")
    assert len(load.versions) == 2
    assert pairs == {(version, version) for version in load.versions}


def damage_live_model(store, change):
    path = store.get_file(file_name(read_models(store).live))
    path.write_bytes(change(path.read_bytes()))


async def test_a_model_that_is_cut_short_asks_for_a_training_while_fallbacks_serve(shop):
    with closing(open_store(shop)) as store:
        damage_live_model(store, lambda data: data[: len(data) // 2])
        assert not scheduler.training_is_due(store, settings_for(shop))
        async with wired(shop, "apart") as api, Load(api) as load:
            await load.undisturbed("the model is cut short")
        assert load.versions == {""}
        assert scheduler.training_is_due(store, settings_for(shop))


def metric(name):
    families = text_string_to_metric_families(telemetry.exposition().decode())
    return sum(sample.value for family in families for sample in family.samples if sample.name == f"recascade_{name}")


async def test_three_servers_retrain_an_old_format_once_although_the_first_training_is_killed(shop, monkeypatch):
    def trainers():
        found = [child for child in multiprocessing.active_children() if child.name == "recascade-training"]
        assert len(found) <= 1
        return found

    monkeypatch.setitem(scheduler._NICENESS, "training", 0)  # Other tests must not starve it.
    sections = QUICK | {"training": {"background": True, "upkeep_seconds": 600}}
    with closing(open_store(shop)) as store:
        damage_live_model(store, lambda data: data[:8] + bytes(4) + data[12:])
        before = read_models(store)
        (publisher := Lease(store, "checkpoint")).wait()  # No training can end before this is released.
        async with (
            in_process(shop, **sections) as api,
            in_process(shop, **sections),
            in_process(shop, **sections),
            Load(api) as load,
        ):
            await until(lambda: trainers() and Lease.is_taken(store, TRAINING_LEASE), "a training to begin")
            failures = metric("training_failures_total")
            trainers()[0].kill()
            await until(lambda: metric("training_failed"), "the failure to show")
            killed_claim = store.read_document(lease := LEASE_PREFIX + TRAINING_LEASE)
            assert "killed" in read_models(store).failure
            assert metric("training_failures_total") == failures + 1
            await load.undisturbed("an old format is retrained, and the training killed")
            assert read_models(store).records == before.records and load.versions == {""}

            store.swap_document(lease, killed_claim, None)  # It would lapse by itself in ten seconds.
            publisher.release()
            await until(lambda: not trainers() and len(load.versions) == 2, "another server to train")
            await load.undisturbed("another server trains")
        assert len(read_models(store).records) == len(before.records) + 1
        assert load.versions == {"", read_models(store).live} and not read_models(store).failure


def test_nothing_compiles_after_the_warm_up(shop):
    """In a new process, since training compiles in this one."""
    train_on(shop)
    command = [sys.executable, "-m", "tests.faults.late_kernels", shop]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
