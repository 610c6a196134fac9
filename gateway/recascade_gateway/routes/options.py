"""What one list is asked to be, as the pipeline reads it."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from recascade.catalogue.filters import ItemFilter
from recascade.contracts.cascade import NO_KEYS, Task
from recascade_gateway.hydration.visitor import ANY_ACTION, EVER

if TYPE_CHECKING:
    from recascade_gateway.analytics.experiments import Choice


class Options:
    """The defaults are the class's, so a plain request pays only for the fields that it sets."""

    route = "recommend"
    task = Task.RECOMMEND
    scenario = ""
    """The name that the request gave."""
    choice: "Choice | None" = None
    """The visitor's arm, if an experiment splits that scenario."""
    from_page = has_own_rules = False
    """The second is whether the request itself, and not only its scenario, filters, boosts, pins or caps."""
    skipped = 0
    """How many items the request itself excludes, with those of its earlier pages and of the call's other lists."""

    seeds = recent = excluded = NO_KEYS
    shown = NO_KEYS
    """The keys of the earlier pages."""
    given: Mapping[str, int] = {}
    """For `rank`: the key of each id, in the order given."""
    groups: Sequence[int] = ()
    """Those of the request's context."""
    actions: np.ndarray = ANY_ACTION
    """For `history`: the actions whose items it lists."""

    limit = 10
    include_seen = explain = include_items = False
    seen_actions, seen_since = ANY_ACTION, EVER
    filters: tuple[ItemFilter, ...] = ()
    boosts: tuple[tuple[ItemFilter, float], ...] = ()
    """The strongest first."""
    max_per: tuple[tuple[str, int], ...] = ()
    pins: tuple[tuple[int, int], ...] = ()
    """Keys and their positions, in order of position."""
    min_support = 0
    diversity = keep_order = 0.0

    def __init__(self, **values: Any) -> None:
        self.__dict__ = values
