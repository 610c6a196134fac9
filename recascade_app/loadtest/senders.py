"""The interface that the HTTP and gRPC senders share."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

OK, DEGRADED, SHORT = "ok", "degraded", "short"
ANSWERED = (OK, DEGRADED, SHORT)
TIMEOUT = "TIMEOUT"
"""Any other outcome is the name of an error too."""
RECONNECT_SECONDS = 0.05
"""A failed connection waits this long, so that a dead server is not hammered."""


class EncodedCall(NamedTuple):
    """A call, encoded before the clock starts."""

    rpc: str
    payload: bytes
    wanted: int


class Sender(Protocol):
    """One connection, carrying one request at a time."""

    async def open(self) -> None:
        """Raises Unavailable."""

    def send(self, request: EncodedCall, done: Callable[[str], None]) -> None:
        """Calls `done` with the outcome once, later, when the sender is free again."""

    def expire(self) -> None:
        """Gives up the request in flight, whose outcome is then TIMEOUT."""

    async def close(self) -> None: ...
