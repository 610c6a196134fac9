"""The factors on candidates' scores: the request's boosts, and the visitor's fatigue."""

import time

import numpy as np

from recascade.catalogue.mirror import Catalogue
from recascade.contracts.cascade import Query
from recascade_gateway.routes.options import Options
from recascade_gateway.selection.kernels import TIRING_VISITS, fatigue

NO_FACTORS = np.zeros(0, np.float32)
_MOST_BOOSTED, _BOOSTED_PLACES = 8, 2000
"""Each boost above 1 costs a retrieval of its own, so only the strongest get one, and fewer in a long list."""
_TOP_BOOST, _TOP_LIFT = 100, 1e4
"""Relevance spans many powers of ten. So that this boost puts any item at the top, it counts so many times more. The
lift sets in steeply: it is 1.01 for a boost of 10, and 3 for one of 50."""
_FILTER_PLACES = 10
"""That retrieval applies each filter again, which costs about as much as this many places."""
_CANDIDATES_PER_PLACE = 3
"""The fewest that the candidate service retrieves."""


def widened(query: Query, impressions: np.ndarray) -> Query:
    """The query that brings boosted items, and enough others to take the places of those the visitor is tired of."""
    cost = query.limit + _FILTER_PLACES * len(query.filters)
    boosted = query.boosted[: min(_MOST_BOOSTED, max(_BOOSTED_PLACES // cost, 1))]
    tired = int(np.count_nonzero(impressions["count"] > TIRING_VISITS))
    return query._replace(limit=query.limit + tired // _CANDIDATES_PER_PLACE, boosted=boosted)


def factors_of(catalogue: Catalogue, options: Options, impressions: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """A factor of at most 1 for each key, or none if all would be 1."""
    tiredness = fatigue(impressions, catalogue.variants, keys, time.time()) if len(impressions) else NO_FACTORS
    if not options.boosts:
        return tiredness
    rows, factors = catalogue.table.find(keys), np.ones(len(keys))
    known = np.flatnonzero(rows >= 0)
    for condition, factor in options.boosts:
        factors[known[catalogue.passing(condition, options.filters)[rows[known]]]] *= factor
    factors *= tiredness if len(tiredness) else 1
    factors *= _TOP_LIFT ** np.minimum(factors / _TOP_BOOST, 1) ** 3
    return (factors / factors.max(initial=1e-300)).clip(1e-24).astype(np.float32)
