"""The settings that decide what a user contributes to the counts."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from pydantic import Field

from recascade.catalogue.item import Facts
from recascade.contracts.settings import Section
from recascade.interactions.actions import DEFAULT_SCALE, EventsConfig
from recascade.interactions.groups import GroupsConfig

if TYPE_CHECKING:  # A real import would have every kernel recompiled after any edit of the catalogue or the store.
    from recascade.catalogue.mirror import Catalogue


_LOW_RATING = 0.4
"""Two stars of five, or four of ten."""


class LinksConfig(Section):
    linked_days: float = Field(default=730, gt=0, le=40_000)
    """Two items pair only if the user's first events on them are at most this far apart."""
    linked_steps: int = Field(default=40, ge=1)
    """...and at most this many items apart in the user's history."""
    max_user_items: int = Field(default=10_000, ge=1)
    """A user with more distinct items than this is taken for a bot: still served, but not learned from."""


class EventWeights(NamedTuple):
    """What kernels need to turn events into weights on items."""

    actions: np.ndarray
    variants: np.ndarray
    lowest_rating: float
    highest_rating: float
    low_rating: float
    """Up to this place on the scale, from 0 to 1, a rating is a dislike. Negative where ratings are counts."""


class Rules(NamedTuple):
    events: EventsConfig = EventsConfig()
    groups: GroupsConfig = GroupsConfig()
    links: LinksConfig = LinksConfig()

    def rating_scale(self, facts: Facts) -> tuple[float, float]:
        return self.events.rating_scale or facts.rating_scale or DEFAULT_SCALE

    def event_weights(self, catalogue: "Catalogue") -> EventWeights:
        lowest, highest = self.rating_scale(catalogue.facts)
        low = -1.0 if catalogue.facts.ratings_are_counts else _LOW_RATING
        return EventWeights(self.events.event_weights, catalogue.variants, float(lowest), float(highest), low)


def are_counts(ratings: np.ndarray, scale: tuple[float, float]) -> bool:
    """Whether most ratings lie at the foot of the scale, as numbers of plays do. Then a low one is no dislike."""
    lowest, highest = scale
    return lowest >= 0 and highest > 1 and bool(np.mean(ratings <= lowest + _LOW_RATING * (highest - lowest)) > 0.6)
