"""Claims the two ports before any long work."""

import asyncio
import errno
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from recascade.contracts.errors import FailedPrecondition


class Ports(NamedTuple):
    host: str
    """A numeric address."""
    http: int
    grpc: int

    def address(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"

    @property
    def reachable(self) -> "Ports":
        """The same ports as a client on this machine names them."""
        return self._replace(host={"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host))

    async def wait_for_http(self, server: asyncio.Task[None]) -> None:
        """Granian binds on a thread of its own, and gives no sign when it has."""
        while not server.done():
            try:
                _, writer = await asyncio.open_connection(self.reachable.host, self.http)
            except ConnectionError:
                await asyncio.sleep(0.005)
            else:
                writer.close()
                return
        raise FailedPrecondition(f"cannot listen for HTTP on {self.address(self.http)}: {server.exception()}")


@contextmanager
def reserve_ports(host: str, http: int, grpc: int) -> Iterator[Ports]:
    """Check that both ports are free. On Linux, also keep them from other programs while our workers share them."""
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise FailedPrecondition(f"cannot look up the host {host!r}: give --host an address of this machine") from None
    family, *_, (ip, *_) = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    with socket.socket(family) as for_http, socket.socket(family) as for_grpc:
        yield Ports(
            str(ip), _hold(for_http, str(ip), http, "--http-port"), _hold(for_grpc, str(ip), grpc, "--grpc-port")
        )


def _hold(holder: socket.socket, ip: str, port: int, flag: str) -> int:
    # Both servers set SO_REUSEPORT, and would join a taken port without a word. A plain listener cannot.
    try:
        with socket.create_server((ip, port), family=holder.family) as probe:
            port = probe.getsockname()[1]
        if sys.platform != "linux":
            # On macOS and the BSDs a socket that is only bound can be handed the listener's connections.
            return port
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        holder.bind((ip, port))
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise FailedPrecondition(
                f"port {port} is already in use: stop what holds it, or choose another {flag}"
            ) from None
        raise FailedPrecondition(
            f"cannot listen on {ip} port {port}: {error.strerror}; check --host and {flag}"
        ) from None
    # The holder never listens, so it takes no connection. Without this option it still fails another's probe.
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 0)
    return port
