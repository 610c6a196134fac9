"""A server in a child process on free loopback ports, for a scratch load test and for the benchmarks."""

import http.client
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import NamedTuple

from recascade.contracts.errors import Unavailable
from recascade_app.runtime.settings_sources import PREFIX

RECASCADE = (sys.executable, "-m", "recascade_app")
START_SECONDS, STOP_SECONDS = 900, 15
"""A first start compiles, and may rebuild a large store."""


class LocalServer(NamedTuple):
    http: str
    grpc: str
    pid: int


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def environment(variables: Mapping[str, str]) -> dict[str, str]:
    """Ours, with only these settings: an inherited one could point the child at a real store."""
    return {name: value for name, value in os.environ.items() if not name.startswith(PREFIX)} | dict(variables)


def answers(address: str, path: str) -> bool:
    with suppress(OSError, http.client.HTTPException), closing(http.client.HTTPConnection(address, timeout=5)) as link:
        link.request("GET", path)
        return link.getresponse().status == 200
    return False


@contextmanager
def running(command: Sequence[str], variables: Mapping[str, str], ready: Callable[[], bool]) -> Iterator[int]:
    """Yields the process id once `ready`, and ends the process afterwards."""
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, env=environment(variables), stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + START_SECONDS
            while not ready():
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise Unavailable(
                        f"the server did not start: {log.read()[-2000:].decode(errors='replace').strip()}"
                    )
                time.sleep(0.02)
            yield process.pid
        finally:
            process.send_signal(signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                process.wait(STOP_SECONDS)
            process.kill()
            process.wait()


@contextmanager
def local_server(store: str, *arguments: str, variables: Mapping[str, str] | None = None) -> Iterator[LocalServer]:
    """`recascade serve ARGUMENTS`, with default settings but for `variables`."""
    http_port, grpc_port = free_ports(2)
    ports = ("--host", "127.0.0.1", "--http-port", str(http_port), "--grpc-port", str(grpc_port))
    address = f"127.0.0.1:{http_port}"
    command = (*RECASCADE, "serve", *arguments, "--store", store, *ports)
    with running(command, variables or {}, lambda: answers(address, "/readyz")) as pid:
        yield LocalServer(address, f"127.0.0.1:{grpc_port}", pid)
