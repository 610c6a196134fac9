"""Refuses work that the server could not finish soon, so that the work it does take is answered in time."""

import asyncio

from pydantic import Field

from recascade.contracts import limits
from recascade.contracts.errors import ResourceExhausted
from recascade.contracts.settings import Section


class ServerConfig(Section):
    max_queue: int = Field(512, ge=1)
    """Requests that one worker lets wait or run at once. More are refused with 429 or RESOURCE_EXHAUSTED."""
    max_body_bytes: int = Field(4 * limits.MESSAGE_BYTES, ge=limits.MESSAGE_BYTES)
    """Bytes of request bodies that one worker holds at once. More are refused likewise."""
    drain_seconds: float = Field(10, ge=0)
    """How long requests in flight get to finish after SIGTERM."""


OVERLOADED = "the server is overloaded: try again shortly, or add workers"


class Admission:
    """Counts the requests ahead of a new one.

    A handler that never suspends is never in flight beside another: its queue is the event loop's own. Whatever
    runs in one turn of the loop was waiting when that turn began, so a request keeps its place until the turn in
    which it finished is over.
    """

    def __init__(self, config: ServerConfig) -> None:
        self._config = config
        self._loop = asyncio.get_running_loop()
        self._running = 0
        self._finished_this_turn = 0
        self._body_bytes = 0

    @property
    def full(self) -> bool:
        return self._running + self._finished_this_turn >= self._config.max_queue

    def enter(self) -> bool:
        """Whether there is room. If so, `leave` must follow."""
        if self.full:
            return False
        self._running += 1
        return True

    def leave(self) -> None:
        self._running -= 1
        if not self._finished_this_turn:
            self._loop.call_soon(self._next_turn)
        self._finished_this_turn += 1

    def _next_turn(self) -> None:
        self._finished_this_turn = 0

    def hold(self, size: int) -> None:
        """Account for bytes of a body until `release`."""
        if self._body_bytes + size > self._config.max_body_bytes:
            raise ResourceExhausted(OVERLOADED)
        self._body_bytes += size

    def release(self, size: int) -> None:
        self._body_bytes -= size

    @property
    def busy(self) -> bool:
        return bool(self._running or self._body_bytes)
