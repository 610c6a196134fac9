"""Lets concurrent requests share one trip to the store or to another service."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

Request = TypeVar("Request")
Response = TypeVar("Response")


class Batcher(Generic[Request, Response]):
    """Sends what has gathered as soon as a lane is free, so it adds no wait to a lone request.

    `send` answers in the order asked. An exception that it returns fails one request; one that it raises, the batch.
    """

    def __init__(
        self,
        send: Callable[[list[Request]], Awaitable[Sequence[Response | Exception]]],
        *,
        most: int,
        lanes: int = 1,
    ) -> None:
        self._send, self._most, self._free_lanes = send, most, lanes
        self._waiting: deque[tuple[Request, asyncio.Future[Response]]] = deque()
        self._tasks: set[asyncio.Task[None]] = set()

    def __call__(self, request: Request) -> asyncio.Future[Response]:
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Response] = loop.create_future()
        self._waiting.append((request, future))
        if self._free_lanes:
            self._free_lanes -= 1
            task = loop.create_task(self._drain())
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        return future

    async def _drain(self) -> None:
        try:
            while self._waiting:
                batch = [self._waiting.popleft() for _ in range(min(self._most, len(self._waiting)))]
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
