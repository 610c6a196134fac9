"""The whole product on a Redis that stops, hangs, empties or fails over."""

import asyncio
import signal

import pytest

from recascade.contracts.errors import Unavailable
from recascade.store.redis_store import RedisStore
from tests.faults.support import Load, all_neighbours, train_on, until, wired
from tests.harness import ids, in_process
from tests.redis_servers import DURABLE, RedisCluster, RedisServer


def calls_of(method, monkeypatch):
    """The arguments of each call, from now on."""
    calls, real = [], getattr(RedisStore, method)
    monkeypatch.setattr(RedisStore, method, lambda store, *given: calls.append(given) or real(store, *given))
    return calls


async def test_a_redis_that_stops_hangs_and_empties(stock, tmp_path, monkeypatch):
    with RedisServer(tmp_path / "redis", *DURABLE) as redis:
        async with in_process(stock(redis.url), storage={"timeout_seconds": 1}) as api:
            await api.patch_items(items=[{"item_id": (hidden := ids(await api.trending())[0]), "hidden": True}])
            async with Load(api) as load:
                await load.recovered("Redis is up")
                redis.stop()
                await load.phase("Redis stops", degraded=2, refused=2)
                assert set(await load.phase("Redis is down", degraded=15, refused=15)) == {"degraded", "refused"}
                assert hidden not in ids(await api.trending())
                await asyncio.to_thread(redis.start)
                assert not (await load.recovered("Redis restarts"))["failed"]

                redis.process.send_signal(signal.SIGSTOP)
                await load.phase("Redis begins to hang", degraded=2, refused=2)
                assert set(await load.phase("Redis hangs", degraded=15, refused=15)) == {"degraded", "refused"}
                with pytest.raises(Unavailable, match="has stopped answering"):  # At once, not after the timeout.
                    await api.get_user(user_id="user-1")
                redis.process.send_signal(signal.SIGCONT)
                assert not (await load.recovered("Redis wakes"))["failed"]

            redis.client.flushall()
            with pytest.raises(Unavailable, match="has lost this store"):
                await api.write_events(events=[{"user_id": "a", "item_id": "item-1"}])
            assert len(ids(answer := await api.recommend(user_id="user-1"))) == 10 and answer["degraded"]
            polls, lookups = calls_of("read_feed", monkeypatch), calls_of("read_document", monkeypatch)
            await until(lambda: lookups.count(("checkpoint",)) >= 2, "the follower to look for a checkpoint twice")
            assert len(polls) <= 1, "a follower that has lost its feed must stop polling it"
            assert not redis.client.dbsize()


async def test_counts_forget_the_writes_that_a_failover_lost(stock, tmp_path):
    def pair(user):
        return [{"user_id": user, "item_id": item, "action": "purchase"} for item in ("item-1", "item-2")]

    with RedisServer(tmp_path / "primary") as primary:
        async with in_process(stock(primary.url)) as api:
            await api.write_events(events=pair("replicated"))
            replicated = await all_neighbours(api, 2)
            primary.client.save()
            await api.write_events(events=pair("unreplicated"))
            assert await all_neighbours(api, 2) != replicated
            primary.restart()  # The address now leads to a server that lacks the last write, as a promoted replica may.

            async def forgotten():
                return await all_neighbours(api, 2) == replicated

            await until(forgotten, "the counts to be reloaded")


async def test_the_product_runs_on_a_cluster_through_a_failover(stock, tmp_path):
    with RedisCluster(tmp_path, "--cluster-node-timeout", "1500") as cluster:
        master = cluster.masters[0]
        replica = cluster.add_replica(master)
        async with wired(stock(cluster.url), "apart") as api, Load(api) as load:
            version = await asyncio.to_thread(train_on, cluster.url)
            await until(lambda: version in load.versions, "the new model")
            await load.undisturbed("a model is trained on a cluster")
            assert all(node.client.dbsize() > 50 for node in cluster.masters)

            # What a replica has not received is lost. Here it has everything, so nothing may be.
            master.client.execute_command("CLIENT", "PAUSE", 60_000, "WRITE")
            sent = master.client.info("replication")["master_repl_offset"]
            await until(lambda: replica.client.info("replication")["master_repl_offset"] >= sent, "replication")
            master.stop()
            await until(lambda: replica.client.info("replication")["role"] == "master", "the election")
            counts = await load.recovered("a master dies and its replica takes over")
            assert counts["degraded"] and counts["refused"] and not counts["failed"]
