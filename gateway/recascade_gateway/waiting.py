"""How the pipeline's coroutines wait: for a bounded time while serving, and not at all offline."""

import asyncio
import math
import types
from collections.abc import Coroutine, Generator
from typing import Any, TypeVar

from recascade.contracts.errors import Unavailable
from recascade.serving import caller

Result = TypeVar("Result")

_SHORTEST_WAIT = 0.002
"""Even past the deadline, work that waits only for its turn on the loop is let finish."""


@types.coroutine
def in_time(work: Coroutine[Any, Any, Result]) -> Generator[Any, None, Result]:
    """Await `work` for at most half of the time that the caller has left, and then raise `Unavailable`.

    The other half remains for the later stages and the fallback. Unlike `asyncio.timeout`, this sets no timer
    for work that ends without waiting, as most does in one process, and so it also runs with no event loop.
    """
    wait = None
    try:
        wait = _Wait(work.send(None))
        while True:
            try:
                yield wait.awaited
            except BaseException as error:
                wait.awaited = work.throw(error)
            else:
                wait.awaited = work.send(None)
    except StopIteration as done:
        return done.value
    except asyncio.CancelledError:
        if wait and wait.late:
            raise Unavailable("there was no answer within the request's deadline") from None
        raise
    finally:
        if wait and wait.timer:
            wait.timer.cancel()


class _Wait:
    """Cancels the future that some work waits for, once its time is up. With None, the work waits for its next turn."""

    def __init__(self, awaited: asyncio.Future[Any] | None) -> None:
        self.awaited, self.late, left = awaited, False, caller.seconds_left()
        self.timer = self._timer(left / 2) if left < math.inf else None

    def _timer(self, seconds: float) -> asyncio.TimerHandle:
        return asyncio.get_running_loop().call_later(max(seconds, _SHORTEST_WAIT), self._give_up)

    def _give_up(self) -> None:
        self.late = self.awaited is not None and self.awaited.cancel()
        if not self.late:  # It is about to go on, and may wait again.
            self.timer = self._timer(0)


def run_offline(work: Coroutine[Any, Any, Result]) -> Result:
    """Run a coroutine with no event loop. It may yield its turn, but must wait for nothing."""
    try:
        while work.send(None) is None:
            pass
    except StopIteration as done:
        return done.value
    raise RuntimeError("an offline service waited for an event loop")
