"""What each kind of list asks the candidate service for."""

import numpy as np

from recascade.contracts.cascade import COLD, DENSE, NO_HISTORY, NO_KEYS, SPARSE, Query, Task
from recascade.interactions.rules import EventWeights
from recascade_gateway.hydration.habits import habits_of
from recascade_gateway.hydration.profiles import Activity, with_recent
from recascade_gateway.hydration.visitor import ANY_ACTION, EVER, NEVER, read_visitor, seeds_of
from recascade_gateway.routes.config import StagingConfig
from recascade_gateway.routes.options import Options

_NOBODY = NO_HISTORY, 0, NO_HISTORY, NO_KEYS


def query_for(
    activity: Activity, options: Options, event_weights: EventWeights, staging: StagingConfig, catalogue_version: int
) -> Query:
    interactions, groups, task = activity.interactions, activity.groups, options.task
    if len(options.recent):
        interactions = with_recent(interactions, options.recent)
    if options.groups:
        groups = np.array(list(dict.fromkeys((*groups.tolist(), *options.groups))), np.uint32)
    seeded, all_are_seen = len(options.seeds) > 0, options.seen_since == EVER and not len(options.seen_actions)
    history, known, dislikes, blocked = _NOBODY
    if len(interactions) or len(options.excluded):
        # Beside a product shoppers compare, so there a look makes nothing seen unless the request says what does.
        looks_count = not seeded or not all_are_seen or "include_seen" in vars(options)
        history, known, dislikes, blocked = read_visitor(
            interactions, event_weights, options.excluded, options.seen_actions, options.seen_since, looks_count
        )
    stage, taste = COLD if not known else SPARSE if known < staging.dense_items else DENSE, NO_HISTORY
    if seeded:
        (seeds, blocked), stage, taste = seeds_of(options.seeds, event_weights.variants, blocked), SPARSE, history
        history, known = seeds, len(seeds)
        if activity.taste is not None:
            liked = with_recent(activity.taste, options.recent)
            taste, *_ = read_visitor(liked, event_weights, NO_KEYS, ANY_ACTION, NEVER, False)
    elif task == Task.TRENDING:
        stage, history, known, dislikes = COLD, NO_HISTORY, 0, NO_HISTORY
    boosted = tuple(condition for condition, factor in options.boosts if factor > 1) if options.boosts else ()
    query = Query(
        task, stage, history, known, groups, blocked, options.limit, catalogue_version, options.filters, boosted,
        NO_KEYS, options.explain, options.min_support, dislikes, taste,
    )  # fmt: skip
    if not all_are_seen and known and options.route == "recommend":
        habits = habits_of(interactions, event_weights.variants, dislikes, blocked)
        return query._replace(task=Task.AGAIN, habits=habits) if len(habits) else query
    return query
