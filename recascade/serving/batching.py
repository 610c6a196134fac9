"""Lets concurrent requests share one trip to the store or to another service."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextvars import Context
from typing import Generic, TypeVar

Request = TypeVar("Request")
Response = TypeVar("Response")


class Batcher(Generic[Request, Response]):
    """Sends the waiting requests as a batch of up to `most`, with up to `lanes` batches in flight.

    A batch goes as soon as a lane is free, so a lone request never waits.
    `send` answers in the order asked. An exception that it returns fails one request; one that it raises, the batch.
    With `drop_abandoned`, a request whose caller has stopped waiting is not sent.
    """

    def __init__(
        self,
        send: Callable[[list[Request]], Awaitable[Sequence[Response | Exception]]],
        *,
        most: int,
        lanes: int = 1,
        drop_abandoned: bool = False,
    ) -> None:
        self._send, self._most, self._free_lanes = send, most, lanes
        self._drop_abandoned = drop_abandoned
        self._waiting: deque[tuple[Request, asyncio.Future[Response]]] = deque()
        self._tasks: set[asyncio.Task[None]] = set()
        self._last_was_single = True

    def __call__(self, request: Request) -> asyncio.Future[Response]:
        future: asyncio.Future[Response] = asyncio.get_running_loop().create_future()
        self._waiting.append((request, future))
        if self._free_lanes:
            self._free_lanes -= 1
            self._start_draining()
        return future

    async def soonest(self, request: Request) -> Response:
        """Like calling the batcher, but while requests come singly each runs `send` itself, and so may cancel it.

        That spares it two turns of the event loop, in each of which other work could get ahead of it.
        """
        if not (self._last_was_single and self._free_lanes):
            return await self(request)
        self._free_lanes -= 1
        try:
            (result,) = await self._send([request])
        finally:
            # The lane stays taken for the rest of this turn, so that requests which came with this one gather.
            asyncio.get_running_loop().call_soon(self._release_lane)
        if isinstance(result, Exception):
            raise result
        return result

    def _release_lane(self) -> None:
        if self._waiting:
            self._start_draining()
        else:
            self._free_lanes += 1

    def _start_draining(self) -> None:
        # The batch belongs to no one request, so it takes none of their ids or deadlines.
        task = asyncio.create_task(self._drain(), context=Context())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _drain(self) -> None:
        try:
            while self._waiting:
                batch = [self._waiting.popleft() for _ in range(min(self._most, len(self._waiting)))]
                if self._drop_abandoned and not (batch := [pair for pair in batch if not pair[1].cancelled()]):
                    continue
                self._last_was_single = len(batch) == 1
                try:
                    results = await self._send([request for request, _ in batch])
                except Exception as error:
                    results = [error] * len(batch)
                for (_, future), result in zip(batch, results, strict=True):
                    if future.done():
                        continue
                    if isinstance(result, Exception):
                        future.set_exception(result)
                    else:
                        future.set_result(result)
        finally:
            self._free_lanes += 1
