"""A small real gRPC server that records requests and fails on demand, and both clients behind one blocking face."""

import asyncio
import inspect
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from google.protobuf.message_factory import GetMessageClass

from recascade.client import AsyncClient, Client
from recascade.contracts import limits
from recascade.v1 import recommender_pb2 as pb


class Scripted:
    """Answers with `answers[method](request)`. Each of `failures` is raised once, after the request took effect."""

    def __init__(self, credentials=None, port=0):
        self.requests = defaultdict(list)
        self.answers = {"WriteEvents": self.write_events}
        self.failures = []
        self.metadata = {}
        self.stored = {}
        self.arrived = threading.Semaphore(0)
        service = pb.DESCRIPTOR.services_by_name["Recommender"]
        options = [("grpc.max_receive_message_length", limits.MESSAGE_BYTES)]
        self.server = grpc.server(ThreadPoolExecutor(4), options=options)
        handlers = {method.name: self.handler(method) for method in service.methods}
        self.server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service.full_name, handlers)])
        if credentials:
            self.port = self.server.add_secure_port(f"127.0.0.1:{port}", credentials)
        else:
            self.port = self.server.add_insecure_port(f"127.0.0.1:{port}")
        self.address = f"127.0.0.1:{self.port}"
        self.server.start()

    def handler(self, method):
        response = GetMessageClass(method.output_type)

        def handle(request, context):
            self.requests[method.name].append(request)
            self.metadata = dict(context.invocation_metadata())
            fields = self.answers.get(method.name, lambda _: {})(request)
            failure = self.failures.pop(0) if self.failures else None
            self.arrived.release()
            if failure:
                context.abort(grpc.StatusCode[failure[0]], failure[1])
            return response(**fields)

        parse = GetMessageClass(method.input_type).FromString
        return grpc.unary_unary_rpc_method_handler(handle, parse, response.SerializeToString)

    def write_events(self, request):
        before, rejected = len(self.stored), []
        for index, event in enumerate(request.events):
            if event.action == "juggle":
                rejected.append({"index": index, "message": f"events[{index}].action is unknown"})
            else:
                self.stored.setdefault(event.event_id, event)
        accepted = len(self.stored) - before
        duplicates = len(request.events) - accepted - len(rejected)
        return {"accepted": accepted, "duplicates": duplicates, "rejected": rejected}


class Awaited:
    """Runs an async object's methods on a loop in another thread, so that one test serves both clients."""

    def __init__(self, target, loop):
        self.target, self.loop = target, loop

    def __getattr__(self, name):
        member = getattr(self.target, name)
        return (lambda *args, **kwargs: self.finish(member(*args, **kwargs))) if callable(member) else member

    def finish(self, result):
        if inspect.iscoroutine(result):
            return asyncio.run_coroutine_threadsafe(result, self.loop).result()
        return Awaited(result, self.loop)


@pytest.fixture
def start_server():
    servers = []

    def start(**options):
        servers.append(Scripted(**options))
        return servers[-1]

    yield start
    for server in servers:
        server.server.stop(None).wait()


@pytest.fixture
def server(start_server):
    return start_server()


@pytest.fixture(scope="package")
def loop():
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    yield loop
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


@pytest.fixture(params=["sync", "async"])
def connect(request, loop):
    clients = []

    def connect(address, **options):
        sync = request.param == "sync"
        clients.append(Client(address, **options) if sync else Awaited(AsyncClient(address, **options), loop))
        return clients[-1]

    yield connect
    for client in clients:
        client.close()


@pytest.fixture
def client(connect, server):
    return connect(server.address)
