"""Starts and drains the HTTP and gRPC servers of one serving process."""

import asyncio
import contextlib
from collections.abc import Callable, Iterable, Sequence
from typing import Self

from granian.constants import SSLProtocols
from granian.http import HTTP2Settings
from granian.log import LogLevels
from granian.server.embed.asyncio import Server

from recascade.serving.rpc.channels import Mount
from recascade.serving.security import SecurityConfig
from recascade_gateway.transport.admission import ServerConfig
from recascade_gateway.transport.endpoints import Endpoint, find_endpoints
from recascade_gateway.transport.gate import Gate
from recascade_gateway.transport.grpc_server import GrpcServer
from recascade_gateway.transport.http_app import HttpApp, Pages
from recascade_gateway.transport.ports import Ports

_HEADER_BYTES = 256 * 1024
_GRANIAN_QUEUES = 32
"""Granian parks requests past this many times `max_queue`. Shedding, with its JSON error, must come first."""
_LAST_CALLS_SECONDS = 0.5


class Listeners:
    def __init__(self, ports: Ports, config: ServerConfig, security: SecurityConfig) -> None:
        self._ports, self._config, self._security = ports, config, security
        self._gate = Gate(config, security)
        self._app = HttpApp(security, self._gate)
        self._grpc: GrpcServer | None = None
        self._http: tuple[Server, asyncio.Task[None]] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.drain()

    async def answer_probes(self) -> None:
        """Listen for HTTP ahead of `open`, so that /healthz is 200 and /readyz is 503 while the node warms."""
        if self._http:
            return
        server = Server(
            self._app,
            address=self._ports.host,
            port=self._ports.http,
            websockets=False,
            backlog=4096,
            backpressure=_GRANIAN_QUEUES * self._config.max_queue,
            backpressure_response=429,
            http2_settings=HTTP2Settings(max_headers_size=_HEADER_BYTES),
            log_level=LogLevels.error,
            log_dictconfig={"handlers": {}, "loggers": {}},
            ssl_cert=self._security.tls_cert,
            ssl_key=self._security.tls_key,
            ssl_protocol_min=SSLProtocols.tls12,
        )
        self._http = server, asyncio.create_task(server.serve())
        await self._ports.wait_for_http(self._http[1])

    async def open(
        self,
        handlers: Iterable[object],
        internal: Sequence[Mount] = (),
        health: Callable[[], dict[str, bool]] = dict,
        pages: Pages | None = None,
    ) -> None:
        """Serve the API on both ports."""
        endpoints = [
            Endpoint(method, self._gate.rate_limited(handler) if method.name == "WriteEvents" else handler)
            for method, handler in find_endpoints(list(handlers))
        ]
        self._grpc = GrpcServer(self._config, self._security, self._gate)
        await self._grpc.start(self._ports.address(self._ports.grpc), endpoints, internal)
        self._app.open(endpoints, health, pages or {})
        await self.answer_probes()

    async def drain(self) -> None:
        """Turn readiness off, stop listening, and wait for the requests in flight."""
        self._app.ready = False
        grpc, self._grpc = self._grpc, None
        http, self._http = self._http, None
        if grpc:
            await grpc.report_not_serving()
        if http:
            http[0].stop()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._config.drain_seconds):
                while self._gate.busy:
                    await asyncio.sleep(0.01)
        # Health watches and idle connections never end by themselves, so the servers get only a moment more.
        if grpc:
            await grpc.stop(_LAST_CALLS_SECONDS)
        if http:
            await asyncio.wait([http[1]], timeout=_LAST_CALLS_SECONDS)
