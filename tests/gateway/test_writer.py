import asyncio

import pytest

from recascade.contracts.errors import ResourceExhausted, Unavailable
from recascade.v1 import recommender_pb2 as pb
from tests.gateway.write_support import Routes


def watch_commits(store, monkeypatch):
    """The users of each trip to the store."""
    trips, commit = [], store.commit

    def watched(commits):
        trips.append({record.user for each in commits for record in each.users})
        return commit(commits)

    monkeypatch.setattr(store, "commit", watched)
    return trips


async def test_concurrent_requests_share_a_commit_and_get_their_own_answers(store, monkeypatch):
    routes, trips = Routes(store), watch_commits(store, monkeypatch)
    requests = [[{"user_id": str(i % 7), "item_id": str(i)}] * (1 + i % 3) + [{"event_id": "once"}] for i in range(30)]
    answers = await asyncio.gather(*(routes.write(*events) for events in requests))
    assert [(each["accepted"], each["duplicates"]) for each in answers] == [
        (2, 0),
        *((1 + i % 3, 1) for i in range(1, 30)),
    ]
    assert len(trips) == 1
    assert routes.applied_at == [61] * 30
    assert [int(item) for item, _ in await routes.history("0")] == [0, 7, 7, 14, 14, 14, 21, 28, 28]
    routes.writer.close()


async def test_two_gateways_writing_one_user_lose_nothing(store):
    async def send(routes, name):
        for i in range(15):
            await routes.write({"item_id": f"{name}{i}"})

    gateways = Routes(store), Routes(store)
    await asyncio.gather(*map(send, gateways, "ab"))
    assert sorted(await gateways[0].history()) == sorted((f"{name}{i}", "view") for name in "ab" for i in range(15))


async def test_a_full_queue_refuses_whole_requests_and_recovers(store, monkeypatch):
    monkeypatch.setattr("recascade_gateway.ingest.writer.QUEUE_LENGTH", 250)
    routes = Routes(store)
    answers = await asyncio.gather(*(routes.write(*[{}] * 100) for _ in range(4)), return_exceptions=True)
    assert [isinstance(answer, ResourceExhausted) for answer in answers] == [False, False, True, True]
    assert (await routes.write(*[{}] * 250))["accepted"] == 250
    assert store.totals().events == 450


async def test_a_failed_or_abandoned_write_frees_its_room(store, monkeypatch):
    monkeypatch.setattr("recascade_gateway.ingest.writer.QUEUE_LENGTH", 120)
    routes = Routes(store)

    def refuse(commits):
        raise Unavailable("the disk is full")

    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(store, "commit", refuse)
        await routes.write(*[{}] * 100)
    assert routes.applied_at == []
    abandoned = asyncio.create_task(routes.write(*[{}] * 100))
    await asyncio.sleep(0)
    abandoned.cancel()
    await routes.write({})
    assert (await routes.write(*[{}] * 120))["accepted"] == 120


async def test_a_bot_waits_and_coalesces_outside_the_shared_lane(store, monkeypatch):
    routes = Routes(store)
    flood = pb.WriteEventsRequest(events=[pb.Event(user_id="bot", item_id=str(i % 50)) for i in range(10_000)])
    await routes.events.write_events(flood)
    monkeypatch.setattr("recascade_gateway.ingest.writer.QUEUE_LENGTH", 420)
    trips = watch_commits(store, monkeypatch)
    bot = {"user_id": "bot", "event_id": "once"}
    mixed = routes.write(bot, {"recommendation_id": "list"}, bot)
    answers = await asyncio.gather(
        mixed, *(routes.write({"user_id": "bot"}) for _ in range(30)), routes.write({}), return_exceptions=True
    )
    assert answers[0] == {"accepted": 2, "duplicates": 1, "rejected": []}
    assert answers[-1]["accepted"] == 1
    assert sum(isinstance(answer, ResourceExhausted) for answer in answers) == 10
    assert sorted(map(sorted, trips)) == [["u:bot"], ["u:u"]]
    assert (len(routes.log("u:bot")), len(routes.credited)) == (10_021, 1)
