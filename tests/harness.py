"""Runs the real product for tests: as a process behind its ports, or as a node inside the test's event loop."""

import os
import subprocess
import sys
import tempfile
from contextlib import asynccontextmanager

import httpx
from google.protobuf.json_format import ParseDict
from google.protobuf.message_factory import GetMessageClass
from pydantic.alias_generators import to_snake

from recascade_app.runtime.settings import Settings
from recascade_app.runtime.wiring import open_node
from recascade_gateway.transport.endpoints import find_endpoints
from tests.redis_servers import free_ports, wait_until

COMMAND = (sys.executable, "-m", "recascade_app")


def environment(**settings):
    """`lists__diversity=0` becomes RECASCADE_LISTS__DIVERSITY.

    Unless asked, nothing trains in the background, and a busy machine makes no list miss its deadline.
    """
    given = {"training__background": "false", "lists__deadline_seconds": 120} | settings
    return os.environ | {f"RECASCADE_{name.upper()}": str(value) for name, value in given.items()}


def run(*arguments, **settings):
    """A command that must succeed. Returns what it printed."""
    done = subprocess.run([*COMMAND, *map(str, arguments)], env=environment(**settings), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


class Server:
    """`recascade serve` on free loopback ports, which it keeps across restarts."""

    def __init__(self, store, *arguments, **settings):
        self.http_port, self.grpc_port = free_ports(2)
        self.address, self.url = f"127.0.0.1:{self.grpc_port}", f"http://127.0.0.1:{self.http_port}"
        ports = ("--http-port", self.http_port, "--grpc-port", self.grpc_port)
        self._command = [*COMMAND, "serve", *map(str, (*arguments, "--store", store, *ports))]
        self._environment, self._log = environment(**settings), tempfile.TemporaryFile()  # noqa: SIM115
        self.http, self.process = httpx.Client(base_url=self.url, timeout=60, trust_env=False), None

    def __enter__(self):
        try:
            return self.start().ready()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        self.kill()
        self.http.close()
        self._log.close()

    def start(self):
        self.process = subprocess.Popen(self._command, env=self._environment, stdout=self._log, stderr=self._log)
        return self

    def ready(self):
        def answers():
            assert self.process.poll() is None, self.output()
            try:
                return self.http.get("/readyz").status_code == 200
            except httpx.TransportError:
                return False

        wait_until(answers, "the server to be ready", seconds=300)
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def output(self):
        return os.pread(self._log.fileno(), 1 << 20, 0).decode(errors="replace")

    def call(self, method, path, **request):
        response = self.http.request(method, path, **request)
        assert response.status_code == 200, response.text
        return response.json()

    def get(self, path, **query):
        return self.call("GET", path, params=query)

    def post(self, path, **body):
        return self.call("POST", path, json=body)


def settings_for(store, **sections):
    training = {"background": False} | sections.pop("training", {})
    lists = {"deadline_seconds": 120} | sections.pop("lists", {})
    return Settings.model_validate({"store": str(store), "training": training, "lists": lists} | sections)


class Api:
    """`await api.recommend(user_id="1")` calls that handler with the fields as JSON would give them."""

    def __init__(self, node):
        self.node = node
        self._endpoints = {to_snake(endpoint.method.name): endpoint for endpoint in find_endpoints(node.handlers)}

    def __getattr__(self, name):
        method, handler = self._endpoints[name]
        return lambda **fields: handler(ParseDict(fields, GetMessageClass(method.input_type)()))


@asynccontextmanager
async def in_process(store, role="all", **sections):
    """A node without its ports, which opens in a fraction of a second."""
    async with open_node(settings_for(store, **sections), role) as node:
        yield Api(node)


def ids(response):
    return [item["item_id"] for item in response["items"]]
