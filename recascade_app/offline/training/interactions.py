"""A log as the models read it: one cell for each user and item, with the item's row in the model."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from recascade.interactions.history import items_of
from recascade.interactions.logs import Logs, bounds_of, owners_of
from recascade.interactions.rules import EventWeights
from recascade.kernels.jit import flag, kernel
from recascade.kernels.key_table import KeyTable, row_of
from recascade_candidates.encoders.encoder import Sequences
from recascade_ranking.als import Feedback

_CELL = np.dtype([("user", "i4"), ("item", "i4"), ("time", "u4"), ("weight", "f4"), ("rating", "f4")])


class Interactions(NamedTuple):
    """Those that show interest."""

    sequences: Sequences
    weights: np.ndarray

    def implicit(self) -> Feedback:
        return Feedback(owners_of(self.sequences.bounds), self.sequences.items, self.weights)


@kernel
def _cells(logs: Logs, event_weights: EventWeights, slots: np.ndarray, most: int) -> np.ndarray:
    cells, size = np.empty(len(logs.events), _CELL), 0
    for user in range(len(logs.groups)):
        log = logs.events[logs.bounds[user] : logs.bounds[user + 1]]
        own = items_of(log, event_weights, flag(False), event_weights.low_rating)
        for item in own[: len(own) * (len(own) <= most)]:
            cell = cells[size]
            cell.user, cell.item, cell.time = user, row_of(slots, item.key), item.first
            cell.weight, cell.rating = item.weight, item.rating
            size += cell.item >= 0
    return cells[:size]


def interactions_of(
    pieces: Iterable[Logs], whole: Logs, event_weights: EventWeights, table: KeyTable, most_items: int
) -> tuple[Interactions, Feedback]:
    """The interactions, and the ratings, low ones included.

    `pieces` hold the users of `whole`, in order, with all of their events or fewer.

    Bots, with more than `most_items`, are left out, and so are items that `table` lacks.
    """
    parts, users = [np.zeros(0, _CELL)], 0
    for piece in pieces:
        parts.append(_cells(piece, event_weights, table.slots, most_items))
        parts[-1]["user"] += users
        users += len(piece.groups)

    def column(name: str, rated: bool) -> np.ndarray:
        return np.concatenate(
            [part[name][~np.isnan(part["rating"]) if rated else part["weight"] > 0] for part in parts]
        )

    bounds = bounds_of(np.bincount(column("user", False), minlength=len(whole.groups)))
    sequences = Sequences(column("item", False), column("time", False), bounds, whole.groups)
    ratings = Feedback(*(column(name, True) for name in ("user", "item", "rating")))
    return Interactions(sequences, column("weight", False)), ratings
