"""The gateway's one way to the store for writes: a single thread, shared commits and a bounded queue."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from typing import TypeVar

import numpy as np

from recascade.catalogue.edits import Editor
from recascade.catalogue.mirror import Catalogue
from recascade.contracts import limits
from recascade.contracts.errors import ResourceExhausted
from recascade.interactions.repository import UserRepository
from recascade.interactions.rules import Rules
from recascade.serving.batching import Batcher
from recascade.store.protocol import Store
from recascade_gateway.ingest.event_batch import EventBatch

Result = TypeVar("Result")

QUEUE_LENGTH = 10 * limits.BATCH_LENGTH
"""Events, items or users that may wait in a lane: a few seconds of work."""
_REQUEST_LENGTH = 20
"""What a request counts for at least, so that the queue bounds many small ones too."""
_SHARED_REQUESTS = 1024
_HEAVY_BYTES = 4 * 1024 * 1024
"""Of very large logs, about this much is rewritten before others get a turn."""
_REST_FACTOR, _LONGEST_REST = 9, 1.0
"""Very large logs then rest for this many times as long as they took, up to so many seconds."""


class _Lane:
    """Requests whose events are committed together."""

    def __init__(self, commit: Callable[[EventBatch], Awaitable[np.ndarray]], refusal: str) -> None:
        self._commit, self._refusal, self.waiting = commit, refusal, 0
        self._batcher: Batcher[EventBatch, np.ndarray] = Batcher(self._send, most=_SHARED_REQUESTS)

    def check_room(self, length: int) -> None:
        if self.waiting + _weight(length) > QUEUE_LENGTH:
            raise ResourceExhausted(f"{self._refusal}; nothing was stored, so send this request again in a moment")

    def submit(self, batch: EventBatch) -> Awaitable[np.ndarray]:
        self.waiting += _weight(len(batch.events))
        return self._batcher(batch)

    async def _send(self, batches: list[EventBatch]) -> list[np.ndarray]:
        lengths = [len(batch.events) for batch in batches]
        try:
            if len(batches) == 1:
                return [await self._commit(batches[0])]
            # Joining bytes is many times quicker than concatenating small structured arrays.
            events = np.frombuffer(b"".join([batch.events.tobytes() for batch in batches]), batches[0].events.dtype)
            users = list(chain.from_iterable(batch.users for batch in batches))
            item_ids = list(chain.from_iterable(batch.item_ids for batch in batches))
            return np.split(await self._commit(EventBatch(events, users, item_ids)), np.cumsum(lengths)[:-1])
        finally:
            self.waiting -= sum(map(_weight, lengths))


def _weight(length: int) -> int:
    return max(length, _REQUEST_LENGTH)


class Writer:
    """A call returns once its write is durable and `applied()` has returned. Use it from the catalogue's event loop."""

    def __init__(
        self, store: Store, catalogue: Catalogue, rules: Rules, editor: Editor, applied: Callable[[], Awaitable[None]]
    ) -> None:
        self.store, self.catalogue, self.rules = store, catalogue, rules
        self._editor, self._applied, self._repository = editor, applied, UserRepository(store, catalogue, rules)
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="recascade-writer")
        self._shared = _Lane(self._commit, "too many writes are waiting")
        self._paced = _Lane(self._commit_paced, "too many events are waiting for users with very long histories")
        self._rest_until = 0.0

    def close(self) -> None:
        """Wait for the calls that the thread has been given."""
        self._thread.shutdown()

    def check_room(self, length: int) -> None:
        """Raises `ResourceExhausted` if a write this long would be refused, so that it need not be read first."""
        self._shared.check_room(length)

    async def add_events(self, batch: EventBatch) -> np.ndarray:
        """Returns a bool for each event: stored, or else a duplicate."""
        if not len(batch.events):
            return np.zeros(0, bool)
        heavy = self._repository.heavy
        self._shared.check_room(len(batch.events))
        if heavy and (paced := np.array([user in heavy for user in batch.users])).any():
            self._paced.check_room(int(paced.sum()))
            parts = [(mask, lane) for mask, lane in ((~paced, self._shared), (paced, self._paced)) if mask.any()]
            results = await asyncio.gather(*(lane.submit(batch.where(mask)) for mask, lane in parts))
            stored = np.zeros(len(paced), bool)
            for (mask, _), result in zip(parts, results, strict=True):
                stored[mask] = result
        else:
            stored = await self._shared.submit(batch)
        await self._applied()
        return stored

    async def change_users(self, change: Callable[[UserRepository], Result], length: int = 1) -> Result:
        """Make one call on the ledger, which writes `length` users."""
        await self.catalogue.refresh()
        result = await self._queued(lambda: change(self._repository), length)
        await self._applied()
        return result

    async def change_items(self, change: Callable[[Editor], Result], length: int = 1) -> Result:
        """Make one call on the editor, which writes `length` items."""
        result = await self._queued(lambda: change(self._editor), length)
        await self.catalogue.refresh()
        await self._applied()
        return result

    async def _queued(self, call: Callable[[], Result], length: int) -> Result:
        self._shared.check_room(length)
        self._shared.waiting += _weight(length)
        try:
            return await self._on_thread(call)
        finally:
            self._shared.waiting -= _weight(length)

    def _on_thread(self, call: Callable[[], Result]) -> Awaitable[Result]:
        return asyncio.get_running_loop().run_in_executor(self._thread, call)

    async def _commit(self, batch: EventBatch) -> np.ndarray:
        def store_if_current() -> np.ndarray | None:
            # Asking from this thread spares the usual write a trip to another and back.
            is_current = self.store.catalogue_version() == self.catalogue.version
            return self._store_by_user(batch) if is_current else None

        if not self._unknown_items(batch) and (stored := await self._on_thread(store_if_current)) is not None:
            return stored
        await self._know_items(batch)
        return await self._on_thread(lambda: self._store_by_user(batch))

    async def _commit_paced(self, batch: EventBatch) -> np.ndarray:
        """Each write rewrites a user's whole log. While these rest, their requests gather to share the next one."""
        stored = np.zeros(len(batch.events), bool)

        def store(mask: np.ndarray) -> None:
            start = time.monotonic()
            stored[mask] = self._store_by_user(batch.where(mask))
            end = time.monotonic()
            self._rest_until = end + min(_REST_FACTOR * (end - start), _LONGEST_REST)

        for users in self._turns(batch.users):
            await asyncio.sleep(self._rest_until - time.monotonic())
            await self._know_items(batch)
            await self._on_thread(partial(store, np.array([user in users for user in batch.users])))
        return stored

    def _turns(self, users: list[str]) -> Iterator[set[str]]:
        turn, size = set(), 0
        for user in dict.fromkeys(users):
            turn.add(user)
            size += self._repository.heavy.get(user, 0)
            if size >= _HEAVY_BYTES:
                yield turn
                turn, size = set(), 0
        if turn:
            yield turn

    async def _know_items(self, batch: EventBatch) -> None:
        """Store new items' ids before any event holds their keys, and bring variants and facts up to date."""
        if unknown := self._unknown_items(batch):
            await self._on_thread(lambda: self._editor.note_event_items(unknown))
        await self.catalogue.refresh()

    def _unknown_items(self, batch: EventBatch) -> list[str]:
        return [batch.item_ids[i] for i in np.flatnonzero(self.catalogue.table.find(batch.events["key"]) < 0).tolist()]

    def _store_by_user(self, batch: EventBatch) -> np.ndarray:
        """The first layer of the write path: each user's events are brought together, in order of arrival."""
        numbers: dict[str, int] = {}
        owners = np.array([numbers.setdefault(user, len(numbers)) for user in batch.users])
        order, stored = np.argsort(owners, kind="stable"), np.empty(len(owners), bool)
        stored[order] = self._repository.add_events(list(numbers), np.bincount(owners), batch.events.take(order))
        return stored
