"""Both real servers on loopback, on a loop of their own, in front of handlers that show what they were given."""

import asyncio
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from types import SimpleNamespace

import grpc
import httpx
import pytest
import uvloop

from recascade.contracts import errors
from recascade.serving import caller, telemetry
from recascade.serving.security import SecurityConfig
from recascade.v1.recommender_pb2_grpc import RecommenderStub
from recascade_gateway.transport.admission import ServerConfig
from recascade_gateway.transport.listeners import Listeners
from recascade_gateway.transport.ports import reserve_ports


class Handlers:
    def __init__(self):
        self.last = None
        self.entered, self.released = threading.Event(), threading.Event()

    def _note(self, request):
        self.last = request
        self.from_page, self.address = caller.from_page.get(), caller.address.get()
        self.seconds_left = caller.seconds_left()

    async def recommend(self, request):
        self._note(request)
        if request.scenario == "bug":
            raise ValueError("a private detail")
        if request.scenario == "busy":
            time.sleep(0.002)
        elif request.scenario == "held":
            self.entered.set()
            await asyncio.to_thread(self.released.wait, 20)
        elif request.scenario:
            raise getattr(errors, request.scenario)(request.user_id)
        items = [{"item_id": "a", "score": 1.0}]
        if request.include_items:
            items[0]["item"] = await self.get_item(SimpleNamespace(item_id="a"))
        return {"items": items, "recommendation_id": telemetry.request_id.get(), "degraded": False, "stage": "COLD"}

    async def similar(self, request):
        self.last = request
        return {"items": []}

    async def write_events(self, request):
        self._note(request)
        rejected = [{"index": i, "message": "empty"} for i, event in enumerate(request.events) if not event.item_id]
        return {"accepted": len(request.events) - len(rejected), "duplicates": 0, "rejected": rejected}

    async def put_scenario(self, request):
        return {"name": request.name, "filters": [{"attribute": "price", "min": 3, "max": "2020-01-01T00:00:00Z"}]}

    async def put_items(self, request):
        self.last = request
        return {"accepted": len(request.items)}

    async def get_item(self, request):
        attributes = {"year": 1999, "sizes": [1, 2.5], "sale": True}
        return {"item_id": request.item_id, "attributes": attributes, "publish_time": datetime(2020, 1, 2, tzinfo=UTC)}

    async def delete_item(self, request):
        self.last = request
        return {}


@contextmanager
def running(security=None, config=None, internal=(), warm=True, grpc_port=0):
    loop = uvloop.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()

    def run(coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, loop).result(30)

    async def create():
        return Listeners(ports, config or ServerConfig(), security or SecurityConfig())

    handlers, pages = Handlers(), {"/": ("text/html", b"<h1>Dashboard</h1>")}
    with reserve_ports("127.0.0.1", 0, grpc_port) as ports:
        listeners, url, target = run(create()), f"http://127.0.0.1:{ports.http}", f"127.0.0.1:{ports.grpc}"
        with httpx.Client(base_url=url, trust_env=False, timeout=30) as http, grpc.insecure_channel(target) as channel:
            server = SimpleNamespace(ports=ports, url=url, target=target, handlers=handlers, http=http, channel=channel)
            server.stub = RecommenderStub(channel)
            server.open = lambda: run(listeners.open([handlers], internal, lambda: {"ranking": False}, pages))
            server.drain = lambda: run(listeners.drain())
            server.open() if warm else run(listeners.answer_probes())
            try:
                yield server
            finally:
                handlers.released.set()
                http.close()
                channel.close()
                server.drain()
                loop.call_soon_threadsafe(loop.stop)
                thread.join()


@pytest.fixture(scope="module")
def server():
    with running() as server:
        yield server


@pytest.fixture(scope="module")
def start_server():
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(running(**options))


@pytest.fixture(scope="session")
def tls(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    cert, key = folder / "cert.pem", folder / "key.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=localhost"
    names = ["-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1", "-addext", "basicConstraints=critical,CA:FALSE"]
    subprocess.run([*command.split(), *names, "-out", cert, "-keyout", key], check=True, capture_output=True)
    return {"tls_cert": cert, "tls_key": key, "tls_ca": cert}
