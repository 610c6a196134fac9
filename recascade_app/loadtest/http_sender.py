"""HTTP/1.1 with the least work per request: bytes made beforehand go out, and a C parser reads the answer."""

import asyncio
import ssl
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any
from urllib.parse import quote, urlencode

import httptools
import msgspec

from recascade.client.connection import Connection
from recascade.client.messages import SERVICE
from recascade.contracts.errors import InvalidArgument, Unavailable
from recascade_app.loadtest.load import Call
from recascade_app.loadtest.senders import DEGRADED, OK, RECONNECT_SECONDS, SHORT, TIMEOUT, EncodedCall
from recascade_gateway.transport.endpoints import bindings


def route_of(call: Call) -> tuple[str, str, bytes]:
    """The verb, the target and the body, by the RPC's first route in the protos."""
    verb, path, has_body = next(bindings(SERVICE.methods_by_name[call.rpc]))
    if has_body:
        return verb, path.format_map(call.fields), msgspec.json.encode(call.fields)
    query = {}
    for name, value in call.fields.items():
        if f"{{{name}}}" in path:
            path = path.replace(f"{{{name}}}", quote(value, safe=""))
        else:
            query[name] = value if isinstance(value, str) or name.endswith("_ids") else msgspec.json.encode(value)
    return verb, f"{path}?{urlencode(query, doseq=True, quote_via=quote)}".rstrip("?"), b""


def http_request(address: str, verb: str, target: str, body: bytes, headers: Iterable[tuple[str, str]] = ()) -> bytes:
    lines = [f"{verb} {target} HTTP/1.1", f"host: {address}", *map(": ".join, headers)]
    if body:
        lines += ["content-type: application/json", f"content-length: {len(body)}"]
    return "\r\n".join([*lines, "", ""]).encode() + body


def encode(call: Call, server: Connection) -> EncodedCall:
    return EncodedCall(call.rpc, http_request(server.address, *route_of(call), server.metadata), call.wanted)


@cache
def tls_context(server: Connection) -> ssl.SSLContext | None:
    if not server.secure:
        return None
    try:
        return ssl.create_default_context(cadata=pem.decode() if (pem := server.trusted()) else None)
    except (ssl.SSLError, ValueError, TypeError):
        raise InvalidArgument(f"{server.ca_file} is not a PEM certificate") from None


class HttpSender(asyncio.Protocol):
    def __init__(self, server: Connection) -> None:
        self._server = server
        self._transport: Any = None
        self._done: Callable[[str], None] | None = None
        self._reopening: asyncio.Task[None] | None = None
        self._wanted = 0

    async def open(self) -> None:
        host, _, port = self._server.address.rpartition(":")
        try:
            await asyncio.get_running_loop().create_connection(
                lambda: self, host.strip("[]"), int(port), ssl=tls_context(self._server)
            )
        except OSError as error:
            raise Unavailable(f"cannot connect to {self._server.address}: {error}") from None

    def send(self, request: EncodedCall, done: Callable[[str], None]) -> None:
        self._done, self._wanted = done, request.wanted
        if self._transport:
            self._transport.write(request.payload)
        else:
            self._reopening = asyncio.create_task(self._reopen(request))

    async def _reopen(self, request: EncodedCall) -> None:
        try:
            await self.open()
        except Unavailable:
            await asyncio.sleep(RECONNECT_SECONDS)
            self._finish("CONNECTION")
        else:
            if self._transport:
                self._transport.write(request.payload)

    def expire(self) -> None:
        self._hang_up(TIMEOUT)

    async def close(self) -> None:
        self._done = None
        self._hang_up(TIMEOUT)

    def _hang_up(self, outcome: str) -> None:
        if self._reopening:
            self._reopening.cancel()
        if transport := self._transport:
            # The old connection's last callbacks must not reach the request that takes its place.
            transport.set_protocol(asyncio.Protocol())
            transport.abort()
        self._transport = None
        self._finish(outcome)

    def _finish(self, outcome: str) -> None:
        if done := self._done:
            self._done = None
            done(outcome)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport, self._body = transport, b""
        self._parser = httptools.HttpResponseParser(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._transport = None
        self._finish("CONNECTION")

    def data_received(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserError:
            self._hang_up("NOT_HTTP")

    def on_body(self, body: bytes) -> None:
        self._body += body

    def on_message_complete(self) -> None:
        body, self._body = self._body, b""
        # Searching is safe without parsing: inside a JSON string these quotes would be escaped.
        if (status := self._parser.get_status_code()) != 200:
            outcome = f"HTTP {status}"
        elif b'"degraded":true' in body:
            outcome = DEGRADED
        else:
            outcome = SHORT if body.count(b'"item_id":') < self._wanted else OK
        if self._parser.should_keep_alive():
            self._finish(outcome)
        else:
            self._hang_up(outcome)
