"""What each kind of list asks the candidate service for."""

import numpy as np

from gateway.lists.config import StagingConfig
from gateway.lists.options import Options
from gateway.lists.profiles import views_of
from gateway.lists.visitor import Visitor
from recascade.cascade import COLD, HEAD, NO_KEYS, SPARSE, Mode, Query
from recascade.users.rules import Weighing
from recascade.users.tally import tally


def personal(visitor: Visitor, options: Options, staging: StagingConfig, catalogue_version: int) -> Query:
    history, known, groups, blocked, _ = visitor
    boosted = tuple(condition for condition, factor in options.boosts if factor > 1) if options.boosts else ()
    return Query(
        Mode.RECOMMEND,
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
    return query._replace(mode=Mode.TRENDING, stage=COLD, history=query.history[:0], known=0)


def similar(query: Query, keys: np.ndarray, together: bool, weighing: Weighing) -> Query:
    """The seeds stand in for the history, and never come back."""
    seeds = tally(views_of(keys), weighing, True)
    mode, blocked = Mode.TOGETHER if together else Mode.ALIKE, np.concatenate((query.blocked, seeds["key"]))
    return Query(mode, SPARSE, seeds[:HEAD], len(seeds), query.groups, blocked, *query[6:])
