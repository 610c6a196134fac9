"""Candidates that no model ranks, and the fallbacks for when a service is out of reach."""

from typing import NamedTuple, Self

import numpy as np

from recascade.catalogue.mirror import Catalogue
from recascade.contracts.cascade import Query, Ranked, Source
from recascade_gateway.selection.kernels import among


class Unranked(NamedTuple):
    """Candidates with no features, the best first."""

    keys: np.ndarray
    sources: np.ndarray

    @classmethod
    def of(cls, keys: np.ndarray, source: Source) -> Self:
        return cls(keys, np.full(len(keys), source, np.uint16))


def in_own_order(count: int, factors: np.ndarray) -> Ranked:
    """Each candidate scores 1 / its place, times its factor if there are any."""
    scores = (factors if len(factors) else 1) / np.arange(1, count + 1)
    order = np.argsort(-scores, kind="stable")
    return Ranked(order, scores[order])


def hot_list(catalogue: Catalogue, query: Query, hot_keys: np.ndarray) -> Unranked:
    """The last known hot items and then the catalogue's, under the same rule as any list."""
    if len(query.given) or query.min_support:
        return Unranked.of(query.given, Source.CATALOGUE)
    table, allowed, most = catalogue.table, catalogue.allowed(query.filters), 3 * query.limit
    hot = table.find(hot_keys)
    hot = hot[hot >= 0]
    hot = hot[allowed.mask[hot]]
    rest = allowed.rows[: most + len(query.blocked) + len(hot)]
    keys = table.keys[np.concatenate((hot, rest[~np.isin(rest, hot)]))]
    return Unranked.of(keys[~among(keys, query.blocked)][:most], Source.HOT)
