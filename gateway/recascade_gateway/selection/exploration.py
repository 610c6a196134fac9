"""Gives newly published items their first impressions, which they need before they can earn events."""

import numpy as np

from recascade.catalogue.filters import published_within
from recascade.catalogue.mirror import Allowed, Catalogue
from recascade.contracts.cascade import NO_KEYS, Candidates, Query
from recascade.contracts.features import ITEM, STALE
from recascade_gateway.routes.config import ListsConfig

_POOL = 32
"""Enough new items that one suits the visitor, and few enough that ranking them costs less than a list."""


class Explorer:
    """An item waits to be explored until this process has shown it often enough, it has users, or it is stale."""

    def __init__(self, catalogue: Catalogue, config: ListsConfig) -> None:
        self._catalogue, self._config = catalogue, config
        self._is_new = (published_within(config.exploration_hours),)
        self._new: Allowed | None = None
        self._rows, self._keys, self._shown = np.zeros(0, np.int32), NO_KEYS, np.zeros(0, np.int64)
        """The new items, newest first."""
        self._waiting: dict[int, int] = {}
        """By key, the place in those arrays of each item that waits."""
        self._owed = 0.0

    def pool(self, query: Query, limit: int) -> tuple[int, np.ndarray]:
        """The share of places in a list of that length, and the least shown of the eligible items that wait."""
        config = self._config
        if config.exploration and (new := self._catalogue.allowed(self._is_new)) is not self._new:
            self._follow(new)
        if not self._waiting:
            return 0, NO_KEYS
        share, self._owed = divmod(self._owed + config.exploration * limit, 1)
        if not share:
            return 0, NO_KEYS
        eligible = self._catalogue.allowed(query.filters).mask[self._rows]
        places, size = np.flatnonzero(eligible & (self._shown < config.exploration_impressions)), max(_POOL, int(share))
        places = places[np.argsort(self._shown[places], kind="stable")[: size + len(query.blocked)]]
        keys = self._keys[places][~np.isin(self._keys[places], query.blocked)][:size]
        return min(int(share), len(keys)), keys

    def unproven(self, candidates: Candidates, order: np.ndarray, personal: bool) -> np.ndarray:
        """A ranked pool's keys, less the stale and the well used. With no taste to follow, the least shown lead."""
        users, staleness = candidates.features[ITEM.popularity], candidates.features[ITEM.staleness]
        for key in candidates.keys[(users >= self._config.exploration_users) | (staleness > STALE)].tolist():
            if key in self._waiting:
                self._shown[self._waiting.pop(key)] = self._config.exploration_impressions
        ranked = candidates.keys[order] if personal else candidates.keys
        places = [self._waiting[key] for key in ranked.tolist() if key in self._waiting]
        return self._keys[places if personal else sorted(places, key=lambda place: (self._shown[place], place))]

    def count(self, keys: list[int]) -> None:
        """Note the items of a finished list, whatever put them there."""
        for key in keys if self._waiting else ():
            if (place := self._waiting.get(key)) is not None:
                self._shown[place] += 1
                if self._shown[place] >= self._config.exploration_impressions:
                    del self._waiting[key]

    def _follow(self, new: Allowed) -> None:
        rows = new.rows[np.argsort(self._catalogue.publish_times[new.rows], kind="stable")[::-1]]
        keys, shown = self._catalogue.table.keys[rows], np.zeros(len(rows), np.int64)
        _, now, before = np.intersect1d(keys, self._keys, assume_unique=True, return_indices=True)
        shown[now] = self._shown[before]
        waiting = np.flatnonzero(shown < self._config.exploration_impressions)
        self._new, self._rows, self._keys, self._shown = new, rows, keys, shown
        self._waiting = dict(zip(keys[waiting].tolist(), waiting.tolist(), strict=True))
