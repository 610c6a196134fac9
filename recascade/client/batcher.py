"""Buffers that turn single events into batches, and lose neither an event nor an error on the way."""

import asyncio
import atexit
import logging
import math
import threading
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Self, cast

from recascade.client.arguments import Event, new_event_id
from recascade.client.messages import to_message, to_plain
from recascade.client.plans import Plan, Policy, send_events
from recascade.contracts.errors import FailedPrecondition, InvalidArgument, RecascadeError
from recascade.v1 import recommender_pb2 as pb

BATCH_SIZE, BATCH_SECONDS = 1000, 1.0
logger = logging.getLogger("recascade.client")


class _Buffer:
    """An event leaves the buffer only once the server has answered for it, so a failed batch is sent again."""

    def __init__(self, policy: Policy, size: int, seconds: float) -> None:
        if size < 1 or not 0 < seconds < math.inf:
            raise InvalidArgument(f"a batcher's size and seconds must be above 0, not {size} and {seconds}")
        self._policy, self._size, self._seconds = policy, size, seconds
        self._events: deque[pb.Event] = deque()
        self.closed = False
        self._rejected, self._first_rejection = 0, ""

    @property
    def unsent(self) -> list[Event]:
        """What the server has not answered for, with ids and times: safe to save and to write later."""
        return [cast(Event, to_plain(event)) for event in self._events.copy()]

    @property
    def _full(self) -> bool:
        return len(self._events) >= self._size

    def _prepare(self, event: Event) -> pb.Event:
        message = to_message(pb.Event, event, "event")
        message.event_id = message.event_id or new_event_id()
        if not message.HasField("timestamp"):
            message.timestamp.FromDatetime(datetime.now(UTC))
        return message

    def _append(self, event: pb.Event) -> None:
        if self.closed:
            raise FailedPrecondition("the batcher is closed; make a new one")
        self._events.append(event)

    def _send(self) -> Plan[None]:
        """Send the buffer. The caller holds the sending lock, and others may add events meanwhile."""
        batch = list(self._events.copy())
        written = yield from send_events(self._policy, batch, skip_invalid=True)
        for _ in batch:
            self._events.popleft()
        for rejection in written.rejected:
            reason = f"{rejection.message} (item_id {batch[rejection.index].item_id!r})"
            logger.warning("The server rejected an event: %s", reason)
            self._rejected, self._first_rejection = self._rejected + 1, self._first_rejection or reason

    def _send_or_log(self) -> Plan[None]:
        try:
            yield from self._send()
        except RecascadeError as error:
            logger.warning("%d events wait to be sent again: %s", len(self._events), error)

    def _send_and_report(self) -> Plan[None]:
        yield from self._send()
        count, first = self._rejected, self._first_rejection
        self._rejected, self._first_rejection = 0, ""
        if count:
            raise InvalidArgument(f"the server rejected {count} of the events and stored the rest; the first: {first}")


class EventBatcher(_Buffer):
    """Made by `Client.batcher`. Threads may share it. One left open is closed when the interpreter exits."""

    def __init__(self, run: Callable[[Plan[None]], None], policy: Policy, size: int, seconds: float) -> None:
        super().__init__(policy, size, seconds)
        self._run = run
        self._sending, self._appending = threading.Lock(), threading.Lock()
        self._wake = threading.Event()
        self._sender = threading.Thread(target=self._keep_sending, name="recascade-batcher", daemon=True)
        self._sender.start()
        atexit.register(self.close)

    def add(self, event: Event) -> None:
        """Waits only when the buffer is full. If it raises, this event was not taken and the earlier ones are kept."""
        message = self._prepare(event)
        if self._full:
            with self._sending:
                if self._full:
                    self._run(self._send())
        with self._appending:
            self._append(message)
        if self._full:
            self._wake.set()

    def flush(self) -> None:
        """Sends what is buffered. Raises if that fails, or if the server has rejected events since the last flush."""
        with self._sending:
            self._run(self._send_and_report())

    def close(self) -> None:
        """Stops taking events, and flushes. After a failure, call it again or save `unsent`."""
        atexit.unregister(self.close)
        with self._appending:
            self.closed = True
        self._wake.set()
        self._sender.join()
        self.flush()

    def _keep_sending(self) -> None:
        while not self.closed:
            self._wake.wait(self._seconds)
            self._wake.clear()
            with self._sending:
                if not self.closed:
                    self._run(self._send_or_log())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncEventBatcher(_Buffer):
    """Made by `AsyncClient.batcher`. Close it or its client before the event loop ends."""

    def __init__(self, run: Callable[[Plan[None]], Awaitable[None]], policy: Policy, size: int, seconds: float) -> None:
        super().__init__(policy, size, seconds)
        self._run = run
        self._sending = asyncio.Lock()
        self._wake = asyncio.Event()
        self._sender: asyncio.Task[None] | None = None

    async def add(self, event: Event) -> None:
        """Waits only when the buffer is full. If it raises, this event was not taken and the earlier ones are kept."""
        message = self._prepare(event)
        if self._full:
            async with self._sending:
                if self._full:
                    await self._run(self._send())
        self._append(message)
        self._sender = self._sender or asyncio.create_task(self._keep_sending())
        if self._full:
            self._wake.set()

    async def flush(self) -> None:
        """Sends what is buffered. Raises if that fails, or if the server has rejected events since the last flush."""
        async with self._sending:
            await self._run(self._send_and_report())

    async def close(self) -> None:
        """Stops taking events, and flushes. After a failure, call it again or save `unsent`."""
        self.closed = True
        self._wake.set()
        if self._sender:
            await asyncio.wait([self._sender])
        await self.flush()

    async def _keep_sending(self) -> None:
        try:
            while not self.closed:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._wake.wait(), self._seconds)
                self._wake.clear()
                async with self._sending:
                    if not self.closed:
                        await self._run(self._send_or_log())
        except asyncio.CancelledError:
            if self._events or self._rejected:
                logger.error("The event loop ended before the batcher was closed: %d events unsent", len(self._events))
            raise

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
