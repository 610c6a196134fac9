"""A log as the models read it: one cell for each user and item, with the item's row in the model."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from recascade.interactions.history import history_of
from recascade.interactions.logs import Logs, owners_of
from recascade.interactions.rules import EventWeights
from recascade.kernels.jit import flag, kernel
from recascade.kernels.key_table import KeyTable, row_of
from recascade_candidates.encoders.encoder import Sequences
from recascade_ranking.als import Feedback


class Interactions(NamedTuple):
    sequences: Sequences
    weights: np.ndarray
    ratings: np.ndarray

    def implicit(self) -> Feedback:
        return Feedback(owners_of(self.sequences.bounds), self.sequences.items, self.weights)

    def explicit(self) -> Feedback:
        rated = ~np.isnan(self.ratings)
        return Feedback(owners_of(self.sequences.bounds)[rated], self.sequences.items[rated], self.ratings[rated])


@kernel
def _fill(logs: Logs, event_weights: EventWeights, slots: np.ndarray, most: int, out: Interactions) -> None:
    (items, times, bounds, _), weights, ratings = out
    size = bounds[0]
    for user in range(len(logs.groups)):
        own = history_of(logs.events[logs.bounds[user] : logs.bounds[user + 1]], event_weights, flag(False))
        for item in own[: len(own) * (len(own) <= most)]:
            items[size], times[size], weights[size], ratings[size] = (
                row_of(slots, item.key),
                item.first,
                item.weight,
                item.rating,
            )
            size += items[size] >= 0
        bounds[user + 1] = size


def interactions_of(
    pieces: Iterable[Logs], whole: Logs, event_weights: EventWeights, table: KeyTable, most_items: int
) -> Interactions:
    """`pieces` hold the users of `whole`, in order, with all of their events or fewer.

    Bots, with more than `most_items`, are left out, and so are items that `table` lacks.
    """
    items, times, weights, ratings = (np.empty(len(whole.events), kind) for kind in ("i4", "u4", "f4", "f4"))
    bounds, user = np.zeros_like(whole.bounds), 0
    for piece in pieces:
        sequences = Sequences(items, times, bounds[user:], whole.groups)
        _fill(piece, event_weights, table.slots, most_items, Interactions(sequences, weights, ratings))
        user += len(piece.groups)
    used = slice(bounds[-1])
    return Interactions(Sequences(items[used], times[used], bounds, whole.groups), weights[used], ratings[used])
