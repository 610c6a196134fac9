"""Replays a log's latest events through the serving code, asking before each one what the user will want."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, cast

import numpy as np

from recascade.catalogue.eligibility import Allowed
from recascade.catalogue.filters import Filter
from recascade.catalogue.mirror import Catalogue
from recascade.contracts.cascade import NO_KEYS, Query, RankQuery, Task
from recascade.interactions.actions import DISLIKE
from recascade.interactions.changes import changes_between
from recascade.interactions.history import listed_key
from recascade.interactions.logs import Logs, bounds_of, in_pieces, without
from recascade_app.runtime.settings import Settings
from recascade_candidates.cooccurrence.counts import Counts
from recascade_candidates.encoders.embedding_store import EmbeddingStore
from recascade_candidates.retriever import Retriever
from recascade_gateway.hydration.visitor import Visitor, visitor_of

NO_BOOSTS = np.zeros(0, np.float32)


class Split(NamedTuple):
    logs: Logs
    future: np.ndarray
    """The indexes of the latest events, in the order in which they came. They end their users' logs."""

    def past(self) -> Iterator[Logs]:
        """The log without them, a few million events at a time, so that a large one is never copied whole."""
        held, start = np.zeros(len(self.logs.events), bool), 0
        held[self.future] = True
        for piece in in_pieces(self.logs):
            yield without(piece, held[start : start + len(piece.events)])
            start += len(piece.events)


def split_latest(logs: Logs, count: int) -> Split:
    """Hold out the latest `count` events. Users who share a time take turns at random, each in their own order."""
    times = logs.events["time"]
    if count == 0:
        return Split(logs, np.zeros(0, np.int64))
    late = np.flatnonzero(times >= np.partition(times, -count)[-count])
    users = np.searchsorted(logs.bounds, late, side="right")
    ties = np.cumsum((np.diff(users, prepend=-1) != 0) | (np.diff(times[late], prepend=0) != 0))
    turns = np.sort(ties + np.random.default_rng(0).random(len(late))) - ties
    return Split(logs, late[np.lexsort((turns, times[late]))][-count:])


class Question(NamedTuple):
    visitor: Visitor
    answer: int
    """The key of the item that came next, which was new to the user."""
    user: int
    event: int
    place: int
    """The event's place among the future ones."""


class _Shelves:
    """The catalogue as a replay sees it: what is hidden or expired today was on offer when its events came."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.table, keys = catalogue.table, catalogue.table.keys[: len(catalogue.ids)]
        mask = ~np.isin(keys, catalogue.variants["key"])
        self._allowed = Allowed(mask, np.flatnonzero(mask).astype(np.int32))

    def allowed(self, filters: tuple[Filter, ...]) -> Allowed:
        return self._allowed


class Replay:
    """`counts` start as those of the split's past, and end as those of the whole log."""

    def __init__(self, split: Split, counts: Counts, catalogue: Catalogue, settings: Settings) -> None:
        self._split, self.counts, self._settings = split, counts, settings
        self._event_weights = settings.rules.event_weights(catalogue)
        self._shelves = cast(Catalogue, _Shelves(catalogue))
        self._retriever = Retriever(settings.retrieval, settings.groups.shrinkage)
        self._done = 0
        self.listable = len(self._shelves.allowed(()).rows)

    def questions(self, wanted: np.ndarray, advance: Callable[[float], None]) -> Iterator[Question]:
        """A question for each future event in the mask `wanted` whose item is new to its user and is no dislike.

        It goes on from where the last call ended, to the end of the mask. `advance` gets the events done.
        """
        (events, bounds, groups), start, self._done = self._split.logs, self._done, len(wanted)
        future, wanted = self._split.future[start : self._done], wanted[start:]
        users = (np.searchsorted(bounds, future, side="right") - 1).tolist()
        pending: dict[int, list[int]] = {}
        most = self._settings.links.max_user_items
        for place, (event, user, ask) in enumerate(zip(future.tolist(), users, wanted.tolist(), strict=True), start):
            if ask and events["action"][event] != DISLIKE and event - bounds[user] <= 2 * most:
                visitor = visitor_of(events[bounds[user] : event], groups[user], self._event_weights, NO_KEYS)
                answer = listed_key(self._event_weights.variants, events["key"][event])
                if answer not in visitor.blocked:
                    self._apply(pending)
                    yield Question(visitor, answer, user, event, place)
            pending.setdefault(user, [event, event])[1] = event + 1
            advance(1)
        self._apply(pending)

    def _apply(self, pending: dict[int, list[int]]) -> None:
        """Count the events that have come since the last question: for each user, from one index to another."""
        if not pending:
            return
        events, bounds, groups = self._split.logs
        sides, own_groups = [], groups[list(pending)]
        for side in range(2):
            logs = [events[bounds[user] : ends[side]] for user, ends in pending.items()]
            joined = np.frombuffer(bytearray().join(log.view(np.uint8).data for log in logs), events.dtype)
            sides.append(Logs(joined, bounds_of([len(log) for log in logs]), own_groups))
        self.counts.apply(changes_between(sides[0], sides[1], self._event_weights, self._settings.links)[0])
        pending.clear()

    def ask(
        self, visitor: Visitor, embeddings: EmbeddingStore, limit: int = 10, mode: Task = Task.RECOMMEND
    ) -> RankQuery:
        """Retrieve as the gateway would, and return what it would send to the ranker."""
        staging, history = self._settings.staging, visitor.history
        stage = staging.stage(visitor.known)
        query = Query(mode, stage, history, visitor.known, visitor.groups, visitor.blocked, limit)
        candidates = self._retriever.retrieve(query, self._shelves, self.counts, embeddings)
        diversity = self._settings.lists.diversity
        return RankQuery(mode, staging.confirmed(stage, candidates), history, candidates, limit, diversity, NO_BOOSTS)
