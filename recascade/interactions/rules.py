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


class Rules(NamedTuple):
    events: EventsConfig = EventsConfig()
    groups: GroupsConfig = GroupsConfig()
    links: LinksConfig = LinksConfig()

    def rating_scale(self, facts: Facts) -> tuple[float, float]:
        return self.events.rating_scale or facts.rating_scale or DEFAULT_SCALE

    def event_weights(self, catalogue: "Catalogue") -> EventWeights:
        lowest, highest = self.rating_scale(catalogue.facts)
        return EventWeights(self.events.event_weights, catalogue.variants, float(lowest), float(highest))
