"""The two clients: each carries out plans over its own kind of channel."""

import asyncio
import copy
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, ParamSpec, Self, TypeVar

import grpc

from recascade.client.batcher import BATCH_SECONDS, BATCH_SIZE, AsyncEventBatcher, EventBatcher
from recascade.client.calls import Calls
from recascade.client.connection import DEFAULT_ADDRESS, Connection
from recascade.client.plans import Pause, Plan, Policy, Send
from recascade.client.results import ItemList, ItemPage, SessionPage, UserPage
from recascade.contracts.errors import FailedPrecondition, InvalidArgument
from recascade.v1.recommender_pb2_grpc import RecommenderStub

P = ParamSpec("P")
T = TypeVar("T")
Page = TypeVar("Page", bound=ItemList | ItemPage | SessionPage | UserPage)


class _Link:
    """The channel that a client and its `with_timeout` views share.

    It opens at the first call, so a client can be made before a web server forks or an event loop starts.
    """

    def __init__(self, connection: Connection, api: Any) -> None:
        self._connection, self._api = connection, api
        self._channel: Any = None
        self._closed = False
        self._batchers: list[Any] = []

    @cached_property
    def _stub(self) -> RecommenderStub:
        self._channel = self._connection.channel(self._api)
        return RecommenderStub(self._channel)

    def send(self, method: str, request: Any, timeout: float) -> Any:
        if self._closed:
            raise FailedPrecondition("the client is closed; make a new one")
        return getattr(self._stub, method)(request, timeout=timeout, metadata=self._connection.metadata)

    def open_batchers(self) -> list[Any]:
        return [batcher for batcher in self._batchers if not batcher.closed]

    def add_batcher(self, batcher: T) -> T:
        self._batchers = [*self.open_batchers(), batcher]
        return batcher

    def release(self) -> Any:
        """Refuses further calls, and returns the channel to close if one was opened."""
        self._closed = True
        return self._channel


class _BaseClient(Calls):
    _api: Any

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        *,
        key: str | None = None,
        tls: bool = False,
        ca_file: Path | str | None = None,
        timeout: float = 30.0,
        retries: int = 4,
    ) -> None:
        """`address` is the server's gRPC port. `timeout` is in seconds, for one request and all its retries.

        `tls` trusts the public authorities; `ca_file` turns TLS on and trusts that certificate instead.
        """
        if retries < 0:
            raise InvalidArgument(f"retries must be 0 or more, not {retries}")
        self._link = _Link(Connection(address, key, tls, ca_file), self._api)
        self._policy = Policy(address, _checked_timeout(timeout), retries)

    def with_timeout(self, seconds: float) -> Self:
        """This client, on the same connection, with another timeout."""
        view = copy.copy(self)
        view._policy = self._policy._replace(timeout=_checked_timeout(seconds))
        return view


def _checked_timeout(seconds: float) -> float:
    if not 0 < seconds < math.inf:
        raise InvalidArgument(f"timeout must be a number of seconds above 0, not {seconds}")
    return seconds


class Client(_BaseClient):
    """Blocking calls. Any number of threads may share one."""

    _api = grpc

    def _perform(self, step: Send | Pause) -> Any:
        if isinstance(step, Pause):
            time.sleep(step.seconds)
            return None
        return self._link.send(*step)

    def _run(self, plan: Plan[T]) -> T:
        try:
            step = next(plan)
            while True:
                try:
                    answer = self._perform(step)
                except grpc.RpcError as failure:
                    step = plan.throw(failure)
                else:
                    step = plan.send(answer)
        except StopIteration as end:
            return end.value

    def pages(self, method: Callable[P, Page], /, *args: P.args, **kwargs: P.kwargs) -> Iterator[Page]:
        """Every page of a call, fetched as it is needed: `client.pages(client.list_items, search="tent")`."""
        while True:
            yield (page := method(*args, **kwargs))
            if not page.next_page_token:
                return
            kwargs["page_token"] = page.next_page_token

    def batcher(self, *, size: int = BATCH_SIZE, seconds: float = BATCH_SECONDS) -> EventBatcher:
        """A buffer that sends its events once it holds `size`, every `seconds`, and when it is closed."""
        return self._link.add_batcher(EventBatcher(self._run, self._policy, size, seconds))

    def close(self) -> None:
        """Closes its batchers first, so that their events are sent."""
        with ExitStack() as stack:
            stack.callback(self._close_channel)
            for batcher in self._link.open_batchers():
                stack.callback(batcher.close)

    def _close_channel(self) -> None:
        if channel := self._link.release():
            channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_BaseClient):
    """The same calls, awaited. It belongs to the event loop of its first call."""

    _api = grpc.aio

    async def _run(self, plan: Plan[T]) -> T:
        try:
            step = next(plan)
            while True:
                try:
                    answer = await (asyncio.sleep(step.seconds) if isinstance(step, Pause) else self._link.send(*step))
                except grpc.RpcError as failure:
                    step = plan.throw(failure)
                else:
                    step = plan.send(answer)
        except StopIteration as end:
            return end.value

    async def pages(
        self, method: Callable[P, Awaitable[Page]], /, *args: P.args, **kwargs: P.kwargs
    ) -> AsyncIterator[Page]:
        """Every page of a call, fetched as it is needed: `async for page in client.pages(client.list_items)`."""
        while True:
            yield (page := await method(*args, **kwargs))
            if not page.next_page_token:
                return
            kwargs["page_token"] = page.next_page_token

    def batcher(self, *, size: int = BATCH_SIZE, seconds: float = BATCH_SECONDS) -> AsyncEventBatcher:
        """A buffer that sends its events once it holds `size`, every `seconds`, and when it is closed."""
        return self._link.add_batcher(AsyncEventBatcher(self._run, self._policy, size, seconds))

    async def close(self) -> None:
        """Closes its batchers first, so that their events are sent."""
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._close_channel)
            for batcher in self._link.open_batchers():
                stack.push_async_callback(batcher.close)

    async def _close_channel(self) -> None:
        if channel := self._link.release():
            await channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
