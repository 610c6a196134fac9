"""What the write path asks of analytics, which keeps a few opaque bytes in a visitor's profile: their *tracking*."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np


class Tracker(Protocol):
    """Every method but `count` is pure, so a write that lost to another writer calls it again.

    A *delta* is what a change of tracking adds to the statistics.
    """

    conversions: np.ndarray
    """The codes of the actions that are purchases. Other events matter only if they name a list."""

    def update(
        self,
        tracking: bytes,
        log: np.ndarray,
        *,
        listed: Sequence[tuple[np.void, str]] = (),
        removed: np.ndarray | None = None,
        absorbed: bytes = b"",
        assigned: bytes = b"",
    ) -> tuple[bytes, Any]:
        """The tracking after a write, and the delta.

        `log` has the visitor's events after the write: all, or a recent part that holds the added ones. `listed` has
        the new events that came with a `recommendation_id`, and `removed` the deleted ones. `absorbed` is the tracking
        of a visitor who is being merged into this one, and `assigned` comes from an experiment's first list.
        """

    def withdraw(self, tracking: bytes) -> Any:
        """The delta of emptying a visitor whom another has absorbed."""

    def forget(self, tracking: bytes, before_ms: int) -> bytes:
        """Without the clicks and purchases before that time. The statistics keep them."""

    def count(self, delta: Any) -> None:
        """Add to the statistics, once the write has been committed. Safe from any thread."""
