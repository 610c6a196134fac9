"""Decides which of the sessions that pages write may shape other visitors' lists.

A page key is public and a session id costs nothing, so a limit on each session limits nobody, and a limit on the rate
only makes a script wait. Addresses do cost something. Each has a few places, and a session that takes one keeps it for
a week. A session that finds none is served like any other, but stays out of the counts and the models.
"""

import ipaddress
import time
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from recascade.interactions.keyed import KeyedHashes
from recascade.store.protocol import Store, UserRecord
from recascade.store.transactions import update_records

_PLACE = np.dtype([("session", "<i8"), ("until", "<i8")])
_PLACE_SECONDS = 7 * 86_400
_IPV6_PREFIX = 48
"""The largest network that one customer commonly gets."""


def _network(address: str) -> str:
    if ":" not in address:
        return address
    return str(ipaddress.ip_network((address.partition("/")[0], _IPV6_PREFIX), strict=False))


class SessionAdmission:
    def __init__(self, store: Store, places: int) -> None:
        self._store, self._places, self._hashes = store, places, KeyedHashes(store, "address-key")

    def admit(self, addresses: Mapping[str, str]) -> set[str]:
        """Those of the sessions that have, or now get, a place at their address."""
        now, asking, held = int(time.time()), defaultdict(list), {}
        hashes = {session: int(self._hashes.of(session)[:15], 16) for session in addresses}
        for session, address in addresses.items():
            asking["n:" + self._hashes.of(_network(address))[:24]].append(session)

        def change(record: UserRecord) -> UserRecord:
            stored = np.frombuffer(record.profile, _PLACE).tolist()
            places = held[record.user] = {session: until for session, until in stored if until > now}
            count = len(places)
            for session in asking[record.user]:
                if len(places) < self._places:
                    places.setdefault(hashes[session], now + _PLACE_SECONDS)
            if len(places) == count:
                return record
            packed = np.array(list(places.items()), _PLACE).tobytes()
            return record._replace(profile=packed, expires_at=now + _PLACE_SECONDS)

        update_records(self._store, list(asking), change)
        return {session for name, sessions in asking.items() for session in sessions if hashes[session] in held[name]}
