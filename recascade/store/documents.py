"""Typed JSON documents, stamps, and a lock between processes, all on the store's compare-and-set."""

import logging
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from itertools import count
from typing import Self, TypeVar

import msgspec

from recascade.contracts.errors import DataLoss, Unavailable
from recascade.store.protocol import Store

T = TypeVar("T")
LEASE_PREFIX = "lease/"

log = logging.getLogger(__name__)


def _decoded(name: str, data: bytes | None, type: type[T]) -> T | None:
    try:
        return None if data is None else msgspec.json.decode(data, type=type)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise DataLoss(f"the stored document {name!r} is corrupt ({error}); restore a backup") from error


def read_json(store: Store, name: str, type: type[T]) -> T | None:
    return _decoded(name, store.read_document(name), type)


def update_json(store: Store, name: str, type: type[T], change: Callable[[T | None], T | None]) -> T | None:
    """Store and return `change(old)`; None stands for absent. `change` runs again if another writer got in first."""
    while True:
        before = store.read_document(name)
        value = change(_decoded(name, before, type))
        after = None if value is None else msgspec.json.encode(value)
        if after == before or store.swap_document(name, before, after):
            return value


def delete_document(store: Store, name: str) -> None:
    """Delete a document, unless another writer changes it meanwhile."""
    store.swap_document(name, store.read_document(name), None)


def stamp(store: Store, name: str) -> None:
    """Give a document a new random value, so that whoever read it before can tell that something happened since."""
    while not store.swap_document(name, store.read_document(name), secrets.token_bytes(8)):
        pass


def read_stamp(store: Store, name: str) -> str:
    """Empty if it was never stamped."""
    return (store.read_document(name) or b"").hex()


class _Claim(msgspec.Struct, frozen=True):
    holder: str
    seconds: float = 10.0
    renewal: int = 0


@lru_cache(maxsize=1024)
def _first_seen(claim: _Claim) -> float:
    return time.monotonic()


def _is_live(claim: _Claim | None) -> bool:
    """A claim lapses once this process has seen it go unrenewed for its time, so no two clocks need agree."""
    return claim is not None and time.monotonic() - _first_seen(claim) < claim.seconds


class Lease:
    """A lock that one holder has at a time, and that is free to a process that has seen it unrenewed for `seconds`.

        with Lease(store, "training") as lease:
            if lease.held: ...

    Entering tries once and does not wait. A holder that is cut off from the store loses the lease, so check `held`
    before publishing the work.
    """

    def __init__(self, store: Store, name: str, seconds: float = 10.0) -> None:
        self._store = store
        self._name = LEASE_PREFIX + name
        self._seconds = seconds
        self._holder = secrets.token_hex(8)
        self._renewals = count()
        self._until = 0.0
        self._stop = threading.Event()
        self._renewer: threading.Thread | None = None

    def __enter__(self) -> Self:
        self.acquire()
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    @staticmethod
    def is_taken(store: Store, name: str) -> bool:
        """Whether anybody holds the lease now."""

        def if_live(claim: _Claim | None) -> _Claim | None:
            return claim if _is_live(claim) else None

        with suppress(Unavailable):  # A lapsed claim is removed, so that other processes need not wait it out again.
            return bool(update_json(store, LEASE_PREFIX + name, _Claim, if_live))
        return _is_live(read_json(store, LEASE_PREFIX + name, _Claim))

    @property
    def held(self) -> bool:
        return time.monotonic() < self._until

    def acquire(self) -> bool:
        """Take the lease if it is free, and keep renewing it until `release`."""
        if self.held:
            return True
        self._stop_renewing()
        if not self._claim(lambda claim: self._is_mine(claim) or not _is_live(claim)):
            return False
        self._stop.clear()
        self._renewer = threading.Thread(target=self._renew, name=self._name, daemon=True)
        self._renewer.start()
        return True

    def wait(self) -> None:
        """Take the lease as soon as it is free."""
        while not self.acquire():
            time.sleep(0.05)

    def release(self) -> None:
        if self._renewer is None:
            return
        self._stop_renewing()
        self._until = 0.0
        with suppress(Unavailable):  # It expires by itself.
            update_json(self._store, self._name, _Claim, lambda claim: None if self._is_mine(claim) else claim)

    def _is_mine(self, claim: _Claim | None) -> bool:
        return claim is not None and claim.holder == self._holder

    def _claim(self, may: Callable[[_Claim | None], bool]) -> bool:
        mine, asked = _Claim(self._holder, self._seconds, next(self._renewals)), time.monotonic()
        won = update_json(self._store, self._name, _Claim, lambda claim: mine if may(claim) else claim) is mine
        self._until = asked + self._seconds if won else 0.0
        return won

    def _renew(self) -> None:
        # Only our own claim is renewed: if it is gone, another holder may have come and left meanwhile.
        while not self._stop.wait(self._seconds / 4):
            try:
                if not self._claim(self._is_mine):
                    log.warning("%s was lost to another process", self._name)
                    return
            except Unavailable as error:
                log.warning("cannot renew %s: %s", self._name, error)

    def _stop_renewing(self) -> None:
        if self._renewer is not None:
            self._stop.set()
            self._renewer.join()
            self._renewer = None
