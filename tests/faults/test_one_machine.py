"""One server process on an embedded store: beside another, on a full disk, and under a memory cap."""

import asyncio
import json
import resource
from contextlib import closing, contextmanager

import psutil
import pytest

from recascade.contracts import limits
from recascade.store import open_store
from recascade_app.maintenance.backup import restore
from tests.faults.support import Load, OverHttp, all_neighbours, wired
from tests.harness import Server, in_process


@pytest.fixture(scope="module")
def location(shop_backup, tmp_path_factory):
    with closing(open_store(folder := str(tmp_path_factory.mktemp("machine")))) as store:
        restore(store, shop_backup)
    return folder


@pytest.fixture(scope="module")
def server(location):
    with Server(location) as running:
        yield running


@contextmanager
def limited(server, kind, most):
    before = resource.prlimit(server.process.pid, kind)
    resource.prlimit(server.process.pid, kind, (most, before[1]))
    try:
        yield
    finally:
        resource.prlimit(server.process.pid, kind, before)


async def test_two_servers_share_one_embedded_store(server, location):
    async with in_process(location) as api:
        async with Load(OverHttp(server), "first") as first, Load(api, "second") as second:
            for load in (first, second):
                await load.undisturbed("two servers write to one store")
        for item, neighbours in (await all_neighbours(api, 20)).items():
            found = server.get("/v1/neighbours", item_id=item, limit=1000)["neighbours"]
            assert [(one["item_id"], one["co_users"]) for one in found] == [
                (one["item_id"], one["co_users"]) for one in neighbours
            ]


async def test_two_gateways_writing_for_one_user_lose_nothing(store_location):
    async def write(api, items):
        for item in items:
            await api.write_events(events=[{"user_id": "shared", "item_id": f"item-{item}"}])

    async with wired(store_location, "together") as first, wired(store_location, "apart") as second:
        await asyncio.gather(write(first, range(1, 21)), write(second, range(21, 41)))
        assert len((await first.get_user(user_id="shared", limit=1000))["events"]) == 40
        for api in (first, second):
            for neighbours in (await all_neighbours(api, 40)).values():
                assert neighbours and all(one["co_users"] == 1 for one in neighbours)


async def test_a_full_disk_refuses_writes_while_lists_go_on(server):
    async with Load(OverHttp(server), "disk") as load:
        await load.undisturbed("there is room")
        with limited(server, resource.RLIMIT_FSIZE, 0):
            await load.phase("the disk fills", refused=2)
            assert set(await load.phase("the disk is full", answered=15, refused=15)) == {"answered", "refused"}
        await load.recovered("there is room again")


def past_the_limits():
    """A route, a body one past a limit, and what the refusal must name."""
    event, price = {"user_id": "u", "item_id": "i"}, {"attribute": "price", "min": 0}

    def names(limit):
        return [f"n{number}" for number in range(limit + 1)]

    def item(**fields):
        return "items", {"items": [{"item_id": "i"} | fields]}

    yield "events", {"events": [event] * (limits.BATCH_LENGTH + 1)}, limits.BATCH_LENGTH
    yield "items", {"items": [{"item_id": name} for name in names(limits.BATCH_LENGTH)]}, limits.BATCH_LENGTH
    yield "users", {"users": [{"user_id": name} for name in names(limits.BATCH_LENGTH)]}, limits.BATCH_LENGTH
    yield "predict", {"user_id": "u", "item_ids": names(limits.BATCH_LENGTH)}, limits.BATCH_LENGTH
    yield "events", {"events": [event | {"item_id": "i" * (limits.ID_BYTES + 1)}]}, limits.ID_BYTES
    yield "events", {"events": [event | {"timestamp": "2999-01-01T00:00:00Z"}]}, "timestamp"
    yield "recommend", {"limit": limits.LIST_LENGTH + 1}, limits.LIST_LENGTH
    yield "rank", {"item_ids": names(limits.LIST_LENGTH)}, limits.LIST_LENGTH
    yield "recommend", {"recent_item_ids": names(limits.LIST_LENGTH)}, limits.LIST_LENGTH
    yield "recommend", {"exclude_item_ids": names(limits.EXCLUSIONS)}, limits.EXCLUSIONS
    yield "recommend", {"page_token": "A" * 20 * limits.PAGED_ITEMS}, "page_token"
    yield "recommend", {"filters": [price] * (limits.FILTERS + 1)}, limits.FILTERS
    yield "recommend", {"boosts": [{"filter": price, "factor": 2}] * (limits.FILTERS + 1)}, limits.FILTERS
    brands = {"attribute": "brand", "any_of": names(limits.FILTER_VALUES)}
    yield "recommend", {"filters": [brands]}, limits.FILTER_VALUES
    yield *item(attributes=dict.fromkeys(names(limits.ATTRIBUTES), 1)), limits.ATTRIBUTES
    yield *item(tags=names(limits.ATTRIBUTE_VALUES)), limits.ATTRIBUTE_VALUES
    yield *item(title="t" * (limits.TEXT_BYTES + 1)), "title"
    yield *item(embedding=[1] * (limits.EMBEDDING_WIDTH + 1)), limits.EMBEDDING_WIDTH
    yield *item(attributes={"a": json.loads("[" * limits.NESTING + "]" * limits.NESTING)}), limits.NESTING
    yield "events", b'{"events":' + b"[" * 5_000_000, "objects"
    yield "events", b'{"events":[' + b"{}," * (limits.MESSAGE_BYTES // 3 - 10) + b"{}]}", "objects"
    yield "events", b" " * (limits.MESSAGE_BYTES + 1), "32"


def test_each_limit_is_refused_under_a_memory_cap(server):
    before = server.get("/v1/stats")
    with limited(server, resource.RLIMIT_DATA, psutil.Process(server.process.pid).memory_info().data + 256 * 2**20):
        for route, body, named in past_the_limits():
            content = body if isinstance(body, bytes) else json.dumps(body)
            answer = server.http.post(f"/v1/{route}", content=content, headers={"Content-Type": "application/json"})
            assert answer.status_code in (400, 413), (route, named, answer.text)
            assert str(named) in answer.json()["error"]["message"].replace(",", "")
        after = server.get("/v1/stats")
    assert all(after[name] == before[name] for name in ("users", "items", "events"))
