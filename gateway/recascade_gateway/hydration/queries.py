"""What each kind of list asks the candidate service for."""

import numpy as np

from recascade.contracts.cascade import COLD, HEAD, NO_KEYS, SPARSE, Query, Task
from recascade.interactions.history import history_of
from recascade.interactions.rules import EventWeights
from recascade_gateway.hydration.profiles import views_of
from recascade_gateway.hydration.visitor import Visitor
from recascade_gateway.routes.config import StagingConfig
from recascade_gateway.routes.options import Options


def personal(visitor: Visitor, options: Options, staging: StagingConfig, catalogue_version: int) -> Query:
    history, known, groups, blocked, _ = visitor
    boosted = tuple(condition for condition, factor in options.boosts if factor > 1) if options.boosts else ()
    return Query(
        Task.RECOMMEND,
        staging.stage(known),
        history,
        known,
        groups,
        blocked,
        options.limit,
        catalogue_version,
        options.filters,
        boosted,
        NO_KEYS,
        options.explain,
    )


def trending(query: Query) -> Query:
    """The visitor keeps their groups and what they have seen, and their history is set aside."""
    return query._replace(mode=Task.TRENDING, stage=COLD, history=query.history[:0], known=0)


def similar(query: Query, keys: np.ndarray, together: bool, event_weights: EventWeights) -> Query:
    """The seeds stand in for the history, and never come back."""
    seeds = history_of(views_of(keys), event_weights, True)
    mode, blocked = Task.TOGETHER if together else Task.ALIKE, np.concatenate((query.blocked, seeds["key"]))
    return Query(mode, SPARSE, seeds[:HEAD], len(seeds), query.groups, blocked, *query[6:])
