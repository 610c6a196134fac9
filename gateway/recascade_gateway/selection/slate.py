"""The select stage. A slate is one list while it is being filled, and checks each item's eligibility and caps."""

from array import array
from collections.abc import Mapping, Sequence

import numpy as np

from recascade.catalogue.mirror import Catalogue
from recascade.contracts.cascade import NO_KEYS, Candidates, Query, Ranked, Source
from recascade.serving import caller
from recascade_gateway.hydration.profiles import NO_IMPRESSIONS
from recascade_gateway.routes.options import Options
from recascade_gateway.selection import caps
from recascade_gateway.selection.kernels import among, eligible_rows, listed_keys
from recascade_gateway.selection.pins import free_places, pinned_order
from recascade_gateway.selection.unranked import Unranked

_MOST_ROUNDS = 6
"""A list that is still short after these is completed in the catalogue's order."""
_BACKLOG_AT_ONCE = 4096
"""More than any list's length, so that a shorter part is the last."""
_CAPPED_DEPTH = 500
"""Caps turn candidates away, so up to this many are put in order."""


class Slate:
    """The defaults are the class's, so that a plain list sets few attributes."""

    stage, model_version, recommendation_id, degraded = 0, "", "", False
    done = False
    exhausted = False
    """Whether nothing eligible is left for another page."""
    reasons: Mapping[int, list[int]] = {}
    """With `explain`, the history keys behind each candidate."""
    omitted: Sequence[str] = ()
    """For `rank`: the ids that no page will have."""
    new_items, explored_places = NO_KEYS, 0
    """Items to explore, and how many of the last places they may have in the first round."""
    impressions = NO_IMPRESSIONS
    backlog: Unranked | None = None
    """If set, these are the candidates that remain, and no service is asked."""
    spare = 0
    """Extra candidates to rank, for those that the page's earlier lists may take."""
    _rounds = 0
    _places: Sequence[int] = ()
    """Where the first items, which are pinned, will go."""
    _waiting = NO_KEYS
    """Eligible pinned items that are not on this page."""

    def __init__(
        self, catalogue: Catalogue, options: Options, query: Query | None = None, taken: set[int] | None = None,
        history: np.ndarray | None = None,
    ) -> None:  # fmt: skip
        """With no query it stays empty. `taken` holds the keys in all the lists of a page, and gains this one's.

        Given a `history`, it lists those keys in their order, and a pin adds no other.
        """
        self._catalogue, self.options, self._taken = catalogue, options, set() if taken is None else taken
        self.keys: list[int] = []
        self.ids: list[str] = []
        self.scores: list[float] = []
        self.sources: list[int] = []
        if query is None:
            self.done = self.exhausted = True
        else:
            self.query, self.stage = query, query.stage
            if options.pins:
                self._offer_pins(history)
            if history is not None:
                self.queue(history, Source.HISTORY)

    def depth(self, found: int) -> int:
        """How many of so many candidates must be put in order."""
        wanted = self.options.limit + self.spare
        return max(min(found, _CAPPED_DEPTH), wanted) if self.options.max_per else wanted

    def select(self, candidates: Candidates | Unranked, ranked: Ranked) -> None:
        """Take one round's candidates. Then the slate is `done`, or says what the next round must retrieve."""
        limit, found, (order, scores) = self.options.limit, candidates.keys.size, ranked
        keys = candidates.keys.take(order)
        offered = keys, scores.tolist(), candidates.sources.take(order).tolist()
        if self.explored_places:
            self._offer(*offered, limit - self.explored_places)
            self._offer_unscored(self.new_items, Source.EXPLORATION, limit)
            self.explored_places = 0
        self._offer(*offered, limit)
        # A later round of a capped list does not see the items that the caps turned away.
        if found <= limit and not (self._rounds and self.options.max_per):
            self.exhausted = self._taken.issuperset(keys.tolist())
        self._rounds += 1
        self.done = len(self.keys) == limit or found < limit
        if self.done and self.options.pins:
            self._place_pins()
        elif not self.done and self.backlog is None:
            self._ask_again(keys)

    def _offer(self, keys: np.ndarray, scores: list[float], sources: list[int], limit: int) -> None:
        """Take eligible keys until the slate has `limit`. A service's catalogue may be older, so each is checked."""
        catalogue, ids, options, taken = self._catalogue, self._catalogue.ids, self.options, self._taken
        found = eligible_rows(catalogue.table.slots, catalogue.allowed(options.filters).mask, keys)
        rows, offered = found.tolist(), keys.tolist()
        if not (self.keys or options.max_per or -1 in rows) and len(rows) <= limit and taken.isdisjoint(offered):
            self.keys, self.ids, self.scores, self.sources = offered, [ids[row] for row in rows], scores, sources
            taken.update(offered)
            return
        places = [place for place, row in enumerate(rows) if row >= 0 and offered[place] not in taken]
        wanted, ceiling = max(limit - len(self.keys), 0), self.scores[-1] if self.scores else 1.0
        if options.max_per:
            together = np.concatenate((self.rows(), found[places]))
            places = [places[i] for i in caps.admitted(catalogue, options.max_per, together, len(self.keys), wanted)]
        for place in places[:wanted]:
            self.keys.append(offered[place])
            self.ids.append(ids[rows[place]])
            self.scores.append(ceiling * scores[place])
            self.sources.append(sources[place])
        taken.update(self.keys)

    def _offer_unscored(self, keys: np.ndarray, source: Source, limit: int) -> None:
        self._offer(keys, [1.0] * len(keys), [source] * len(keys), limit)

    def rows(self) -> np.ndarray:
        return self._catalogue.table.find(np.array(self.keys, np.int64))

    def packed_keys(self) -> bytes:
        return array("q", self.keys).tobytes()

    def block_taken(self) -> None:
        """Keep what this list and the page's others hold out of the next retrieval."""
        if self._taken:
            blocked = np.concatenate((self.query.blocked, np.fromiter(self._taken, np.int64)))
            self.query = self.query._replace(blocked=blocked)

    def _ask_again(self, offered: np.ndarray) -> None:
        catalogue, options = self._catalogue, self.options
        filters = options.filters + caps.open_filters(catalogue, options.max_per, self.rows())
        self.query = self.query._replace(blocked=np.concatenate((self.query.blocked, offered)), filters=filters)
        self.block_taken()
        if late := caller.seconds_left() <= 0:
            self.degraded = True
        if late or self._rounds == _MOST_ROUNDS:
            # Where each round's candidates share a few capped values, rounds alone would take too long.
            keys = NO_KEYS if options.min_support else catalogue.table.keys[catalogue.allowed(filters).rows]
            self.queue(keys, Source.CATALOGUE)

    def queue(self, keys: np.ndarray, source: Source) -> None:
        """Make those of these distinct keys that are eligible the only candidates, in this order."""
        catalogue, query = self._catalogue, self.query
        rows = eligible_rows(catalogue.table.slots, catalogue.allowed(query.filters).mask, keys)
        self.backlog = Unranked.of(keys[(rows >= 0) & ~among(keys, query.blocked)], source)

    def next_of_backlog(self) -> Unranked:
        assert self.backlog is not None
        (keys, sources), size = self.backlog, _BACKLOG_AT_ONCE
        self.backlog = Unranked(keys[size:], sources[size:])
        return Unranked(keys[:size], sources[:size])

    def _offer_pins(self, history: np.ndarray | None) -> None:
        """Pinned items are the first to get in, so that caps count them. Those of later pages are held back."""
        catalogue, options, query = self._catalogue, self.options, self.query
        named = np.array([key for key, _ in options.pins], np.int64)
        keys = listed_keys(catalogue.variants, named)
        eligible = catalogue.showable(catalogue.table.find(named), options.filters) & ~among(keys, query.blocked)
        if history is not None:
            eligible &= among(keys, history)
        positions: dict[int, int] = {}
        for place in np.flatnonzero(eligible).tolist():
            if (key := int(keys[place])) not in self._taken:
                positions.setdefault(key, options.pins[place][1])
        places = dict(zip(positions, free_places(positions.values(), len(options.shown)), strict=True))
        due = [key for key, place in places.items() if place < options.limit]
        self._offer_unscored(np.array(due, np.int64), Source.PINNED, options.limit)
        self._places = [places[key] for key in self.keys]
        self._waiting = np.array([key for key in places if key not in self._taken], np.int64)
        self.query = query._replace(blocked=np.concatenate((query.blocked, keys[eligible])))

    def _place_pins(self) -> None:
        order, self.scores = pinned_order(list(self._places), self.scores)
        self.keys, self.sources = [self.keys[i] for i in order], [self.sources[i] for i in order]
        self.ids = [self.ids[i] for i in order]
        if self.exhausted and len(self._waiting):
            # The list ends before their positions.
            self._offer_unscored(self._waiting, Source.PINNED, self.options.limit)
            self.exhausted = self._taken.issuperset(self._waiting.tolist())
