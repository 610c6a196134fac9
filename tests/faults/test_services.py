"""The internal services as processes that die and hang, under a gateway that keeps answering."""

import asyncio
import json
import signal
from contextlib import ExitStack

import pytest

from recascade.serving import telemetry
from recascade_candidates.retriever import Retriever
from recascade_ranking.ranker import Ranker
from tests.faults.support import PATIENT, Load, until, wired
from tests.harness import Server, ids, in_process


async def start(*servers):
    for server in servers:
        server.start()
    for server in servers:
        await asyncio.to_thread(server.ready)


def logged(request_id, *servers):
    lines = (line for server in servers for line in server.output().splitlines() if request_id in line)
    return any(json.loads(line)["request_id"] == request_id for line in lines)


async def test_lists_outlive_their_services_and_recover_unaided(shop):
    with ExitStack() as stack:
        replicas = {
            role: [Server(shop, role, logging__requests="true") for _ in range(2)] for role in ("candidates", "ranking")
        }
        (candidates, spare_candidates), (ranking, spare_ranking) = replicas.values()
        for server in (candidates, spare_candidates, ranking, spare_ranking):
            stack.push(server)
        addresses = {role: [server.address for server in servers] for role, servers in replicas.items()}

        async with in_process(shop, "gateway", services=addresses | PATIENT) as api, Load(api) as load:
            assert set(await load.phase("no service has started", degraded=15, written=5)) == {"degraded", "written"}
            assert api.node.health() == {"store": True, "candidates": False, "ranking": False}
            await start(candidates, spare_candidates, ranking, spare_ranking)
            assert not (await load.recovered("the services start"))["failed"]

            telemetry.begin_request("checkout-7")
            await api.recommend(user_id="user-1")
            assert all(logged("checkout-7", *servers) for servers in replicas.values())

            everyone = [server for servers in replicas.values() for server in servers]
            await until(lambda: all("in a batch" in server.output() for server in everyone), "every replica to be used")
            await load.undisturbed("all are up")
            spare_candidates.kill()
            spare_ranking.kill()
            await load.undisturbed("one of each two replicas is dead")

            await check_a_hung_ranker(shop, addresses, ranking)
            await load.recovered("the ranking service hangs and wakes")

            ranking.kill()
            assert not (await load.phase("the ranking service is dead", degraded=15))["failed"]
            hottest = ids(await api.trending())[0]
            candidates.kill()
            assert not (await load.phase("the candidate service is dead too", degraded=15))["failed"]
            await check_the_hot_list_is_eligible(api, hottest)

            await start(spare_candidates, spare_ranking)
            assert not (await load.recovered("the services restart"))["failed"]
            await until(lambda: all(api.node.health().values()), "health to be restored")


async def check_a_hung_ranker(shop, addresses, ranking):
    """Through a gateway with the default timeout."""
    async with in_process(shop, "gateway", services=addresses) as api, Load(api, "impatient") as load:
        await load.recovered("a second gateway starts")
        ranking.process.send_signal(signal.SIGSTOP)
        try:
            assert not (await load.phase("the ranking service hangs", degraded=15))["failed"]
        finally:
            ranking.process.send_signal(signal.SIGCONT)


async def check_the_hot_list_is_eligible(api, hottest):
    before = ids(await api.recommend(user_id="newcomer", limit=30))
    assert hottest in before
    await api.write_events(events=[{"user_id": "newcomer", "item_id": before[0]}])
    await api.patch_items(items=[{"item_id": before[1], "hidden": True}])
    after = await api.recommend(user_id="newcomer", exclude_item_ids=[before[2]])
    assert after["degraded"]
    assert ids(after) == before[3:13]


@pytest.mark.parametrize("wiring", ["together", "apart"])
@pytest.mark.parametrize("broken", ["rank", "retrieve_many"])
async def test_a_bug_in_a_service_fails_the_request_and_is_no_fallback(shop, wiring, broken, monkeypatch):
    def bug(*_):
        raise ZeroDivisionError

    fallbacks = [counter for name, counter in telemetry.counters.items() if name.startswith("fallbacks")]
    before = [counter.value for counter in fallbacks]
    async with wired(shop, wiring) as api:
        monkeypatch.setattr(Ranker if broken == "rank" else Retriever, broken, bug)
        with pytest.raises(ZeroDivisionError if wiring == "together" else RuntimeError):
            await api.recommend(user_id="user-1")
    assert fallbacks and [counter.value for counter in fallbacks] == before
