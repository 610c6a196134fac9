"""The one read of a request: the visitor's profile, and with it the catalogue's revision."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recascade.catalogue.item import now_ms
from recascade.interactions.actions import PURCHASE, RATING, VIEW
from recascade.interactions.groups import GroupsConfig
from recascade.interactions.logs import GroupFinder
from recascade.interactions.profiles import NO_ATTRIBUTES, Profile, parse_profile
from recascade.interactions.records import IMPRESSION, LAST_INTERACTION
from recascade.serving.batching import Batcher
from recascade.store.asking import ask
from recascade.store.protocol import Store
from recascade_gateway.routes.options import Options
from recascade_gateway.selection.kernels import among, listed_keys

Profiles = list[bytes | None]

_NO_INTERACTIONS = np.zeros(0, LAST_INTERACTION)
_NO_GROUPS, NO_IMPRESSIONS = np.zeros(0, np.uint32), np.zeros(0, IMPRESSION)
_PRIVATE_DEPTH = 200
"""The most places of "for you" that a page gets with the account's items left out."""


class Activity(NamedTuple):
    """What is stored about whoever asks."""

    interactions: np.ndarray = _NO_INTERACTIONS
    """LAST_INTERACTION records in time order. Offline, EVENT records will do if no option lets seen items return."""
    groups: np.ndarray = _NO_GROUPS
    impressions: np.ndarray = NO_IMPRESSIONS
    trackings: Sequence[bytes] = ()
    """What analytics keeps in each profile, in the order of the names."""
    own: np.ndarray | None = None
    """For a merged session, whose other fields are its user's: the interactions of the session itself."""
    taste: np.ndarray | None = None
    """If set, the interactions that a list beside seeds leans to, though they make nothing seen."""
    degraded: bool = False
    """Whether the store was too slow to give this, or the latest catalogue."""

    def visible_to_page(self) -> np.ndarray:
        """The interactions that a page key may be told of: the session's own, less its orders and ratings."""
        own = self.interactions if self.own is None else self.own
        return own.compress((own["action"] != PURCHASE) & (own["action"] != RATING))

    def restricted_to_page(self, options: Options, listable: int) -> "Activity":
        """What a page's list is made from, in a catalogue of so many items. It adds to the options' exclusions.

        An item that is missing from a list where it belongs is given away. So only the top of "for you", which the
        page cannot aim at an item, knows the whole account. It leaves out all purchases and all other items of the
        account, whatever the options say, so that no option brings one up or tells a purchase from a view.
        """
        visible = self.visible_to_page()
        if not _is_top(options, visible["key"], listable):
            return self._replace(interactions=visible, taste=self.interactions)
        keys, hidden = self.interactions["key"].copy(), self.interactions["action"] == PURCHASE
        if self.own is not None:
            hidden |= ~among(keys, visible["key"].copy())
        options.excluded = np.concatenate((options.excluded, keys[hidden]))
        return self

    def history(self, options: Options, variants: np.ndarray) -> np.ndarray:
        """The distinct keys of the items with one of the options' actions, or with any, the latest first."""
        interactions = with_recent(self.interactions, options.recent)
        wanted = np.isin(interactions["action"], options.actions) if len(options.actions) else slice(None)
        keys = listed_keys(variants, interactions["key"][wanted][::-1].copy())
        return np.array(list(dict.fromkeys(keys.tolist())), np.int64)


NO_ACTIVITY = Activity()


def _is_top(options: Options, browsed: np.ndarray, listable: int) -> bool:
    """Whether this is the top of "for you". A page could aim that at one item by making all the others seen."""
    if options.route != "recommend" or options.has_own_rules:
        return False
    seen = len({*browsed.tolist(), *options.recent.tolist()})
    deepest = max((listable - seen) // 2, Options.limit if seen <= Options.limit else 0)
    return options.limit + options.skipped <= min(deepest, _PRIVATE_DEPTH)


def with_recent(interactions: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Add the items that a request names, as if they had just been viewed."""
    now = now_ms()
    views = [(key, now, np.nan, VIEW, 1, np.nan, now // 1000, 1, 1, 0) for key in keys.tolist()]
    return _joined(interactions, np.array(views, LAST_INTERACTION))


def _joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Many times faster than `np.concatenate`, which compares the records' fields."""
    return np.frombuffer(bytearray(first.tobytes() + second.tobytes()), first.dtype)


class ProfileReader:
    def __init__(self, store: Store, groups: GroupsConfig) -> None:
        self._store, self._groups = store, GroupFinder(groups)
        self.read = Batcher(self._read_many, most=256).soonest
        """The stored profiles under some names. Raises `Unavailable`."""
        self.local = store.local
        """Whether a read can wait only for its turn."""
        self.revision = 0
        """The catalogue's, as of the latest read."""

    async def _read_many(self, requests: list[list[str]]) -> list[Profiles]:
        names = requests[0] if len(requests) == 1 else [name for names in requests for name in names]
        profiles, self.revision = await ask(self._store, self._store.read_profiles, names)
        if len(requests) == 1:
            return [profiles]
        found = iter(profiles)
        return [[next(found) for _ in own] for own in requests]

    async def activity(self, names: list[str]) -> Activity:
        """Of a user, a session or both, in that order. A session that was merged leads to its user."""
        profiles = [parse_profile(stored) if stored else None for stored in await self.read(names)]
        if not profiles or not (session := profiles[-1]) or not session.alias:
            return self.activity_of(*profiles)
        if len(profiles) > 1:
            return self.activity_of(profiles[0])  # The session's events are this user's already, or somebody else's.
        (stored,) = await self.read([session.alias])
        return self.activity_of(parse_profile(stored) if stored else session)._replace(own=session.interactions)

    def activity_of(self, first: Profile | None = None, second: Profile | None = None) -> Activity:
        if not (profile := first or second):
            return NO_ACTIVITY
        attributes, interactions, impressions, _, tracking = profile
        if first and second:
            interactions = _joined(interactions, second.interactions)
            interactions = interactions.take(np.argsort(interactions["time"], kind="stable"))
            impressions = _joined(impressions, second.impressions)
        trackings = [first.tracking if first else b"", second.tracking] if second else [tracking]
        groups = _NO_GROUPS if attributes == NO_ATTRIBUTES else self._groups.of(attributes)
        return Activity(interactions, groups, impressions, trackings)
