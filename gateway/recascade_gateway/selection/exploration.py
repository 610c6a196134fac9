"""Gives newly published items their first impressions, which they need before they can earn events."""

import numpy as np

from recascade.catalogue.mirror import Catalogue
from recascade.contracts.cascade import NO_KEYS, Query
from recascade_gateway.routes.config import ListsConfig


class Explorer:
    def __init__(self, catalogue: Catalogue, config: ListsConfig) -> None:
        self._catalogue, self._config, self._within_ms = catalogue, config, int(config.exploration_hours * 3_600_000)
        self._rows, self._keys, self._shown = np.zeros(0, np.int32), NO_KEYS, np.zeros(0, np.int64)
        self._owed, self._waiting = 0.0, False

    def pick(self, query: Query) -> np.ndarray:
        """The keys of eligible new items for this list's share of slots, the least shown first."""
        config = self._config
        if (rows := self._catalogue.fresh(self._within_ms)) is not self._rows:
            self._follow(rows)
        if not self._waiting:
            return NO_KEYS
        slots, self._owed = divmod(self._owed + config.exploration * query.limit, 1)
        wanted = (self._shown < config.exploration_impressions) & self._catalogue.allowed(query.filters).mask[rows]
        # Ties go to the item added last, so that after a restart a new one does not queue behind two days' worth.
        places = np.flatnonzero(wanted)[::-1]
        places = places[np.argsort(self._shown[places], kind="stable")[: int(slots) + len(query.blocked)]]
        places = places[~np.isin(self._keys[places], query.blocked)][: int(slots)]
        self._shown[places] += 1
        self._waiting = bool(self._shown.min() < config.exploration_impressions)
        return self._keys[places]

    def _follow(self, rows: np.ndarray) -> None:
        keys, shown = self._catalogue.table.keys[rows], np.zeros(len(rows), np.int64)
        _, now, before = np.intersect1d(keys, self._keys, assume_unique=True, return_indices=True)
        shown[now] = self._shown[before]
        self._rows, self._keys, self._shown = rows, keys, shown
        self._waiting = len(rows) > 0 and self._config.exploration > 0
