"""A small server behind the product's own HTTP and gRPC listeners, with answers that a test can bend."""

import asyncio
import threading
from collections import Counter

import pytest
import uvloop

from recascade.contracts.errors import NotFound
from recascade.serving.security import SecurityConfig
from recascade_gateway.transport.admission import ServerConfig
from recascade_gateway.transport.listeners import Listeners
from recascade_gateway.transport.ports import reserve_ports

KEY = "a-key-for-the-load-test"
ITEMS = ["a/b", "50%", "a b", "🎒", *map(str, range(16))]


class Handlers:
    def __init__(self):
        self.reset()

    def reset(self):
        self.asked, self.events, self.seeds = Counter(), [], set()
        self.delay = 0

    async def recommend(self, request):
        self.asked[request.user_id] += 1
        if delay := 1 if request.user_id == "stuck" else self.delay:
            await asyncio.sleep(delay)
        if request.user_id == "missing":
            raise NotFound("no such user")
        items = ITEMS[: 3 if request.user_id == "short" else 10]
        return {"items": [{"item_id": item} for item in items], "degraded": request.user_id == "degraded"}

    async def similar(self, request):
        self.seeds.update(request.item_ids)
        return await self.trending(request)

    async def trending(self, request):
        return {"items": [{"item_id": item} for item in ITEMS[: request.limit]], "degraded": False}

    async def rank(self, request):
        return {"items": [{"item_id": item} for item in request.item_ids], "degraded": False}

    async def write_events(self, request):
        self.events += request.events
        return {"accepted": len(request.events)}

    async def list_items(self, request):
        page = ITEMS[2:] if request.page_token else ITEMS[:2]
        return {"items": [{"item_id": item} for item in page], "next_page_token": "" if request.page_token else "2"}


@pytest.fixture(scope="package")
def running_server():
    handlers, ready, stop = Handlers(), threading.Event(), threading.Event()

    async def serve(ports):
        async with Listeners(ports, ServerConfig(), SecurityConfig(admin_keys=[KEY])) as listeners:
            await listeners.open([handlers])
            ready.set()
            await asyncio.to_thread(stop.wait)

    with reserve_ports("127.0.0.1", 0, 0) as ports:
        thread = threading.Thread(target=lambda: uvloop.run(serve(ports)), daemon=True)
        thread.start()
        assert ready.wait(30)
        handlers.key = KEY
        handlers.addresses = {"http": ports.address(ports.http), "grpc": ports.address(ports.grpc)}
        yield handlers
        stop.set()
        thread.join()


@pytest.fixture
def server(running_server):
    running_server.reset()
    return running_server


@pytest.fixture(params=["http", "grpc"])
def protocol(request):
    return request.param
