"""The one read of a request: the visitor's profile, and with it the catalogue's version."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recascade.catalogue.item import now_ms
from recascade.catalogue.mirror import Catalogue
from recascade.contracts.cascade import NO_KEYS, Query, Task
from recascade.interactions.actions import VIEW
from recascade.interactions.history import HISTORY_ITEM
from recascade.interactions.logs import GroupFinder
from recascade.interactions.profiles import NO_ATTRIBUTES, Profile, parse_profile
from recascade.interactions.records import IMPRESSION, LAST_INTERACTION
from recascade.interactions.rules import EventWeights, Rules
from recascade.serving.batching import Batcher
from recascade.store.asking import ask
from recascade.store.protocol import Store
from recascade_gateway.hydration.habits import Habits
from recascade_gateway.hydration.visitor import Visitor, visitor_of
from recascade_gateway.routes.config import StagingConfig
from recascade_gateway.routes.options import Options

Profiles = list[bytes | None]

_NO_INTERACTIONS, _NO_HISTORY = np.zeros(0, LAST_INTERACTION), np.zeros(0, HISTORY_ITEM)
_NO_GROUPS = np.zeros(0, np.uint32)


class Activity(NamedTuple):
    """What is stored about whoever asks."""

    interactions: np.ndarray = _NO_INTERACTIONS
    """LAST_INTERACTION records in time order. Offline, EVENT records will do if no option lets seen items return."""
    groups: np.ndarray = _NO_GROUPS
    impressions: np.ndarray = np.zeros(0, IMPRESSION)
    trackings: Sequence[bytes] = ()
    """What analytics keeps in each profile."""
    own: np.ndarray | None = None
    """For a merged session, whose other fields are its user's: the interactions of the session itself."""
    missing: bool = False
    """Whether the store was out of reach."""


NO_ACTIVITY = Activity()


def views_of(keys: np.ndarray) -> np.ndarray:
    """Interactions for items that a request names, as if they had just been viewed."""
    now = now_ms()
    return np.array(
        [(key, now, np.nan, VIEW, 1, np.nan, now // 1000, 1, 1, 0) for key in keys.tolist()], LAST_INTERACTION
    )


def _joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Many times faster than `np.concatenate`, which compares the records' fields."""
    return np.frombuffer(bytearray(first.tobytes() + second.tobytes()), first.dtype)


class ProfileReader:
    def __init__(self, store: Store, catalogue: Catalogue, rules: Rules) -> None:
        self._store, self._catalogue, self._rules = store, catalogue, rules
        self._groups = GroupFinder(rules.groups)
        self._batcher: Batcher[list[str], tuple[Profiles, int]] = Batcher(self._read_many, most=256)
        self._event_weights, self._weighed_at = (
            rules.event_weights(catalogue),
            catalogue.version,
        )

    @property
    def event_weights(self) -> EventWeights:
        catalogue = self._catalogue
        if self._weighed_at != catalogue.version:
            self._event_weights, self._weighed_at = (
                self._rules.event_weights(catalogue),
                catalogue.version,
            )
        return self._event_weights

    @property
    def has_rating_scale(self) -> bool:
        """Whether the scale in `weighing` was configured or inferred, and is not just the usual one."""
        return bool(self._rules.events.rating_scale or self._catalogue.facts.rating_scale)

    async def read(self, names: list[str]) -> Profiles:
        """Also brings the catalogue up to date. Raises `Unavailable`."""
        profiles, version = await self._batcher.soonest(names)
        if version > self._catalogue.version:
            await self._catalogue.catch_up(version)
        return profiles

    async def _read_many(self, requests: list[list[str]]) -> list[tuple[Profiles, int]]:
        names = [name for names in requests for name in names]
        profiles, version = await ask(self._store, self._store.read_profiles, names)
        found = iter(profiles)
        return [([next(found) for _ in own], version) for own in requests]

    async def activity(self, names: list[str]) -> Activity:
        """Of a user, a session or both, in that order. A session that was merged leads to its user."""
        profiles = [parse_profile(stored) for stored in await self.read(names) if stored]
        if not profiles or not profiles[-1].alias:
            return self.activity_of(profiles)
        session = profiles.pop()
        if len(names) > 1:
            return self.activity_of(profiles)
        (stored,) = await self.read([session.alias])
        return self.activity_of([parse_profile(stored) if stored else session])._replace(own=session.interactions)

    def activity_of(self, profiles: list[Profile]) -> Activity:
        if not profiles:
            return NO_ACTIVITY
        attributes, interactions, impressions, _, tracking = profiles[0]
        trackings = [tracking]
        for other in profiles[1:]:
            interactions, impressions = (
                _joined(interactions, other.interactions),
                _joined(impressions, other.impressions),
            )
            interactions = interactions.take(np.argsort(interactions["time"], kind="stable"))
            trackings.append(other.tracking)
        groups = _NO_GROUPS if attributes == NO_ATTRIBUTES else self._groups.of(attributes)
        return Activity(interactions, groups, impressions, trackings)


def query_for(
    activity: Activity, options: Options, event_weights: EventWeights, staging: StagingConfig, catalogue_version: int
) -> tuple[Query, Habits | None]:
    from recascade_gateway.hydration import queries  # It imports this module.

    interactions, groups = activity.interactions, activity.groups
    if len(options.recent):
        interactions = _joined(interactions, views_of(options.recent))
    if options.groups:
        groups = np.array(list(dict.fromkeys((*groups.tolist(), *options.groups))), np.uint32)
    if len(interactions) or len(options.excluded):
        seen = options.seen_actions, options.seen_since
        visitor = visitor_of(interactions, groups, event_weights, options.excluded, *seen)
    else:
        visitor = Visitor(_NO_HISTORY, 0, groups, NO_KEYS)
    query = queries.personal(visitor, options, staging, catalogue_version)
    if options.task == Task.TRENDING:
        query = queries.trending(query)
    elif len(options.seeds):
        query = queries.similar(query, options.seeds, options.task == Task.TOGETHER, event_weights)
    return query, visitor.habits
