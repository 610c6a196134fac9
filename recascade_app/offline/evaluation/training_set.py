"""The events and items from before the time split, so that no held-out data leaks into the model."""

import math
from typing import NamedTuple

import msgspec
import numpy as np

from recascade.catalogue.item import Standing
from recascade.catalogue.mirror import Catalogue
from recascade.interactions.actions import DISLIKE, infer_scale
from recascade.interactions.logs import Logs, without
from recascade.interactions.rules import are_counts
from recascade_app.offline.training.replay import TimeSplit, arrivals, listed_keys, split_latest


class TrainingSet(NamedTuple):
    logs: Logs
    catalogue: Catalogue
    """Without the items that arrived later."""
    popular: np.ndarray
    """The keys of the items that had events, most events first."""


def split_share(logs: Logs, share: float) -> TimeSplit:
    return split_latest(logs, math.ceil(round(len(logs.events) * share, 6)))


def users_of(split: TimeSplit) -> np.ndarray:
    """The user of each future event."""
    return np.searchsorted(split.logs.bounds, split.future, side="right") - 1


def training_set_of(split: TimeSplit, catalogue: Catalogue) -> TrainingSet:
    """Also gives `catalogue`, in memory, the rating scale that the past implies."""
    held = np.zeros(len(split.logs.events), bool)
    held[split.future] = True
    events, bounds, groups = without(split.logs, held)
    logs = Logs(events, np.unique(bounds), groups[np.diff(bounds) > 0])
    ratings = events["rating"][~np.isnan(events["rating"])]
    scale = infer_scale(float(ratings.min()), float(ratings.max())) if len(ratings) else None
    counts = scale is not None and are_counts(ratings, scale)
    catalogue.facts = msgspec.structs.replace(catalogue.facts, rating_scale=scale, ratings_are_counts=counts)

    places = arrivals(split, catalogue, np.unique(events["key"]))
    known = Catalogue.of([catalogue.item(row) for row in np.flatnonzero(places == 0).tolist()])
    known.facts = catalogue.facts
    return TrainingSet(logs, known, _by_popularity(events, catalogue))


def unlisted(split: TimeSplit, catalogue: Catalogue) -> int:
    """How many future events are on items that an imported catalogue lacks, and that no list may therefore hold."""
    if not catalogue.facts.catalogue_imported:
        return 0
    rows = catalogue.table.find(listed_keys(catalogue, split.logs.events["key"][split.future]))
    return int(np.count_nonzero(catalogue.standings[rows[rows >= 0]] == Standing.EVENTS_ONLY.value))


def _by_popularity(events: np.ndarray, catalogue: Catalogue) -> np.ndarray:
    named, counts = np.unique(events["key"][events["action"] != DISLIKE], return_counts=True)
    keys, parents = np.unique(listed_keys(catalogue, named), return_inverse=True)
    return keys[np.argsort(-np.bincount(parents, counts), kind="stable")]
