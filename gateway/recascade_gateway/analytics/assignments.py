"""Stores visitors' first assignments to arms, behind the answers that made them."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from contextvars import Context

from recascade.contracts.errors import RecascadeError, ResourceExhausted, Unavailable
from recascade.contracts.ids import SESSION
from recascade.serving import caller, telemetry
from recascade_gateway.analytics.journey import Assignment, Journey

Assign = Callable[[dict[str, bytes]], Awaitable[object]]
"""Gives the tracker these bytes for each stored name, as one write."""

_MOST_WAITING = 5000
_PAGE_VISITORS_PER_MINUTE = 3000
"""From one address. A page key is public, and each new visitor of an experiment takes room in the store."""

_lost = telemetry.counter("lost_assignments", "First lists whose visitor's arm could not be stored.")


class AssignmentWriter:
    """No answer waits for it: until an assignment is stored, the visitor's id hashes to the same arm.

    It makes one write at a time, so that a busy gateway makes larger writes and not more. If the store is busy or
    away, sessions wait for the next write. Users do not, since one might be erased meanwhile and would then be back.
    """

    def __init__(self, assign: Assign) -> None:
        self._assign = assign
        self._waiting: dict[tuple[str, int], Assignment] = {}
        """By stored name and experiment."""
        self._writing: asyncio.Task[None] | None = None
        self._by_address, self._minute = Counter[str](), 0

    def add(self, name: str, assignment: Assignment, now: int) -> None:
        if (name, assignment.experiment) in self._waiting:
            return
        if now // 60 != self._minute:
            self._by_address, self._minute = Counter(), now // 60
        if address := caller.address.get():
            self._by_address[address] += 1
        if len(self._waiting) >= _MOST_WAITING or self._by_address[address] > _PAGE_VISITORS_PER_MINUTE:
            _lost.add()
        else:
            self._waiting[name, assignment.experiment] = assignment
            self._start()

    def _start(self) -> asyncio.Task[None]:
        if self._writing is None or self._writing.done():
            self._writing = asyncio.create_task(self._write(), context=Context())
        return self._writing

    async def _write(self) -> None:
        while batch := dict(self._waiting):
            journeys = defaultdict[str, Journey](Journey)
            for (name, _), assignment in batch.items():
                journeys[name].assignments.append(assignment)
            kept = []
            try:
                await self._assign({name: journey.pack() for name, journey in journeys.items()})
            except RecascadeError as error:
                if isinstance(error, Unavailable | ResourceExhausted):
                    kept = [key for key in batch if key[0].startswith(SESSION)]
                _lost.add(len(batch) - len(kept))
            for key in batch.keys() - kept:
                del self._waiting[key]
            if kept:
                return

    async def drain(self) -> None:
        """Write what waits. It gives up after a second, since under steady traffic the writes never stop."""
        if self._waiting:
            await asyncio.wait([self._start()], timeout=1)
