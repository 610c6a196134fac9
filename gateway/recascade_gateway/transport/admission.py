"""Admission control: sheds the requests that the server could not finish soon, so that the rest are on time."""

import asyncio
from collections.abc import Awaitable

from pydantic import Field

from recascade.contracts import limits
from recascade.contracts.errors import InvalidArgument, ResourceExhausted
from recascade.contracts.settings import Section


class ServerConfig(Section):
    max_queue: int = Field(512, ge=1)
    """Requests that one worker lets wait or run at once, and as many again for page keys. More are refused with 429
    or RESOURCE_EXHAUSTED."""
    max_body_bytes: int = Field(4 * limits.MESSAGE_BYTES, ge=limits.MESSAGE_BYTES)
    """Bytes of large request bodies that one worker holds at once. More are refused likewise."""
    drain_seconds: float = Field(10, ge=0)
    """How long requests in flight get to finish after SIGTERM."""


OVERLOADED = "the server is overloaded: try again shortly, or add workers"


class Admission:
    """The budget of one kind of caller: places in the queue, uploads in progress and bytes of bodies.

    A handler that never suspends is never in flight beside another: its queue is the event loop's own. Whatever
    runs in one turn of the loop was waiting when that turn began, so a request keeps its place until the turn in
    which it finished is over.
    """

    def __init__(self, config: ServerConfig, max_request_bytes: int, upload_seconds: float) -> None:
        self.max_request_bytes, self._upload_seconds = max_request_bytes, upload_seconds
        self._max_queue, self._max_body_bytes = config.max_queue, config.max_body_bytes
        self._loop = asyncio.get_running_loop()
        self._running = self._finished_this_turn = self._body_bytes = 0
        self._uploads: dict[asyncio.Timeout, None] = {}
        """Oldest first."""

    def enter(self) -> None:
        """Take a place in the queue. `leave` must follow."""
        if self._running + self._finished_this_turn >= self._max_queue:
            raise ResourceExhausted(OVERLOADED)
        self._running += 1

    def leave(self) -> None:
        self._running -= 1
        if not self._finished_this_turn:
            self._loop.call_soon(self._next_turn)
        self._finished_this_turn += 1

    def _next_turn(self) -> None:
        self._finished_this_turn = 0

    async def upload(self, reading: Awaitable[bytes]) -> bytes:
        """Wait for a body. When too many are awaited the oldest gives way, so stalled senders keep nobody out."""
        if len(self._uploads) >= 2 * self._max_queue:
            del self._uploads[oldest := next(iter(self._uploads))]
            if not oldest.expired():
                oldest.reschedule(0)
        timeout = asyncio.timeout(self._upload_seconds)
        try:
            async with timeout:
                self._uploads[timeout] = None
                return await reading
        except TimeoutError:
            if timeout not in self._uploads:
                raise ResourceExhausted(OVERLOADED) from None
            raise InvalidArgument(f"the body took more than {self._upload_seconds:g} seconds to arrive") from None
        finally:
            self._uploads.pop(timeout, None)

    def check_size(self, size: int, route_limit: int) -> None:
        if size > route_limit or size > self.max_request_bytes:
            most = min(route_limit, self.max_request_bytes)
            amount = f"{most >> 20} MiB" if most >> 20 else f"{most >> 10} KiB"
            raise InvalidArgument(f"the request is larger than {amount}, the most for this route and key: send less")

    def hold(self, size: int) -> None:
        """Count bytes of a body against the budget until `release`."""
        if self._body_bytes + size > self._max_body_bytes:
            raise ResourceExhausted(OVERLOADED)
        self._body_bytes += size

    def release(self, size: int) -> None:
        self._body_bytes -= size

    @property
    def busy(self) -> bool:
        return bool(self._running or self._uploads)
