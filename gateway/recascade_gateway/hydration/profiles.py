"""The one read of a request: the visitor's profile, and with it the catalogue's version."""

import numpy as np

from recascade.catalogue.item import now_ms
from recascade.catalogue.mirror import Catalogue
from recascade.contracts.cascade import NO_KEYS
from recascade.interactions.actions import VIEW
from recascade.interactions.history import HISTORY_ITEM
from recascade.interactions.logs import GroupFinder
from recascade.interactions.records import LAST_INTERACTION, NO_ATTRIBUTES, interactions_start
from recascade.interactions.rules import EventWeights, Rules
from recascade.serving.batching import Batcher
from recascade.store.asking import ask
from recascade.store.protocol import Store
from recascade_gateway.hydration.visitor import Visitor, visitor_of
from recascade_gateway.routes.options import Options

Profiles = list[bytes | None]

_NO_MARKS, _NO_HISTORY, _NO_GROUPS = np.zeros(0, LAST_INTERACTION), np.zeros(0, HISTORY_ITEM), np.zeros(0, np.uint32)


def views_of(keys: np.ndarray) -> np.ndarray:
    """Marks for items that a request names, as if they had just been viewed."""
    now = now_ms()
    return np.array([(key, now, np.nan, VIEW, 1) for key in keys.tolist()], LAST_INTERACTION)


def _joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.frombuffer(bytearray(first.tobytes() + second.tobytes()), LAST_INTERACTION)


def _merged(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    marks = _joined(first, second)
    return marks.take(np.argsort(marks["time"], kind="stable"))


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

    def unpack(self, profiles: Profiles) -> tuple[np.ndarray, np.ndarray]:
        """The marks, in time order, and the groups of a user and their session together."""
        marks, groups = _NO_MARKS, _NO_GROUPS
        for profile in profiles:
            if profile:
                start = interactions_start(profile)
                own = np.frombuffer(bytearray(profile), LAST_INTERACTION, -1, start)
                marks = _merged(marks, own) if len(marks) else own
                if start > len(NO_ATTRIBUTES):
                    groups = self._groups.of(profile[:start])
        return marks, groups

    def visitor(self, profiles: Profiles, options: Options) -> Visitor:
        marks, groups = self.unpack(profiles)
        if len(options.recent):
            marks = _joined(marks, views_of(options.recent))
        if options.groups:
            groups = np.array(list(dict.fromkeys((*groups.tolist(), *options.groups))), np.uint32)
        if not len(marks) and not len(options.excluded):
            return Visitor(_NO_HISTORY, 0, groups, NO_KEYS)
        return visitor_of(marks, groups, self.event_weights, options.excluded, options.seen_actions, options.seen_since)
