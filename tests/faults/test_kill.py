"""kill -9 of each process, at seeded points in a stream of writes."""

import asyncio
import random
import subprocess
import sys
from collections import defaultdict
from contextlib import ExitStack
from datetime import UTC, datetime

from recascade.contracts.errors import Unavailable
from recascade_app.maintenance.upkeep import upkeep
from recascade_app.runtime.stores import opened
from tests.faults.support import OverHttp, all_neighbours, until
from tests.harness import Server, environment, in_process, settings_for

ITEMS, BATCHES = 25, 60
EXACT = {"neighbours": {"pruning_delta": 0}}
"""With so few items, no row reaches its cap."""
UPKEEP_WITHOUT_END = """
from recascade_app.runtime.settings import load_settings
from recascade_app.runtime.stores import opened
from recascade_app.maintenance.upkeep import upkeep
with opened(settings := load_settings()) as store:
    while True:
        upkeep(store, settings)
        print(flush=True)
"""


def stream(rng):
    """Each batch spans most partitions, so a kill can land between two of its commits."""
    seconds = iter(rng.sample(range(1_700_000_000, 1_700_100_000), 40 * BATCHES))
    return [
        [
            {
                "user_id": f"user-{rng.randrange(150)}",
                "item_id": f"item-{rng.randint(1, ITEMS)}",
                "action": rng.choice(["view", "cart", "purchase", "dislike"]),
                "timestamp": datetime.fromtimestamp(next(seconds), UTC).isoformat(),
                "event_id": f"{batch}-{place}",
            }
            for place in range(40)
        ]
        for batch in range(BATCHES)
    ]


async def send_through_kills(batches, victims, gateway, location, rng):
    """As a client does: only a batch that got no answer is sent again. Returns how many were."""
    kills = dict(zip(sorted(rng.sample(range(5, BATCHES - 5), len(victims))), victims, strict=True))
    api, resent, settings = OverHttp(gateway), 0, settings_for(location, **EXACT)
    for number, batch in enumerate(batches):
        sending = asyncio.ensure_future(api.write_events(events=batch))
        if victim := kills.get(number):
            await asyncio.sleep(rng.uniform(0.001, 0.006))
            victim.kill()
            if isinstance(victim, Server):
                victim.start()
        try:
            await sending
        except Unavailable:
            resent += 1
            await asyncio.to_thread(gateway.ready)
            await api.write_events(events=batch)
        if victim is gateway:
            await asyncio.to_thread(gateway.ready)
        if number == BATCHES - 5:
            with opened(settings) as store:
                upkeep(store, settings)
    return resent


async def test_every_answered_event_is_there_once_and_the_counts_are_exact(store_location, tmp_path):
    rng = random.Random(store_location.startswith("redis"))
    batches = stream(rng)
    async with in_process(tmp_path / "undisturbed", **EXACT) as api:
        for batch in batches:
            await api.write_events(events=batch)
        expected = await all_neighbours(api, ITEMS)
    assert all(expected.values())

    with ExitStack() as stack:
        candidates = stack.push(Server(store_location, "candidates", neighbours__pruning_delta=0))
        addresses = "--candidates", candidates.address, "--ranking", candidates.address
        gateway = stack.push(Server(store_location, "gateway", *addresses, services__timeout_seconds=10))
        variables = environment(store=store_location, neighbours__pruning_delta=0)
        upkeeping = subprocess.Popen([sys.executable, "-c", UPKEEP_WITHOUT_END], env=variables, stdout=subprocess.PIPE)
        stack.enter_context(upkeeping)
        stack.callback(upkeeping.kill)
        for server in (candidates.start(), gateway.start()):
            server.ready()
        assert upkeeping.stdout.readline()
        resent = await send_through_kills(
            batches, [upkeeping, gateway, candidates, gateway], gateway, store_location, rng
        )
        print(f"{resent} of {BATCHES} batches got no answer, and were sent again")

        sent = defaultdict(list)
        for event in (event for batch in batches for event in batch):
            sent[event["user_id"]].append((event["timestamp"][:19], event["item_id"], event["action"]))
        for user, events in sent.items():
            held = gateway.get(f"/v1/users/{user}", limit=1000)["events"]
            assert sorted((e["timestamp"][:19], e["item_id"], e["action"]) for e in held) == sorted(events)
        assert gateway.get("/v1/stats")["events"] == 40 * BATCHES

        candidates.ready()
        services = {"candidates": [candidates.address], "ranking": [candidates.address], "timeout_seconds": 10}
        async with in_process(store_location, "gateway", services=services) as api:

            async def level():  # The last trim may have sent the replica back to the checkpoint.
                return await all_neighbours(api, ITEMS) == expected

            await until(level, "the counts of the undisturbed run", seconds=30)
