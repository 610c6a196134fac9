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
    try:
        awaited = work.send(None)
    except StopIteration as done:
        return done.value
    return (yield from _timed(work, awaited))


def _timed(work: Coroutine[Any, Any, Result], awaited: asyncio.Future[Any] | None) -> Generator[Any, None, Result]:
    """Go on with work that waits for a future or, with None, for its next turn."""
    timer, late = None, False

    def give_up() -> None:
        nonlocal late, timer
        late = awaited is not None and awaited.cancel()
        if not late:  # It is about to go on, and may wait again.
            timer = asyncio.get_running_loop().call_later(_SHORTEST_WAIT, give_up)

    if (left := caller.seconds_left()) < math.inf:
        timer = asyncio.get_running_loop().call_later(max(left / 2, _SHORTEST_WAIT), give_up)
    try:
        while True:
            try:
                yield awaited
            except BaseException as error:
                awaited = work.throw(error)
            else:
                awaited = work.send(None)
    except StopIteration as done:
        return done.value
    except asyncio.CancelledError:
        if late:
            raise Unavailable("there was no answer within the request's deadline") from None
        raise
    finally:
        if timer:
            timer.cancel()


def run_offline(work: Coroutine[Any, Any, Result]) -> Result:
    """Run a coroutine with no event loop. It may yield its turn, but must wait for nothing."""
    try:
        while work.send(None) is None:
            pass
    except StopIteration as done:
        return done.value
    raise RuntimeError("an offline service waited for an event loop")
