"""The features that the rankers read. Kernels index them by name, as in `features[ITEM.popularity]`."""

from collections import namedtuple
from collections.abc import Mapping
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from recascade.contracts.errors import DataLoss
from recascade.contracts.tasks import Task


class Scaling(IntEnum):
    """How a ranker's network gets a feature."""

    COUNT = 0
    """Of a candidate, and never negative: its logarithm, and its ratio to the best candidate's."""
    SCORE = 1
    """Of a candidate: itself, and its gap to the best candidate's."""
    LOG = 2
    """Of the visitor, and never negative: log(1 + x)."""
    PLAIN = 3
    """Of the visitor: itself."""
    OFFSET = 4
    """Of a candidate: a rule that no ranker may unlearn. It is added to the logarithm of the relevance."""


COUNT, SCORE, LOG, PLAIN, OFFSET = Scaling
_FOR_YOU, _ORDERS, _AGAIN = (Task.RECOMMEND, Task.AGAIN), (Task.TOGETHER,), (Task.AGAIN,)
_LINKED = (*_FOR_YOU, Task.ALIKE, Task.TOGETHER)


class Feature(NamedTuple):
    scaling: Scaling
    meaning: str
    tasks: tuple[Task, ...] = tuple(Task)
    """Those whose networks read it."""


ITEM_FEATURES = {
    "neighbours": Feature(
        COUNT, "The sum of similarities to the history's items, fading slowly with each step back", _LINKED
    ),
    "recent_neighbours": Feature(COUNT, "The same, fading quickly", _FOR_YOU),
    "visit_neighbours": Feature(COUNT, "The same, fading with the time before the latest event", _FOR_YOU),
    "forward": Feature(COUNT, "How often the item came soon after the latest items", _LINKED),
    "fresh_pairs": Feature(COUNT, "Co-users with the history's items, decayed by the traffic", _LINKED),
    "together": Feature(COUNT, "Users who met the item within an hour of a history item", _LINKED),
    "strong_neighbours": Feature(
        COUNT, "Neighbours by squares, so that a few strong links beat many weak ones", _LINKED
    ),
    "co_users": Feature(COUNT, "Co-users with the history's items", _LINKED),
    "group_neighbours": Feature(
        COUNT, "Recent neighbours within the visitor's groups, shrunk towards everyone's", _LINKED
    ),
    "hot_0": Feature(COUNT, "Events, decayed with the shortest half-life"),
    "hot_1": Feature(COUNT, "Likewise, with one six times as long"),
    "hot_2": Feature(COUNT, "Likewise, 36 times"),
    "hot_3": Feature(COUNT, "Likewise, 216 times"),
    "popularity": Feature(COUNT, "Users who ever had the item"),
    "group_hot": Feature(COUNT, "hot_3 within the visitor's groups, shrunk towards everyone's"),
    "age": Feature(COUNT, "Events by anyone since the item's first"),
    "encoder": Feature(SCORE, "The inner product of the encoder's user and item vectors", _LINKED),
    "recent_content": Feature(SCORE, "The content's mean cosine with the latest items", _FOR_YOU),
    "content": Feature(SCORE, "The same, over the longer history", _LINKED),
    "factors": Feature(SCORE, "The score of the implicit matrix factorisation", _LINKED),
    "backward": Feature(COUNT, "How often the item came just before the latest item, or the seeds", _LINKED),
    "cosine": Feature(SCORE, "The encoder's cosine with the latest item, or the seeds' mean", _LINKED),
    "mean_weight": Feature(SCORE, "The mean weight of the item among its users", _LINKED),
    "rating": Feature(SCORE, "The predicted rating, in standard deviations from the mean", _LINKED),
    "published_hours": Feature(COUNT, "Hours since the item was published"),
    "staleness": Feature(COUNT, "The item's age over that of the items that are popular now"),
    "bestseller": Feature(SCORE, "Near 1 for the most popular 1% of items of late, and near 0 for the rest", ()),
    "new": Feature(SCORE, "1 for an item that is newly published and has hardly any users", ()),
    "order_pairs": Feature(COUNT, "The share of each seed's orders that held the item, summed", _ORDERS),
    "order_squares": Feature(COUNT, "The same by squares", _ORDERS),
    "order_cosine": Feature(COUNT, "The same, allowing for the item's own orders", _ORDERS),
    "fresh_orders": Feature(COUNT, "Shared orders, decayed by the traffic", _ORDERS),
    "shared_orders": Feature(COUNT, "The most orders shared with one seed", _ORDERS),
    "lookalike_orders": Feature(COUNT, "The share of the orders of items like the seeds that held the item", _ORDERS),
    "orders": Feature(COUNT, "Orders that held the item", _ORDERS + _AGAIN),
    "repeat_rate": Feature(COUNT, "Further orders of the item for each of its users", _ORDERS + _AGAIN),
    "habit_days": Feature(COUNT, "Days on which the visitor had the item", _AGAIN),
    "habit_share": Feature(COUNT, "The share of their visits that held it", _AGAIN),
    "habit_slow": Feature(COUNT, "The same, with each older visit worth 0.95 of the next", _AGAIN),
    "habit_medium": Feature(COUNT, "Likewise with 0.8", _AGAIN),
    "habit_fast": Feature(COUNT, "Likewise with 0.4", _AGAIN),
    "habit_idle_visits": Feature(COUNT, "Their visits since the last that held it, that one included", _AGAIN),
    "habit_idle_days": Feature(COUNT, "Days since then", _AGAIN),
    "habit_gap_days": Feature(COUNT, "The mean number of days between two of their visits with it", _AGAIN),
    "habit_due": Feature(COUNT, "The days since the last, over that gap", _AGAIN),
    "dislike": Feature(OFFSET, "Below 0 for an item nearer to one that the visitor disliked than to any liked"),
    "taste": Feature(OFFSET, "Beside seeds: how near the item is to the visitor's own history"),
    "substitute": Feature(OFFSET, "For complements: below 0 for a lookalike of a seed that orders do not vouch for"),
}

USER_FEATURES = {
    "confidence": Feature(LOG, "Other users of the latest items, in all"),
    "history_popularity": Feature(PLAIN, "The mean log popularity of the latest items"),
    "history_hot_1": Feature(PLAIN, "Their mean log hot_1"),
    "history_hot_2": Feature(PLAIN, "Their mean log hot_2"),
    "history_age": Feature(PLAIN, "Their mean log age"),
    "last_popularity": Feature(PLAIN, "The log popularity of the last item"),
    "last_hot_1": Feature(PLAIN, "Its log hot_1"),
    "last_hot_2": Feature(PLAIN, "Its log hot_2"),
    "last_age": Feature(PLAIN, "Its log age"),
    "history_length": Feature(LOG, "Distinct items that the visitor has met"),
    "visit_length": Feature(LOG, "Items before the last one in the hour that ended with it"),
    "idle_events": Feature(LOG, "Events by anyone since the visitor's last"),
    "idle_seconds": Feature(LOG, "The time since then, by the traffic's clock"),
    "last_gap": Feature(LOG, "Seconds between the last two items"),
    "last_weight": Feature(PLAIN, "The weight of the last item"),
    "last_step_encoder": Feature(PLAIN, "The cosine of the last two items by the encoder"),
    "last_step_content": Feature(PLAIN, "The same by content"),
    "steps_encoder": Feature(PLAIN, "The mean cosine of successive recent items by the encoder"),
    "steps_content": Feature(PLAIN, "The same by content"),
    "group_trust": Feature(PLAIN, "How far the groups' hot lists are trusted, from 0 to 1"),
    "seed_orders": Feature(LOG, "The mean number of orders that held a seed"),
    "visits": Feature(LOG, "The visitor's orders, or their visits if they have none"),
    "repeat_share": Feature(PLAIN, "The share of those visits' items that were returns"),
    "sparse": Feature(PLAIN, "1 in the stage SPARSE"),
    "dense": Feature(PLAIN, "1 in the stage DENSE"),
}

ItemIndexes = namedtuple("ItemIndexes", ITEM_FEATURES)  # type: ignore[misc]
UserIndexes = namedtuple("UserIndexes", USER_FEATURES)  # type: ignore[misc]
ITEM: Any = ItemIndexes(*range(len(ITEM_FEATURES)))
USER: Any = UserIndexes(*range(len(USER_FEATURES)))

ITEM_SCALINGS, USER_SCALINGS = (
    np.array([feature.scaling for feature in features.values()], np.int8) for features in (ITEM_FEATURES, USER_FEATURES)
)
INPUT_FEATURES = {
    task: np.array([i for i, one in enumerate(ITEM_FEATURES.values()) if task in one.tasks and one.scaling != OFFSET])
    for task in Task
}
"""The item features that each task's network reads."""

SCHEMA_HASH = xxh3_64_intdigest(
    repr([(name, one.scaling, one.tasks) for name, one in (*ITEM_FEATURES.items(), *USER_FEATURES.items())]).encode()
)
"""Models and the services' messages carry it. Kernels do not check bounds, so other features are refused."""

NEW_USERS = 5
"""With so many users an item is no longer `new`."""
STALE = 3.0
"""An item is stale beyond this `staleness`. In the fixed blends it keeps half of its score there."""

EMBEDDING_WIDTH = 64
"""Of the encoder's vectors, and of those that diversification compares."""


def check_model_schema(facts: Mapping[str, Any]) -> None:
    if facts.get("schema") != SCHEMA_HASH:
        raise DataLoss("the model was trained on other features than this release has")
