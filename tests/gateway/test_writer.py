import asyncio

import pytest

from recascade.contracts.errors import DataLoss, ResourceExhausted, Unavailable
from recascade.store.transactions import update_records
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
    assert routes.applied_at == [61]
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


async def test_a_corrupt_user_fails_only_their_own_requests_and_can_be_deleted(store):
    routes = Routes(store)
    await routes.write({})
    update_records(store, ["u:u"], lambda record: record._replace(log=record.log[::-1]))
    theirs, others = await asyncio.gather(routes.write({}), routes.write({"user_id": "v"}), return_exceptions=True)
    assert (type(theirs), "'u:u'" in str(theirs), others["accepted"]) == (DataLoss, True, 1)
    await routes("delete_user", user_id="u")
    assert store.totals() == (1, 0, 1)
    assert store.list_documents("checkpoint-owed/")
