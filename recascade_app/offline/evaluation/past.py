"""What was known at the split, so that nothing of the future reaches the model or the lists."""

import math
from typing import NamedTuple

import msgspec
import numpy as np

from recascade.catalogue.item import Standing
from recascade.catalogue.mirror import Catalogue
from recascade.interactions.actions import DISLIKE, infer_scale
from recascade.interactions.history import listed_key
from recascade.interactions.logs import Logs, owners_of, runs, without
from recascade_app.offline.training.replay import Split, split_latest


class Past(NamedTuple):
    logs: Logs
    catalogue: Catalogue
    """Without the items that arrived later."""
    popular: np.ndarray
    """The keys of the items that had events, most events first."""
    late_keys: np.ndarray
    late_places: np.ndarray
    """The place among the future events from which each of `late_keys` may be listed, in rising order."""

    def unborn(self, place: int) -> np.ndarray:
        return self.late_keys[np.searchsorted(self.late_places, place, side="right") :]


def split_share(logs: Logs, share: float) -> Split:
    return split_latest(logs, math.ceil(round(len(logs.events) * share, 6)))


def users_of(split: Split) -> np.ndarray:
    """The user of each future event."""
    return np.searchsorted(split.logs.bounds, split.future, side="right") - 1


def askable(split: Split) -> np.ndarray:
    """The places of the future events that are no dislike, and their user's first on their item."""
    events = split.logs.events
    indexes, bounds = runs(split.logs.bounds, np.unique(users_of(split)))
    keys, owners = events["key"][indexes], owners_of(bounds)
    order = np.lexsort((keys, owners))
    first = (np.diff(keys[order], prepend=0) != 0) | (np.diff(owners[order], prepend=-1) != 0)
    return np.flatnonzero(np.isin(split.future, indexes[order[first]]) & (events["action"][split.future] != DISLIKE))


def past_of(split: Split, catalogue: Catalogue) -> Past:
    """Also gives `catalogue`, in memory, the rating scale that the past implies."""
    held = np.zeros(len(split.logs.events), bool)
    held[split.future] = True
    events, bounds, groups = without(split.logs, held)
    logs = Logs(events, np.unique(bounds), groups[np.diff(bounds) > 0])
    ratings = events["rating"][~np.isnan(events["rating"])]
    scale = infer_scale(float(ratings.min()), float(ratings.max())) if len(ratings) else None
    catalogue.facts = msgspec.structs.replace(catalogue.facts, rating_scale=scale)

    places, own_keys = _arrivals(split, catalogue, events["key"]), catalogue.table.keys[: len(catalogue.ids)]
    known = Catalogue.of([catalogue.item(row) for row in np.flatnonzero(places == 0).tolist()])
    known.facts = catalogue.facts
    if catalogue.facts.catalogue_imported:
        places[catalogue.standings == Standing.EVENTS_ONLY.value] = len(split.future)
    late = np.argsort(places, kind="stable")[np.count_nonzero(places == 0) :]
    return Past(logs, known, _by_popularity(events, catalogue), own_keys[late], places[late])


def unlisted(split: Split, catalogue: Catalogue) -> int:
    """How many future events are on items that an imported catalogue lacks, and that no list may therefore hold."""
    if not catalogue.facts.catalogue_imported:
        return 0
    rows = catalogue.table.find(_listed(catalogue, split.logs.events["key"][split.future]))
    return int(np.count_nonzero(catalogue.standings[rows[rows >= 0]] == Standing.EVENTS_ONLY.value))


def _by_popularity(events: np.ndarray, catalogue: Catalogue) -> np.ndarray:
    named, counts = np.unique(events["key"][events["action"] != DISLIKE], return_counts=True)
    keys, parents = np.unique(_listed(catalogue, named), return_inverse=True)
    return keys[np.argsort(-np.bincount(parents, counts), kind="stable")]


def _listed(catalogue: Catalogue, keys: np.ndarray) -> np.ndarray:
    distinct, back = np.unique(keys, return_inverse=True)
    return np.array([listed_key(catalogue.variants, key) for key in distinct.tolist()], np.int64)[back]


def _arrivals(split: Split, catalogue: Catalogue, past_keys: np.ndarray) -> np.ndarray:
    """For each row, the place among the future events at which its item was published or had had its first event."""
    future, count = split.logs.events[split.future], len(catalogue.ids)
    published = [catalogue.item(row).publish_time or 0 for row in range(count)]
    places = np.searchsorted(future["time"], np.array(published, np.int64))
    places[catalogue.standings == Standing.EVENTS_ONLY.value] = len(future)
    rows = catalogue.table.find(_listed(catalogue, future["key"]))
    np.minimum.at(places, rows[rows >= 0], np.flatnonzero(rows >= 0) + 1)
    rows = catalogue.table.find(_listed(catalogue, np.unique(past_keys)))
    places[rows[rows >= 0]] = 0
    parents = catalogue.table.find(_listed(catalogue, catalogue.table.keys[:count]))
    return np.where(parents >= 0, places[parents], places)
