"""Bounds what the pages at one address may add to any one item's popularity and neighbours.

A page key is public and a session id costs nothing, so a limit on each session stops nobody. A limit on an address's
sessions would drop the honest visitors who share it. They spread over many items, while a script piles onto a few.
"""

import ipaddress
import logging
import time
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from recascade.interactions.keyed_hashes import KeyedHashes
from recascade.store.protocol import Store, UserRecord
from recascade.store.transactions import update_records

ADDRESS_KEY = "address-key"
"""The document with the key of the hashes. Backups leave it out, so nobody can tell from one what an address saw."""

_PERIOD_SECONDS = 86_400
_STEP = 5
"""Past the limit, one more session counts each time the visits grow by this factor, so busy items keep their order."""
_IPV6_PREFIX = 48
"""The largest network that one customer commonly gets."""
_VISITS_TO_WARN = 100

log = logging.getLogger(__name__)


class PageVisit(NamedTuple):
    address: str
    session: str
    key: int
    """Of the item, or of a variant's parent."""


def _network(address: str) -> str:
    if ":" not in address:
        return address
    return str(ipaddress.ip_network((address.partition("/")[0], _IPV6_PREFIX), strict=False))


class VisitLimiter:
    """An address and an item have a record for a day: the number of visits, then the hashes of the counted sessions."""

    def __init__(self, store: Store, limit: int) -> None:
        self._store, self._limit, self._hashes = store, limit, KeyedHashes(store, ADDRESS_KEY)
        self._has_warned = False

    def refused(self, visits: Iterable[PageVisit]) -> set[PageVisit]:
        """Record the visits, and return those that may not count. A session that counts does so all that day."""
        now, by_record, counted = int(time.time()), defaultdict(list), dict[str, list[int]]()
        for visit in dict.fromkeys(visits):
            name = "n:" + self._hashes.of(f"{_network(visit.address)} {visit.key}")[:24]
            by_record[name].append((visit, int(self._hashes.of(f"{visit.session} {visit.key}")[:15], 16)))

        def change(record: UserRecord) -> UserRecord:
            is_current = record.expires_at > now
            count, *sessions = np.frombuffer(record.profile, "<i8").tolist() if is_current else [0]
            for _, session in by_record[record.user]:
                if session not in sessions:
                    count += 1
                    if self._limit and count >= self._next_to_count(len(sessions)):
                        sessions.append(session)
            counted[record.user] = sessions
            self._warn_if_busy(count)
            expires_at = record.expires_at if is_current else now + _PERIOD_SECONDS
            return record._replace(profile=np.array([count, *sessions], "<i8").tobytes(), expires_at=expires_at)

        update_records(self._store, list(by_record), change)
        return {visit for name, own in by_record.items() for visit, session in own if session not in counted[name]}

    def _next_to_count(self, counted: int) -> int:
        """The number of the visit that counts next, once so many sessions do."""
        return 0 if counted < self._limit else self._limit * _STEP ** (counted - self._limit + 1)

    def _warn_if_busy(self, visits: int) -> None:
        if visits >= _VISITS_TO_WARN and not self._has_warned:
            self._has_warned = True
            log.warning(
                "one address has visited one item %d times today, and few of those visits are learned from; "
                "if it is your proxy or CDN, set security.trusted_proxies",
                visits,
            )
