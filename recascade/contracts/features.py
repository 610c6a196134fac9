"""The features that the rankers read. Kernels index them by name, as in `features[ITEM.popularity]`."""

from collections import namedtuple
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest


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


COUNT, SCORE, LOG, PLAIN = Scaling


class Feature(NamedTuple):
    scaling: Scaling
    meaning: str


ITEM_FEATURES = {
    "neighbours": Feature(COUNT, "The sum of similarities to the history's items, fading slowly with each step back"),
    "recent_neighbours": Feature(COUNT, "The same, fading quickly"),
    "visit_neighbours": Feature(COUNT, "The same, fading with the time before the latest event"),
    "forward": Feature(COUNT, "How often the item came soon after the latest items"),
    "fresh_pairs": Feature(COUNT, "Co-users with the history's items, decayed by the traffic"),
    "together": Feature(COUNT, "Users who met the item within an hour of a history item"),
    "strong_neighbours": Feature(COUNT, "Neighbours by squares, so that a few strong links beat many weak ones"),
    "co_users": Feature(COUNT, "Co-users with the history's items"),
    "group_neighbours": Feature(COUNT, "Recent neighbours within the visitor's groups, shrunk towards everyone's"),
    "hot_0": Feature(COUNT, "Events, decayed with the shortest half-life"),
    "hot_1": Feature(COUNT, "Likewise, with one six times as long"),
    "hot_2": Feature(COUNT, "Likewise, 36 times"),
    "hot_3": Feature(COUNT, "Likewise, 216 times"),
    "popularity": Feature(COUNT, "Users who ever had the item"),
    "group_hot": Feature(COUNT, "hot_3 within the visitor's groups, shrunk towards everyone's"),
    "age": Feature(COUNT, "Events by anyone since the item's first"),
    "encoder": Feature(SCORE, "The inner product of the encoder's user and item vectors"),
    "recent_content": Feature(SCORE, "The content's mean cosine with the latest items"),
    "content": Feature(SCORE, "The same, over the longer history"),
    "factors": Feature(SCORE, "The score of the implicit matrix factorisation"),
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

SCHEMA_HASH = xxh3_64_intdigest(repr((ITEM, USER, ITEM_SCALINGS.tolist(), USER_SCALINGS.tolist())).encode())
"""Models and the services' messages carry it. Kernels do not check bounds, so other features are refused."""

EMBEDDING_WIDTH = 64
"""Of the encoder's vectors, and of those that diversification compares."""
