"""Counts the lists that this process shows."""

import secrets
from collections import Counter
from collections.abc import Callable

import numpy as np

from gateway.lists.options import ListRequest, Options
from gateway.lists.slate import Slate
from recascade.catalogue.mirror import Catalogue


class Recorder:
    def __init__(self, catalogue: Catalogue, head: Callable[[], np.ndarray]) -> None:
        """`head` gives the keys of the most popular 1% of items."""
        self._catalogue, self._head = catalogue, head
        self._shown: Counter[int] = Counter()

    def choose(self, request: ListRequest) -> tuple[str, int]:
        """The scenario whose options apply, and the experiment's arm that chose it; 0 for none."""
        return request.scenario, 0

    def record(self, route: str, options: Options, arm: int, slate: Slate, packed_keys: bytes) -> str:
        """Count a list's impressions, and return its `recommendation_id`."""
        self._shown.update(slate.keys)
        return secrets.token_urlsafe(9)

    async def spread(self) -> tuple[float, float]:
        """Recent lists' coverage of the catalogue, and the share of their impressions on its top 1%."""
        on_head = sum(self._shown[key] for key in self._head().tolist())
        return len(self._shown) / max(len(self._catalogue.allowed().rows), 1), on_head / max(self._shown.total(), 1)
