"""A list in the making. Every item gets in through here, past the last eligibility check and the caps."""

from itertools import islice

import numpy as np

from recascade.catalogue.mirror import Catalogue
from recascade.contracts.cascade import NO_KEYS, Candidates, Query, Ranked, Source
from recascade.kernels.jit import request_kernel
from recascade.kernels.key_table import row_of
from recascade_gateway.hydration.habits import Habits
from recascade_gateway.routes.options import Options
from recascade_gateway.selection.caps import Caps
from recascade_gateway.selection.unranked import Unranked

_MOST_ROUNDS = 6
"""A list that is still short after these is completed in the catalogue's order."""
_BACKLOG_AT_ONCE = 2048
"""More than any list's length, so that a shorter part is the last."""


@request_kernel
def _eligible_rows(slots: np.ndarray, mask: np.ndarray, keys: np.ndarray) -> np.ndarray:
    rows = np.empty(len(keys), np.int32)
    for i in range(len(keys)):
        row = row_of(slots, keys[i])
        rows[i] = row if row >= 0 and mask[row] else -1
    return rows


class Slate:
    """The defaults are the class's, so that a plain list sets few attributes."""

    stage, model_version, recommendation_id, degraded = 0, "", "", False
    done = False
    exhausted = False
    """Whether nothing eligible is left for another page."""
    reasons: dict[int, list[int]] = {}  # noqa: RUF012
    """With `explain`, the history keys behind each candidate. It is replaced, never changed."""
    explored = NO_KEYS
    """New items, which get the last places."""
    backlog: np.ndarray | None = None
    """If set, these keys are the candidates that remain, and no service is asked."""
    _rounds = 0

    def __init__(self, catalogue: Catalogue, options: Options, query: Query | None = None) -> None:
        self._catalogue, self.options = catalogue, options
        self.keys: list[int] = []
        self.ids: list[str] = []
        self.scores: list[float] = []
        self.sources: list[int] = []
        if query:
            self.query, self.stage = query, query.stage

    def select(self, candidates: Candidates | Unranked, ranked: Ranked) -> None:
        """Take one round's candidates. Then the slate is `done`, or says what the next round must retrieve."""
        limit, found, order = self.options.limit, len(candidates.keys), ranked.order
        keys, scores, sources = (
            candidates.keys.take(order),
            ranked.scores.tolist(),
            candidates.sources.take(order).tolist(),
        )
        if count := len(self.explored):
            self.offer(keys, scores, sources, limit - count)
            self.offer(self.explored, [1.0] * count, [Source.EXPLORATION] * count, limit)
            self.explored = NO_KEYS
        self.offer(keys, scores, sources, limit)
        if not self._rounds:
            self.exhausted = found <= len(self.keys)
        self.done = len(self.keys) == limit or found < limit
        if not self.done and self.backlog is None:
            self._ask_again(keys)

    def _ask_again(self, offered: np.ndarray) -> None:
        catalogue, query = self._catalogue, self.query
        blocked = np.concatenate((query.blocked, offered, np.array(self.keys, np.int64)))
        self.query = query = query._replace(blocked=blocked, filters=self.options.filters + self._caps().filters())
        self._rounds += 1
        if self._rounds == _MOST_ROUNDS:
            # Where each round's candidates share a few capped values, rounds alone would take too long.
            keys = catalogue.table.keys[catalogue.allowed(query.filters).rows]
            self.backlog = NO_KEYS if query.min_support else keys[~np.isin(keys, blocked)]

    def next_of_backlog(self) -> Unranked:
        assert self.backlog is not None
        part, self.backlog = self.backlog[:_BACKLOG_AT_ONCE], self.backlog[_BACKLOG_AT_ONCE:]
        return Unranked.of(part, Source.CATALOGUE)

    def offer_habits(self, habits: Habits) -> None:
        """Those that a boost counts against are left to compete with the other candidates."""
        rows, limit = self._catalogue.table.find(habits.keys), self.options.limit
        favoured = rows >= 0
        for condition, factor in self.options.boosts:
            if factor != 1:
                favoured[favoured] = self._catalogue.passing(condition)[rows[favoured]] == (factor > 1)
        keys, places = habits.keys[favoured], min(round(habits.share * limit), limit - len(self.explored))
        self.offer(keys, [1.0] * len(keys), [Source.HABIT] * len(keys), places)

    def offer(self, keys: np.ndarray, scores: list[float], sources: list[int], limit: int) -> None:
        """Take keys, in order, until the slate has `limit`. The catalogue is asked afresh: a service's may be older."""
        catalogue, ids, options = self._catalogue, self._catalogue.ids, self.options
        found = _eligible_rows(catalogue.table.slots, catalogue.allowed(options.filters).mask, keys)
        rows = found.tolist()
        if not self.keys and not options.max_per and -1 not in rows and len(rows) <= limit:
            self.keys, self.ids, self.scores, self.sources = keys.tolist(), [ids[row] for row in rows], scores, sources
            return
        offered, taken, ceiling = keys.tolist(), set(self.keys), self.scores[-1] if self.scores else 1.0
        places = [place for place, row in enumerate(rows) if row >= 0 and offered[place] not in taken]
        fitting = self._caps().admit(found[places]) if options.max_per else range(len(places))
        for place in map(places.__getitem__, islice(fitting, limit - len(self.keys))):
            self.keys.append(offered[place])
            self.ids.append(ids[rows[place]])
            self.scores.append(ceiling * scores[place])
            self.sources.append(sources[place])

    def _caps(self) -> Caps:
        return Caps(self._catalogue, self.options.max_per, self.keys)
