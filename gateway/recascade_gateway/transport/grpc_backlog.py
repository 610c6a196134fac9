"""Estimates the length of gRPC's internal queue of calls, which Python cannot read.

Plain grpc.aio never shows two calls at once to a handler that does not suspend. Without this module a flooded server
could not answer RESOURCE_EXHAUSTED, as the API promises, and concurrent calls would share no read or vector search.
"""

import asyncio
import tempfile

import grpc

_SERVICE, _METHOD = "recascade.Backlog", "Mark"
_CALLS_BETWEEN_MARKERS = 64
_LEAST_GROUP, _MOST_GROUP, _GATHER_SECONDS = 4, 32, 0.005
_ANSWERS_PER_REFUSAL = 32


class Backlog:
    """grpc.aio takes one call at a time from a queue inside its C core, and tells nothing of that queue's length.

    So now and then the server sends itself a marker, which joins the end of the queue. The calls taken before the
    marker comes out were all waiting at once, and those past `limit` are too many.

    A refusal from Python costs half as much as an answer, so a flood of them would leave no time for answers. After a
    burst of `limit`, they are rationed. The queue then fills, and the core turns the rest away.
    """

    def __init__(self, server: grpc.aio.Server, limit: int) -> None:
        self._limit, self._gap = limit, min(_CALLS_BETWEEN_MARKERS, limit)
        self._most_group = min(_MOST_GROUP, limit // 2)  # Gathered calls hold places, and must not fill them all.
        self._taken, self._refusal_tokens = 0, float(limit)
        self._marker: asyncio.Task[None] | None = None
        self._marker_queued = False
        self.group = 0
        """How many calls are worth gathering before any is answered; 0 unless many are waiting."""
        self._gathered: list[asyncio.Future[None]] = []
        self._timer: asyncio.TimerHandle | None = None
        self._folder = tempfile.TemporaryDirectory(prefix="recascade-")
        address = f"unix:{self._folder.name}/backlog"
        handlers: dict[str, grpc.RpcMethodHandler] = {_METHOD: grpc.unary_unary_rpc_method_handler(self._arrive)}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(_SERVICE, handlers)])
        server.add_insecure_port(address)
        self._channel = grpc.aio.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
        self._mark: grpc.aio.UnaryUnaryMultiCallable = self._channel.unary_unary(f"/{_SERVICE}/{_METHOD}")

    async def connect(self) -> None:
        await self._channel.channel_ready()

    def too_long(self) -> bool:
        """Count a call just taken from the queue, and tell whether to shed it."""
        self._taken += 1
        if self._marker is None and self._taken >= self._gap:
            self._marker = asyncio.create_task(self._send())
        shed = self._marker_queued and self._taken > self._limit and self._refusal_tokens >= 1
        if shed:
            self._refusal_tokens -= 1
        else:
            self._refusal_tokens = min(self._refusal_tokens + 1 / _ANSWERS_PER_REFUSAL, self._limit)
        return shed

    def gather(self) -> asyncio.Future[None]:
        """Done once a group of calls is out of the queue. Taken one by one, they could share no batch."""
        loop = asyncio.get_running_loop()
        self._gathered.append(future := loop.create_future())
        if len(self._gathered) >= self.group:
            self._release(self.group)
        elif self._timer is None:
            self._timer = loop.call_later(_GATHER_SECONDS * (4 if self._marker_queued else 1), self._stop_waiting)
        return future

    def _stop_waiting(self) -> None:
        """Release a partial group. If the queue is empty, calls wait again only once a marker finds it long."""
        self._release(self.group if self._marker_queued else len(self._gathered) - 1)

    def _release(self, group: int) -> None:
        if self._timer:
            self._timer.cancel()
        for future in self._gathered:
            if not future.done():
                future.set_result(None)
        self._gathered, self._timer, self.group = [], None, group * (group >= _LEAST_GROUP)

    async def _send(self) -> None:
        self._taken, self._marker_queued = 0, True
        try:
            await self._mark(b"")
        except grpc.RpcError:
            self.group = self._most_group  # The core dropped it, so the queue is full. A later call sends another.
        finally:
            self._marker, self._marker_queued = None, False

    async def _arrive(self, request: bytes, context: grpc.aio.ServicerContext) -> bytes:
        self._marker_queued, group = False, min((self._taken + len(self._gathered)) * 2 // 3, self._most_group)
        self.group = group * (group >= _LEAST_GROUP)
        return b""

    async def close(self) -> None:
        await self._channel.close()
        self._folder.cleanup()
