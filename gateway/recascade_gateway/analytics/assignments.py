"""Stores visitors' first assignments to arms, behind the answers that made them."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from contextvars import Context

from recascade.contracts.errors import RecascadeError
from recascade.serving import caller, telemetry
from recascade_gateway.analytics.journey import Assignment, Journey

Assign = Callable[[dict[str, bytes]], Awaitable[object]]
"""Gives the tracker these bytes for each stored name, as one write."""

_WAITING_VISITORS = 5000
_PAGE_VISITORS_PER_MINUTE = 3000
"""From one address. A page key is public, and each new visitor of an experiment takes room in the store."""

_lost = telemetry.counter("lost_assignments", "First lists whose visitor's arm could not be stored.")


class AssignmentWriter:
    """No answer waits for it: until an assignment is stored, the visitor's id hashes to the same arm.

    It makes one write at a time, so that a busy gateway makes larger writes and not more. None is tried again, as its
    visitor may have been erased meanwhile. Their next list assigns them.
    """

    def __init__(self, assign: Assign) -> None:
        self._assign = assign
        self._waiting: defaultdict[str, list[Assignment]] = defaultdict(list)
        self._writing: asyncio.Task[None] | None = None
        self._by_address, self._minute = Counter[str](), 0

    def add(self, name: str, assignment: Assignment, now: int) -> None:
        if now // 60 != self._minute:
            self._by_address, self._minute = Counter(), now // 60
        if address := caller.address.get():
            self._by_address[address] += 1
        if len(self._waiting) >= _WAITING_VISITORS or self._by_address[address] > _PAGE_VISITORS_PER_MINUTE:
            _lost.add()
        elif all(one.experiment != assignment.experiment for one in self._waiting[name]):
            self._waiting[name].append(assignment)
        if self._writing is None or self._writing.done():
            self._writing = asyncio.create_task(self._write(), context=Context())

    async def _write(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, defaultdict(list)
            try:
                await self._assign({name: Journey(assignments).pack() for name, assignments in batch.items()})
            except RecascadeError:
                _lost.add(len(batch))

    async def drain(self) -> None:
        """Wait for the writes, but no longer than a second: under steady traffic they never stop."""
        if self._writing:
            await asyncio.wait([self._writing], timeout=1)
