"""Work that a service does between requests."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from time import perf_counter

from recascade.contracts.errors import RecascadeError

Steps = Iterator[Callable[[], None] | None]
"""Work in short steps. A step may yield a blocking call, which must end before the next step and must change nothing
that requests read."""

log = logging.getLogger(__name__)

_SHORTEST_SLICE, _LONGEST_SLICE = 0.0002, 0.01


async def every(seconds: float, work: Callable[[], Awaitable[object]]) -> None:
    """Repeat `work` until cancelled. A failure is logged once, however long it lasts, and the work is tried again."""
    failed = False
    while True:
        await asyncio.sleep(max(seconds, 0.1) if failed else seconds)
        try:
            await work()
            failed = False
        except Exception as error:
            if not failed:
                log.warning("%s failed: %s", work.__qualname__, error, exc_info=not isinstance(error, RecascadeError))
            failed = True


async def in_slices(steps: Steps) -> None:
    """Run the steps on the event loop, letting requests in between. On a busy loop they get a third of the time."""
    until = perf_counter() + _SHORTEST_SLICE
    for blocking_call in steps:
        if blocking_call:
            await asyncio.to_thread(blocking_call)
        elif (paused := perf_counter()) > until:
            await asyncio.sleep(0)
            resumed = perf_counter()
            until = resumed + min(max((resumed - paused) / 2, _SHORTEST_SLICE), _LONGEST_SLICE)


def at_once(steps: Steps) -> None:
    """Run the same steps where no request waits."""
    for blocking_call in filter(None, steps):
        blocking_call()
