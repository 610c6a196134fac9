"""The questions that a log poses for each task: what a list would have been asked, and what came next."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from recascade.interactions.actions import PURCHASE
from recascade.interactions.history import LIKED, VISIT_SECONDS, interest, liking, listed_key
from recascade.interactions.logs import Logs
from recascade.interactions.orders import order_end, purchases_of
from recascade.interactions.records import VISIT_GAP_MS
from recascade.interactions.rules import EventWeights
from recascade.kernels.jit import i64, kernel
from recascade.kernels.key_table import is_new, scratch_slots

_NO_KEYS = np.zeros(0, np.int64)
_LUKEWARM = 0.2
"""The gain of an item that is rated neither low nor high. It teaches, but is no success when a list is judged."""
_NEWCOMER_EVERY, _TRENDING_EVERY = 25, 11
_MOST_LINES = 40
_STRETCH, _LEAST_STRETCH = 0.002, 100
"""Trending foresees this share of the log, or this many events."""


class Question(NamedTuple):
    past: np.ndarray
    """The visitor's events so far. Empty for an anonymous one."""
    groups: np.ndarray
    answers: np.ndarray
    gains: np.ndarray
    """For each answer, what listing it is worth: at most 1."""
    seeds: np.ndarray = _NO_KEYS
    excluded: np.ndarray = _NO_KEYS
    made_up: bool = False
    """Whether it only teaches."""

    @property
    def judges(self) -> bool:
        return not self.made_up and self.gains.max() == 1


@kernel
def _describe(
    logs: Logs, users: np.ndarray, event_weights: EventWeights, keys: np.ndarray, gains: np.ndarray,
    novel: np.ndarray, order_starts: np.ndarray,
) -> None:  # fmt: skip
    """Fill the arrays of `Future`, by index in the log, for all the events of these users."""
    for user in users:
        start, end = logs.bounds[user], logs.bounds[user + 1]
        met, last_purchase = scratch_slots(end - start), -(2**62)
        for i in range(start, end):
            event = logs.events[i]
            keys[i] = listed_key(event_weights.variants, event.key)
            novel[i] = is_new(met, keys[i])
            lukewarm = event_weights.low_rating >= 0 and liking(event.rating, event_weights) < LIKED
            gains[i] = (interest(event, event_weights) > 0) * (_LUKEWARM if lukewarm else 1)
            if event.action == PURCHASE:
                order_starts[i], last_purchase = event.time - last_purchase > VISIT_GAP_MS, event.time


class Future:
    """A log whose latest events are replayed. A *place* numbers those events, and an *index* all of the log's."""

    def __init__(self, logs: Logs, indexes: np.ndarray, event_weights: EventWeights) -> None:
        self.logs, self.indexes, count = logs, indexes, len(logs.events)
        self.users = np.searchsorted(logs.bounds, indexes, side="right") - 1
        self.keys, self.gains = np.zeros(count, np.int64), np.zeros(count, np.float32)
        self.novel, self.order_starts = np.zeros(count, bool), np.zeros(count, bool)
        """By index: the listed key, the gain, whether the item is new to its user, and whether an order begins."""
        _describe(logs, np.unique(self.users), event_weights, self.keys, self.gains, self.novel, self.order_starts)
        times = logs.events["time"]
        self.lengths = indexes - logs.bounds[self.users]
        self.in_visit = (self.lengths > 0) & (times[indexes] - times[indexes - 1] <= 1000 * VISIT_SECONDS)
        """By place: how many events the user had before, and whether one of them was in the same visit."""

    def at(self, place: int) -> tuple[int, int, int, np.ndarray]:
        """The indexes of the user's first event, of this one and past their last; and their groups just then."""
        user, index = self.users[place], int(self.indexes[place])
        groups, context = self.logs.groups[user], self.logs.events["context"][index]
        if context[0]:
            groups = np.union1d(groups, context)
        return int(self.logs.bounds[user]), index, int(self.logs.bounds[user + 1]), groups


class Questions(Protocol):
    def places(self, future: Future) -> np.ndarray:
        """The mask of the events just before which a list could be asked for."""

    def ask(self, future: Future, place: int) -> Iterator[Question]:
        """Nothing that a question gives the list comes from that event or a later one, except an order's seeds."""


class NextItem:
    """Given a visitor's history, the next item that is new to them."""

    def places(self, future: Future) -> np.ndarray:
        return (future.novel & (future.gains > 0))[future.indexes]

    def ask(self, future: Future, place: int) -> Iterator[Question]:
        start, index, _, groups = future.at(place)
        past, answer = future.logs.events[start:index], slice(index, index + 1)
        yield (question := Question(past, groups, future.keys[answer], future.gains[answer]))
        # A log of regulars has few newcomers, so some regulars are asked about again as if they were new.
        if place % _NEWCOMER_EVERY < 2 and len(past) > 3:
            kept = (1 + place % 3) * (place % _NEWCOMER_EVERY)
            yield question._replace(past=past[len(past) - kept :], excluded=future.keys[start:index], made_up=True)


class NextInVisit:
    """Given only the item that a visitor is on, the new item that they turn to next."""

    def places(self, future: Future) -> np.ndarray:
        # The next line of an order is a complement, and no alternative.
        bought, indexes = future.logs.events["action"] == PURCHASE, future.indexes
        one_order = bought[indexes] & bought[indexes - 1]
        return NextItem().places(future) & future.in_visit & (future.gains[indexes - 1] > 0) & ~one_order

    def ask(self, future: Future, place: int) -> Iterator[Question]:
        start, index, _, groups = future.at(place)
        answer, seed = slice(index, index + 1), slice(index - 1, index)
        yield Question(
            future.logs.events[:0], groups[:0], future.keys[answer], future.gains[answer], future.keys[seed],
            future.keys[start:index], made_up=bool(future.gains[index - 1] < 1),
        )  # fmt: skip


class RestOfOrder:
    """Given one line of an order, or half of them, the others."""

    def places(self, future: Future) -> np.ndarray:
        return future.order_starts[future.indexes]

    def ask(self, future: Future, place: int) -> Iterator[Question]:
        _, index, end, groups = future.at(place)
        events = future.logs.events[index:end]
        lines = future.keys[index:end][events["action"] == PURCHASE][: order_end(purchases_of(events), i64(0))]
        lines = np.random.default_rng(place).permutation(np.unique(lines))
        for size in {1, len(lines) // 2} if 2 <= len(lines) <= _MOST_LINES else ():
            yield Question(events[:0], groups[:0], lines[size:], np.ones(len(lines) - size, np.float32), lines[:size])


class NextVisit:
    """Given a returning visitor's history, what they buy on this visit or, if they never have, what they open."""

    def places(self, future: Future) -> np.ndarray:
        return (future.lengths > 0) & ~future.in_visit

    def ask(self, future: Future, place: int) -> Iterator[Question]:
        start, index, end, groups = future.at(place)
        past, later = future.logs.events[start:index], future.logs.events[index:end]
        wanted = np.cumsum(np.diff(later["time"], prepend=later["time"][0]) > 1000 * VISIT_SECONDS) == 0
        if (past["action"] == PURCHASE).any():
            wanted &= later["action"] == PURCHASE
        if len(answers := np.unique(future.keys[index:end][wanted & (future.gains[index:end] == 1)])):
            yield Question(past, groups, answers, np.ones(len(answers), np.float32))


class NextStretch:
    """What many visitors, or many of one group, turn to in the next stretch of the log."""

    def places(self, future: Future) -> np.ndarray:
        # Questions close together have the same answers, and a network would learn those by heart.
        places = np.arange(len(future.indexes))
        return (places % _TRENDING_EVERY == 0) & (places < len(places) - _LEAST_STRETCH)

    def ask(self, future: Future, place: int) -> Iterator[Question]:
        events, groups = future.logs.events, future.at(place)[3]
        stretch = slice(place, place + min(max(int(_STRETCH * len(events)), _LEAST_STRETCH), 20 * _LEAST_STRETCH))
        indexes, users = future.indexes[stretch], future.users[stretch]
        wanted, groups = future.gains[indexes] > 0, groups[groups != 0]
        if len(groups := groups[: len(groups) * (place % 2)]):
            group = groups[place // 2 % len(groups)]
            wanted &= (future.logs.groups[users] == group).any(axis=1) | (events["context"][indexes] == group).any(
                axis=1
            )
        if wanted.any():
            # One busy visitor counts for less than as many quiet ones.
            _, owners, sizes = np.unique(users[wanted], return_inverse=True, return_counts=True)
            answers, items = np.unique(future.keys[indexes[wanted]], return_inverse=True)
            gains = np.bincount(items, sizes[owners] ** -0.5)
            yield Question(events[:0], groups, answers, (gains / gains.max()).astype(np.float32))
