"""`rank`: a list of the caller's own ids, among which may be variants and ids that the catalogue lacks."""

from typing import NamedTuple

import numpy as np

from recascade.catalogue.filters import ANY_STOCK, ItemFilter
from recascade.catalogue.mirror import Catalogue
from recascade.contracts.cascade import Candidates, Query, Ranked, Source
from recascade_gateway.routes.options import Options
from recascade_gateway.selection import caps
from recascade_gateway.selection.kernels import among, listed_keys
from recascade_gateway.selection.pins import free_places, pinned_order
from recascade_gateway.selection.slate import Slate
from recascade_gateway.selection.unranked import Unranked


class _Entry(NamedTuple):
    item_id: str
    key: int
    parent: int
    """The key that other lists know it by."""
    score: float = 0.0
    sources: int = 0


def _passes_unknown(condition: ItemFilter, item_id: str) -> bool:
    """An unknown item has no attribute but its id, so on any other it passes only `none_of`."""
    values = {item_id} if condition.attribute == "item_id" else set()
    bounded = condition.min is not None or condition.max is not None or condition.max_age_ms is not None
    wanted = not condition.any_of or not values.isdisjoint(condition.any_of)
    return condition == ANY_STOCK or (wanted and not bounded and values.isdisjoint(condition.none_of))


class GivenSlate(Slate):
    """The services rank the parents. The whole list of the ids as given is then made, and this page cut from it."""

    _held = frozenset[int]()
    """The parents of this page's pinned ids, which are taken for this list."""

    def __init__(self, catalogue: Catalogue, options: Options, query: Query, taken: set[int] | None = None) -> None:
        super().__init__(catalogue, options, query, taken)
        parents = np.array(list(dict.fromkeys(entry.parent for entry in self._entries()[0])), np.int64)
        self.query = query._replace(given=parents, limit=len(parents))
        if not len(parents):
            self.queue(parents, Source.CATALOGUE)

    def depth(self, found: int) -> int:
        return found

    def block_taken(self) -> None:
        """The page's other lists are looked at in `select`."""

    def _offer_pins(self, history: np.ndarray | None) -> None:
        """Pins move only ids that were given, in `select`. Until then the page's other lists must leave those."""
        options, (known, unknown) = self.options, self._entries()
        due = {key for key, position in options.pins if position <= len(options.shown) + options.limit}
        due -= set(options.shown.tolist())
        self._held = frozenset(entry.parent for entry in known + unknown if entry.key in due or entry.parent in due)
        self._taken.update(self._held)

    def _entries(self) -> tuple[list[_Entry], list[_Entry]]:
        """The known and the unknown ids that may be shown now, as given. A variant must pass for itself."""
        catalogue, given, filters = self._catalogue, self.options.given, self.options.filters
        keys = np.array(list(given.values()), np.int64)
        rows, parents = catalogue.table.find(keys), listed_keys(catalogue.variants, keys)
        entries = list(map(_Entry, given, given.values(), parents.tolist()))
        free = ~among(parents, np.append(self.query.blocked, np.array(list(self._taken - self._held), np.int64)))
        known = [entries[place] for place in np.flatnonzero(free & catalogue.showable(rows, filters))]
        unknown = [entries[place] for place in np.flatnonzero(free & (rows < 0))]
        return known, [entry for entry in unknown if all(_passes_unknown(each, entry.item_id) for each in filters)]

    def select(self, candidates: Candidates | Unranked, ranked: Ranked) -> None:
        options, (known, unknown) = self.options, self._entries()
        parents, sources = candidates.keys[ranked.order].tolist(), candidates.sources[ranked.order].tolist()
        places, scores = {parent: place for place, parent in enumerate(parents)}, ranked.scores.tolist()
        ranks = sorted((places[entry.parent], index) for index, entry in enumerate(known) if entry.parent in places)
        entries = [known[i]._replace(score=scores[place], sources=sources[place]) for place, i in ranks] + unknown
        if options.keep_order:
            entries = self._towards_given_order(entries)
        entries = self._pinned_and_capped(entries)
        shown = set(options.shown.tolist())
        left = [entry for entry in entries if entry.key not in shown]
        page, self.exhausted, self.done = left[: options.limit], len(left) <= options.limit, True
        self.ids, self.keys = [entry.item_id for entry in page], [entry.key for entry in page]
        self.scores, self.sources = [entry.score for entry in page], [entry.sources for entry in page]
        self._taken.update(entry.parent for entry in page)
        placed = {entry.item_id for entry in entries}
        self.omitted = [name for name in options.given if name not in placed]

    def _towards_given_order(self, entries: list[_Entry]) -> list[_Entry]:
        """Order by keep_order * the given place + (1 - keep_order) * the ranked place. Ties go to the given order."""
        keep, count = self.options.keep_order, len(entries)
        ranked = {entry.item_id: place for place, entry in enumerate(entries)}
        places = [ranked[name] for name in self.options.given if name in ranked]
        blended = sorted((keep * given + (1 - keep) * place, given, place) for given, place in enumerate(places))
        return [entries[place]._replace(score=1 - blend / count) for blend, _, place in blended]

    def _pinned_and_capped(self, entries: list[_Entry]) -> list[_Entry]:
        """A pin on a parent that was not given holds the place for the best of its variants that was."""
        options, table = self.options, self._catalogue.table
        named = {entry.parent: entry for entry in reversed(entries)} | {entry.key: entry for entry in entries}
        positions: dict[_Entry, int] = {}
        for key, position in options.pins:
            if key in named:
                positions.setdefault(named[key], position)
        if positions:
            entries = [*positions, *(entry for entry in entries if entry not in positions)]
        if options.max_per:
            rows = table.find(np.array([entry.key for entry in entries], np.int64))
            parents = table.find(np.array([entry.parent for entry in entries], np.int64))
            entries = [entries[i] for i in caps.admitted(self._catalogue, options.max_per, rows, 0, len(rows), parents)]
        if not positions:
            return entries
        places = free_places([positions[entry] for entry in entries if entry in positions], 0)
        order, scores = pinned_order(places, [entry.score for entry in entries])
        return [
            entries[i]._replace(score=score, sources=Source.PINNED if i < len(places) else entries[i].sources)
            for i, score in zip(order, scores, strict=True)
        ]
