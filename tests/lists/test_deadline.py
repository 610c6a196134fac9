"""A list is answered within its deadline, by a fallback if need be, and a bug is never taken for an outage."""

import asyncio
import gc
import signal
import time
import weakref
from contextlib import closing

import pytest

from recascade.catalogue.item import StoredItem, encode
from recascade.catalogue.mirror import Catalogue
from recascade.contracts.errors import Unavailable
from recascade.contracts.ids import item_key
from recascade.serving import caller
from recascade.store import open_store
from recascade_candidates.service import CandidateReplica
from recascade_gateway.waiting import in_time, run_offline
from recascade_ranking.service import RankingReplica
from tests.harness import ids, in_process
from tests.lists.support import ROUTES, apart, ask, events, numbered
from tests.redis_servers import RedisServer

NAMES = [f"i{n}" for n in range(20)]
WIRINGS = pytest.mark.parametrize("wired", [in_process, apart])
STAGES = pytest.mark.parametrize("stage", [(CandidateReplica, "retrieve_many"), (RankingReplica, "rank")])


async def hang(*_):
    await asyncio.Event().wait()


async def test_in_time_gives_up_but_passes_on_results_errors_and_cancellation():
    async def slowly(result):
        await asyncio.sleep(0)
        await asyncio.to_thread(int)
        return 1 / result

    async def within(seconds, work):
        caller.deadline.set(time.monotonic() + seconds)
        return await in_time(work)

    assert await within(600, slowly(2)) == 0.5
    with pytest.raises(ZeroDivisionError):
        await within(600, slowly(0))
    with pytest.raises(Unavailable, match="deadline"):
        await within(-1, hang())
    task = asyncio.create_task(within(600, hang()))
    await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()


async def test_a_result_that_was_waited_for_is_freed_without_a_collection():
    async def result():
        future = asyncio.get_running_loop().create_future()
        future.get_loop().call_soon(future.set_result, set())
        return await future

    caller.deadline.set(time.monotonic() + 600)
    gc.disable()
    try:
        kept = weakref.ref(await in_time(result()))
        await asyncio.sleep(0)
        assert kept() is None
    finally:
        gc.enable()


def test_offline_work_may_yield_its_turn_with_no_loop():
    async def stage():
        return await in_time(asyncio.sleep(0, "done"))

    assert run_offline(stage()) == "done"


@WIRINGS
@STAGES
async def test_a_hung_service_gives_a_full_degraded_list_by_the_callers_deadline(folder, monkeypatch, wired, stage):
    monkeypatch.setattr(*stage, hang)
    async with wired(folder) as api:
        await api.put_items(items=numbered(20, brand=lambda n: n % 5))
        for route in ROUTES:
            # The server's own deadline is minutes away.
            caller.deadline.set(time.monotonic() + 0.05)
            found = await asyncio.wait_for(ask(api, route, NAMES, max_per=[{"attribute": "brand", "count": 1}]), 20)
            assert found["degraded"] and len(ids(found)) == 5


async def test_a_catalogue_that_is_slow_to_catch_up_costs_no_list_its_history(folder, monkeypatch):
    async with in_process(folder, lists={"deadline_seconds": 0.1}) as api:
        await api.put_items(items=numbered(3))
        await api.write_events(events=events("me", ["i0"]))
        monkeypatch.setattr(Catalogue, "refresh", hang)
        with closing(open_store(str(folder))) as store:
            store.write_items({item_key("new"): encode(StoredItem("new"))}, store.catalogue_version())
        found = await api.recommend(user_id="me")
        assert found["degraded"] and sorted(ids(found)) == ["i1", "i2"]


async def test_a_hung_redis_gives_lists_without_the_history_until_it_is_back(tmp_path):
    with RedisServer(tmp_path) as redis:
        async with in_process(redis.url, storage={"timeout_seconds": 600}, lists={"deadline_seconds": 0.2}) as api:
            await api.put_items(items=numbered(20))
            await api.write_events(events=events("me", NAMES[:15]))
            redis.process.send_signal(signal.SIGSTOP)
            try:
                page = api.lists(user_id="me", lists=[{"recommend": {}}, {"trending": {}}])
                one, both = await asyncio.wait_for(asyncio.gather(api.recommend(user_id="me"), page), 20)
            finally:
                redis.process.send_signal(signal.SIGCONT)
            assert [(found["degraded"], len(ids(found))) for found in (one, *both["lists"])] == [(True, 10)] * 3
            async with asyncio.timeout(60):
                while (found := await api.recommend(user_id="me"))["degraded"]:
                    pass
            assert sorted(ids(found)) == NAMES[15:]


@WIRINGS
@STAGES
async def test_a_bug_in_a_service_fails_the_request(folder, monkeypatch, wired, stage):
    async def bug(*_):
        raise RuntimeError("a bug")

    monkeypatch.setattr(*stage, bug)
    async with wired(folder) as api:
        await api.put_items(items=numbered(3))
        for request in (api.recommend(), api.lists(lists=[{"trending": {}}] * 2)):
            with pytest.raises(RuntimeError, match="a bug"):
                await request
