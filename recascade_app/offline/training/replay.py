"""Replays a log's latest events, and before some of them runs the serving pipeline on the tasks' questions."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, cast

import numpy as np

from recascade.catalogue.eligibility import Allowed
from recascade.catalogue.filters import ItemFilter
from recascade.catalogue.item import Standing
from recascade.catalogue.mirror import Catalogue
from recascade.contracts.cascade import Candidates, Query, Ranked, RankQuery
from recascade.contracts.tasks import TASKS, Task
from recascade.interactions.changes import changes_between
from recascade.interactions.history import listed_key
from recascade.interactions.logs import Logs, bounds_of, in_pieces, without
from recascade.interactions.questions import Future, Question
from recascade.interactions.summaries import last_interactions_of
from recascade_app.runtime.settings import Settings
from recascade_candidates.cooccurrence.counts import Counts
from recascade_candidates.encoders.embedding_store import EmbeddingStore
from recascade_candidates.retriever import Retriever
from recascade_gateway.hydration.profiles import Activity
from recascade_gateway.hydration.visitor import EVER, NEVER
from recascade_gateway.pipeline import Pipeline
from recascade_gateway.routes.options import Options
from recascade_gateway.waiting import run_offline
from recascade_ranking.ranker import Ranker

_ROUTES = {Task.RECOMMEND: "recommend", Task.AGAIN: "recommend", Task.TRENDING: "trending"}


class TimeSplit(NamedTuple):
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


def split_latest(logs: Logs, count: int) -> TimeSplit:
    """Hold out the latest `count` events. Users who share a time take turns at random, each in their own order."""
    times = logs.events["time"]
    if count == 0:
        return TimeSplit(logs, np.zeros(0, np.int64))
    late = np.flatnonzero(times >= np.partition(times, -count)[-count])
    users = np.searchsorted(logs.bounds, late, side="right")
    ties = np.cumsum((np.diff(users, prepend=-1) != 0) | (np.diff(times[late], prepend=0) != 0))
    turns = np.sort(ties + np.random.default_rng(0).random(len(late))) - ties
    return TimeSplit(logs, late[np.lexsort((turns, times[late]))][-count:])


def listed_keys(catalogue: Catalogue, keys: np.ndarray) -> np.ndarray:
    if not catalogue.variants["key"].any():
        return keys
    distinct, back = np.unique(keys, return_inverse=True)
    return np.array([listed_key(catalogue.variants, key) for key in distinct.tolist()], np.int64)[back]


def arrivals(split: TimeSplit, catalogue: Catalogue, known: np.ndarray) -> np.ndarray:
    """For each row, the place among the future events at which its item was published or had had its first event.

    `known` are the keys that had events before.
    """
    events, count = split.logs.events, len(catalogue.ids)
    places = np.searchsorted(events["time"][split.future], catalogue.publish_times[:count])
    places[catalogue.standings == Standing.EVENTS_ONLY.value] = len(split.future)
    rows = catalogue.table.find(listed_keys(catalogue, events["key"][split.future]))
    np.minimum.at(places, rows[rows >= 0], np.flatnonzero(rows >= 0) + 1)
    rows = catalogue.table.find(listed_keys(catalogue, known))
    places[rows[rows >= 0]] = 0
    parents = catalogue.table.find(listed_keys(catalogue, catalogue.table.keys[:count]))
    return np.where(parents >= 0, places[parents], places)


class PastCatalogue:
    """The catalogue at a place in a replay. It keeps no edits, so what is hidden or expired today was on offer."""

    def __init__(self, catalogue: Catalogue, arrived: np.ndarray) -> None:
        self._catalogue, self._mask = catalogue, np.zeros(len(arrived), bool)
        self.table, self.ids, self.version = catalogue.table, catalogue.ids, catalogue.version
        listed = ~np.isin(catalogue.table.keys[: len(arrived)], catalogue.variants["key"])
        if catalogue.facts.catalogue_imported:
            listed &= catalogue.standings != Standing.EVENTS_ONLY.value
        self.rows = np.flatnonzero(listed)[np.argsort(arrived[listed], kind="stable")].astype(np.int32)
        """Those that are ever listed, in order of arrival."""
        self._arrived, self._allowed = arrived[self.rows], Allowed(self._mask, self.rows[:0])

    def __getattr__(self, name: str) -> Any:
        return getattr(self._catalogue, name)

    def advance(self, place: int) -> None:
        before = len(self._allowed.rows)
        if before < len(self.rows) and self._arrived[before] <= place:
            rows = self.rows[: np.searchsorted(self._arrived, place, side="right")]
            self._mask[rows[before:]] = True
            self._allowed = Allowed(self._mask, rows)

    def allowed(self, filters: tuple[ItemFilter, ...] = ()) -> Allowed:
        return self._allowed


class Answer(NamedTuple):
    keys: np.ndarray
    query: RankQuery
    """What the ranker was asked, so that other rankers can be tried on the same candidates."""


class System:
    """A model's candidate and ranking services, and the pipeline over them. Without a ranker, sources' order stands."""

    def __init__(self, replay: "Replay", embeddings: EmbeddingStore, ranker: Ranker | None, settings: Settings) -> None:
        self._catalogue, self._counts = cast(Catalogue, replay.catalogue), replay.counts
        self._embeddings, self._ranker, self._diversity = embeddings, ranker, settings.lists.diversity
        self._retriever = Retriever(settings.retrieval, settings.groups.shrinkage)
        self._pipeline = Pipeline(self._catalogue, cast(Any, self), cast(Any, self), settings.rules, settings.staging)

    async def retrieve(self, query: Query) -> Candidates:
        return self._retriever.retrieve(query, self._catalogue, self._counts, self._embeddings)

    async def rank(self, query: RankQuery) -> Ranked:
        self._query, count = query, min(query.limit, len(query.candidates.keys))
        return self._ranker.rank(query) if self._ranker else Ranked(np.arange(count), np.ones(count, np.float32))

    def ask(self, task: Task, question: Question, limit: int = 10) -> Answer:
        past, repeats = question.past, task == Task.AGAIN
        options = Options(
            route=_ROUTES.get(task, "similar"), task=Task.RECOMMEND if repeats else task, seeds=question.seeds,
            excluded=question.excluded, seen_since=NEVER if repeats else EVER, limit=limit, diversity=self._diversity,
        )  # fmt: skip
        if repeats:
            past = last_interactions_of(past, bounds_of([len(past)]))[0]
        slate = run_offline(self._pipeline.run(options, Activity(past, question.groups)))
        return Answer(np.array(slate.keys, np.int64), self._query)


class Replay:
    """`counts` start as those of the split's past, and end as those of the whole log."""

    def __init__(
        self, split: TimeSplit, counts: Counts, catalogue: Catalogue, settings: Settings, lag: int = 1
    ) -> None:
        """Events are counted once `lag` have gathered, which is quicker than one by one."""
        self._lag = lag
        self._logs, self.counts, self._links, self._done = split.logs, counts, settings.links, 0
        self._event_weights = settings.rules.event_weights(catalogue)
        self.future = Future(split.logs, split.future, self._event_weights)
        known = counts.table.keys[: len(counts.table)]
        self.catalogue = PastCatalogue(catalogue, arrivals(split, catalogue, known))

    def draw(self, task: Task, most: int, liked: bool = False) -> np.ndarray:
        """The mask of up to so many events, at random, before which the task has a question."""
        people = self.future.lengths <= 2 * self._links.max_user_items
        if liked:
            people &= self.future.gains[self.future.indexes] == 1
        places, wanted = np.flatnonzero(TASKS[task].questions.places(self.future) & people), np.zeros_like(people)
        wanted[np.random.default_rng(0).permutation(places)[:most]] = True
        return wanted

    def questions(
        self, wanted: Mapping[Task, np.ndarray], end: int, advance: Callable[[float], None]
    ) -> Iterator[tuple[Task, int, Question]]:
        """Go on to the place `end`, yielding each wanted question with its task and place. `advance` gets events."""
        masks = [(task, mask[self._done : end].tolist(), TASKS[task].questions.ask) for task, mask in wanted.items()]
        start = self._done
        for place in (start + np.flatnonzero(np.any([mask for _, mask, _ in masks], axis=0))).tolist():
            if place - self._done >= self._lag:
                advance(place - self._done)
                self._count_until(place)
            self.catalogue.advance(place)
            for task, mask, ask in masks:
                for question in ask(self.future, place) if mask[place - start] else ():
                    yield task, place, question
        advance(end - self._done)
        self._count_until(end)

    def _count_until(self, end: int) -> None:
        """Apply the events up to this place, as the feed would bring them."""
        (events, bounds, groups), news = self._logs, slice(self._done, end)
        pending: dict[int, list[int]] = {}
        for user, index in zip(self.future.users[news].tolist(), self.future.indexes[news].tolist(), strict=True):
            pending.setdefault(user, [index, index])[1] = index + 1
        self._done = end
        if not pending:
            return
        sides, own_groups = [], groups[list(pending)]
        for side in range(2):
            logs = [events[bounds[user] : ends[side]] for user, ends in pending.items()]
            joined = np.frombuffer(bytearray().join(log.view(np.uint8).data for log in logs), events.dtype)
            sides.append(Logs(joined, bounds_of([len(log) for log in logs]), own_groups))
        self.counts.apply(changes_between(sides[0], sides[1], self._event_weights, self._links)[0])
