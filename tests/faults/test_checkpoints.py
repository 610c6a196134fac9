"""Checkpoints, the trimmed feed, and what upkeep removes."""

import asyncio
import random
import subprocess
import time
from contextlib import closing, suppress

import pytest

from recascade.contracts.errors import NotFound
from recascade.store import open_store
from recascade.store.protocol import FeedTrimmed
from recascade_app.maintenance.backup import backup, restore
from recascade_app.maintenance.rebuild import bulk_write, import_is_running, rebuild, rebuild_is_pending
from recascade_app.maintenance.scheduler import _upkeep_is_due
from recascade_app.maintenance.upkeep import scrub_is_due, upkeep
from recascade_app.runtime.stores import opened
from recascade_candidates.cooccurrence.checkpoints import Checkpoints, read_checkpoint
from recascade_candidates.service import CandidateReplica
from tests.faults.support import ITEMS, all_neighbours, until
from tests.harness import ids, in_process, settings_for


def keep_up(location, **sections):
    with opened(settings := settings_for(location, **sections)) as store:
        upkeep(store, settings)


async def browse(api, seed, who="user_id"):
    rng = random.Random(seed)
    for _ in range(5):
        events = [{who: f"visitor-{rng.randrange(30)}", "item_id": f"item-{rng.randint(1, ITEMS)}"} for _ in range(40)]
        await api.write_events(events=events)


async def test_a_restart_resumes_from_the_checkpoint_and_the_feed_before_it_is_gone(
    stock, store, store_location, monkeypatch
):
    async with in_process(stock(store_location)) as api:
        await browse(api, 1)
        before = read_checkpoint(store)
        keep_up(store_location)
        after = read_checkpoint(store)
        assert after.offsets == store.heads() != before.offsets
        assert [name for name in store.list_files() if name.startswith("checkpoint")] == [after.file]
        with pytest.raises(FeedTrimmed):
            store.read_feed(before.offsets, 1)
        await browse(api, 2)
        expected = await all_neighbours(api)
    monkeypatch.setattr(Checkpoints, "rebuild", lambda *_: pytest.fail("a restart read every user"))
    async with in_process(store_location) as api:
        assert await all_neighbours(api) == expected


async def test_a_replica_behind_the_trim_recovers(stock, store_location, monkeypatch):
    async with in_process(stock(store_location)) as api:
        with monkeypatch.context() as patch:
            idle = []
            patch.setattr(CandidateReplica, "duties", lambda replica: idle.append(replica) or [])
            async with in_process(store_location) as behind:
                await browse(api, 1)
                keep_up(store_location)
                await browse(api, 2)
                expected = await all_neighbours(api)
                assert await all_neighbours(behind) != expected
                patch.undo()
                duties = asyncio.gather(*idle[0].duties())

                async def level():
                    return await all_neighbours(behind) == expected

                await until(level, "the replica to recover")
                duties.cancel()
                await asyncio.gather(duties, return_exceptions=True)


@pytest.mark.parametrize("damage", ["cut short", "missing", "unnamed"])
async def test_an_unusable_checkpoint_is_rebuilt_from_the_users(shop, damage):
    async with in_process(shop) as api:
        await browse(api, 1)
        expected = await all_neighbours(api)
    with closing(open_store(shop)) as store:
        path = store.get_file(name := read_checkpoint(store).file)
        half = path.read_bytes()[: path.stat().st_size // 2]
        if damage == "unnamed":
            store.swap_document("checkpoint", store.read_document("checkpoint"), b'{"file":')
        else:
            path.unlink()
        if damage == "cut short":
            path.write_bytes(half)
        async with in_process(shop) as api:
            assert await all_neighbours(api) == expected
        assert read_checkpoint(store).file != name


def test_an_import_that_dies_gets_its_rebuild_even_if_another_ends_meanwhile(shop):
    with opened(settings := settings_for(shop)) as store:
        with pytest.raises(KeyboardInterrupt), bulk_write(store, settings):
            with bulk_write(store, settings):
                pass
            assert import_is_running(store) and not rebuild_is_pending(store)
            raise KeyboardInterrupt
        before = read_checkpoint(store)
        assert _upkeep_is_due(store, settings, 0)
        upkeep(store, settings)
        assert read_checkpoint(store).generation > before.generation
        assert not _upkeep_is_due(store, settings, 3600)


async def test_earlier_events_move_to_the_parent_that_their_item_is_given(store, store_location):
    async with in_process(store_location) as api:
        await api.put_items(items=[{"item_id": "cap"}, {"item_id": "red"}, {"item_id": "blue", "parent_id": "hoodie"}])
        await api.write_events(events=[{"user_id": user, "item_id": item} for user in "ab" for item in ("cap", "red")])
        assert not rebuild_is_pending(store), "a new variant has no events"
        await api.patch_items(items=[{"item_id": "red", "parent_id": "hoodie"}])
        assert _upkeep_is_due(store, settings_for(store_location), 0)
        keep_up(store_location)
        assert not rebuild_is_pending(store)

        async def moved():
            found = (await api.neighbours(item_id="cap"))["neighbours"]
            return [(each["item_id"], each["co_users"]) for each in found] == [("hoodie", 2)]

        await until(moved, "the replica to load the rebuilt counts")


async def test_upkeep_deletes_idle_sessions_and_their_counts_but_no_named_user(shop, monkeypatch):
    async with in_process(shop) as api:
        await browse(api, 1)
        stats, expected = await api.stats(), await all_neighbours(api)
        await browse(api, 2, "session_id")
        with monkeypatch.context() as patch:
            later = time.time() + 31 * 86_400
            patch.setattr(time, "time", lambda: later)
            keep_up(shop)
        assert all(
            value == stats[name]
            for name, value in (await api.stats()).items()
            if name in ("users", "sessions", "events")
        )

        async def level():
            return await all_neighbours(api) == expected

        await until(level, "the sessions to leave the counts")


async def test_upkeep_removes_every_fragment_of_deleted_users(tmp_path):
    folder, rng = tmp_path / "store", random.Random(0)
    names = [f"{'erased' if number % 2 else 'others'}-{number}" for number in range(600)]

    def fragments():
        # Another process reads them: closing a database's file here would drop this process's locks on it.
        found = subprocess.run(["grep", "-rc", "erased-", folder], capture_output=True, text=True).stdout
        return sum(int(line.rpartition(":")[2]) for line in found.splitlines())

    async with in_process(folder) as api:
        for _ in range(12):  # Records that grow are moved between pages, and leave copies behind.
            await api.write_events(events=[{"user_id": rng.choice(names), "item_id": "a"} for _ in range(300)])
        assert fragments()
        for name in names[1::2]:
            with suppress(NotFound):
                await api.delete_user(user_id=name)
        with opened(settings := settings_for(folder)) as store:
            assert _upkeep_is_due(store, settings, 3600)
            upkeep(store, settings)
            assert not fragments() and not scrub_is_due(store)
        assert (await api.write_events(events=[{"user_id": "a", "item_id": "a"}]))["accepted"] == 1


async def test_a_restore_into_the_other_back_end_serves_the_same(shop, redis_url, tmp_path):
    async def everything(api):
        users = [f"{kind}-{number}" for kind in ("user", "visitor") for number in range(1, 20)]
        answers = [await api.recommend(user_id=user) for user in users] + [await api.trending()]
        answers += [await api.similar(item_ids=[f"item-{number}"]) for number in range(1, 10)]
        return (
            [await api.get_user(user_id=user, limit=1000) for user in users],
            await api.list_items(limit=1000),
            await all_neighbours(api),
            [(answer["model_version"], ids(answer)) for answer in answers],
        )

    async with in_process(shop) as api:
        await browse(api, 1)
        with closing(open_store(shop)) as source, closing(open_store(redis_url)) as target:
            backup(source, tmp_path / "backup")
            restore(target, tmp_path / "backup")
            rebuild(source, settings_for(shop))  # As the copy will, since a backup holds no counts.
    async with in_process(shop) as original, in_process(redis_url) as copy:
        for found, wanted in zip(await everything(copy), await everything(original), strict=True):
            assert found == wanted
