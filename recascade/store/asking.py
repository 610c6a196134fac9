"""Short reads of a store from an event loop."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from recascade.store.protocol import Store

Result = TypeVar("Result")


async def ask(store: Store, read: Callable[..., Result], *arguments: Any) -> Result:
    """Call one of the store's reads: in place if the store is local, and else on a thread."""
    return read(*arguments) if store.local else await asyncio.to_thread(read, *arguments)
