"""All of the gateway's writes go through here: one thread, group commits and a bounded queue."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from recascade.catalogue.edits import Editor
from recascade.catalogue.mirror import Catalogue
from recascade.contracts import limits
from recascade.contracts.errors import DataLoss, ResourceExhausted
from recascade.interactions.adding import with_ids
from recascade.interactions.records import EVENT
from recascade.interactions.repository import UserRepository
from recascade.interactions.rules import Rules
from recascade.interactions.tracking import Tracker
from recascade.serving.batching import Batcher
from recascade.store.protocol import Store
from recascade_gateway.ingest.event_batch import NewEvent

Result = TypeVar("Result")

QUEUE_LENGTH = 10 * limits.BATCH_LENGTH
"""Events, items or users that may wait: a few seconds of work."""
_REQUEST_LENGTH = 20
"""What a request counts for at least, so that the queue bounds many small ones too."""
_REQUESTS_PER_COMMIT = 1024


def _weight(length: int) -> int:
    return max(length, _REQUEST_LENGTH)


class _Request(NamedTuple):
    events: list[NewEvent]
    address: str | None
    """Of the page that sent them, or None if no page did."""


class Writer:
    """A call returns once its write is durable and `applied()` has returned. Use it from the catalogue's event loop."""

    def __init__(
        self,
        store: Store,
        catalogue: Catalogue,
        rules: Rules,
        editor: Editor,
        applied: Callable[[], Awaitable[None]],
        tracker: Tracker | None = None,
    ) -> None:
        self.store, self.catalogue, self.rules = store, catalogue, rules
        self._editor, self._applied = editor, applied
        self._repository = UserRepository(store, catalogue, rules, tracker)
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="recascade-writer")
        self._batcher: Batcher[_Request, int] = Batcher(self._commit, most=_REQUESTS_PER_COMMIT)
        self._waiting = 0

    def close(self) -> None:
        """Wait for the calls that the thread has been given."""
        self._thread.shutdown()

    def check_room(self, length: int) -> None:
        """Raises `ResourceExhausted` if a write this long would be refused, so that it need not be read first."""
        if self._waiting + _weight(length) > QUEUE_LENGTH:
            raise ResourceExhausted(
                "too many writes are waiting; nothing was stored, so send this request again in a moment"
            )

    def add_events(self, events: list[NewEvent], address: str | None) -> Awaitable[int]:
        """Gives how many were not duplicates. They stay in the queue until stored, even if the caller gives up."""
        self.check_room(len(events))
        self._waiting += _weight(len(events))
        return self._batcher(_Request(events, address))

    async def change_users(self, change: Callable[[UserRepository], Result], length: int = 1) -> Result:
        """Make one call on the repository, which writes `length` users."""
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
        self.check_room(length)
        self._waiting += _weight(length)
        try:
            return await self._on_thread(call)
        finally:
            self._waiting -= _weight(length)

    def _on_thread(self, call: Callable[[], Result]) -> Awaitable[Result]:
        return asyncio.get_running_loop().run_in_executor(self._thread, call)

    async def _commit(self, requests: list[_Request]) -> Sequence[int | Exception]:
        """Requests that have gathered share one commit."""
        try:
            counts = await self._store_with_fresh_catalogue(requests)
        finally:
            self._waiting -= sum(_weight(len(request.events)) for request in requests)
        await self._applied()
        return counts

    async def _store_with_fresh_catalogue(self, requests: list[_Request]) -> list[int | Exception]:
        """Store the events under the latest variants and rating scale."""
        events = [event for request in requests for event in request.events]
        # They get their ids here, so that a second try finds what a first has stored.
        records = with_ids(np.frombuffer(bytearray().join([event.record for event in events]), EVENT))
        unknown = [events[i].item_id for i in np.flatnonzero(self.catalogue.table.find(records["key"]) < 0).tolist()]

        def store_if_current() -> list[int | Exception] | None:
            # Asking from this thread spares the usual write a trip to another and back.
            is_current = self.store.catalogue_revision() == self.catalogue.revision
            return self._store(requests, records) if is_current else None

        if unknown:  # An item's id is stored before any event holds its key.
            await self._on_thread(lambda: self._editor.note_event_items(unknown))
        if unknown or (counts := await self._on_thread(store_if_current)) is None:
            await self.catalogue.refresh()
            counts = await self._on_thread(lambda: self._store(requests, records))
        return counts

    def _store(self, requests: list[_Request], records: np.ndarray) -> list[int | Exception]:
        spans = list(pairwise(accumulate((len(request.events) for request in requests), initial=0)))
        try:
            stored = self._store_by_user(requests, records).tolist()
        except DataLoss as error:
            if len(requests) == 1:
                return [error]
            # One visitor's corrupt record must not fail the others' requests.
            return [self._store([one], records[a:b])[0] for one, (a, b) in zip(requests, spans, strict=True)]
        return [sum(stored[start:end]) for start, end in spans]

    def _store_by_user(self, requests: list[_Request], records: np.ndarray) -> np.ndarray:
        """Group the events by user, in order of arrival, and store them. Returns False for each duplicate."""
        events, numbers = [event for request in requests for event in request.events], dict[str, int]()
        owners = np.array([numbers.setdefault(event.user, len(numbers)) for event in events])
        order, stored = np.argsort(owners, kind="stable"), np.empty(len(owners), bool)
        listed = {at: text for at, i in enumerate(order.tolist()) if (text := events[i].recommendation_id)}
        addresses = {event.user: address for own, address in requests if address is not None for event in own}
        if addresses:  # A session that the back end writes too is trusted, so the limit on addresses skips it.
            trusted = {event.user for own, address in requests if address is None for event in own}
            addresses = {user: address for user, address in addresses.items() if user not in trusted}
        stored[order] = self._repository.add_events(
            list(numbers), np.bincount(owners), records.take(order), listed, addresses
        )
        return stored
