"""What both ports share in front of the handlers: the keys, each kind of caller's budget, and the limit on pages."""

import time
from collections import Counter
from collections.abc import Awaitable, Iterable
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address
from typing import Any

from recascade.contracts import limits
from recascade.contracts.errors import ResourceExhausted
from recascade.serving import caller
from recascade.serving.security import Keyring, SecurityConfig
from recascade.serving.telemetry import log
from recascade_gateway.transport.admission import Admission, ServerConfig
from recascade_gateway.transport.endpoints import Handler

UPLOAD_SECONDS, PAGE_UPLOAD_SECONDS = 60, 5


class Gate:
    """Anybody may hold a page key, so pages have a budget of their own and cannot use up that of back ends."""

    def __init__(self, config: ServerConfig, security: SecurityConfig) -> None:
        self.keyring, self._security = Keyring(security), security
        self.back_ends = Admission(config, limits.MESSAGE_BYTES, UPLOAD_SECONDS)
        self.pages = Admission(config, limits.PAGE_REQUEST_BYTES, PAGE_UPLOAD_SECONDS)
        self._events: Counter[str] = Counter()
        """By address, since the present minute began."""
        self._minute_ends, self._warned = 0.0, False

    def admit_page(self, peer: str, headers: Iterable[tuple[str, Any]]) -> Admission:
        """Tell the handler that a page is calling, and from where.

        Each proxy appends the address that it saw to X-Forwarded-For. The visitor is the last that is no trusted
        proxy: whatever stands before that, the visitor may have written.
        """
        address = _parse_address(peer)
        if self._is_trusted(address):
            forwarded = ",".join(value for name, value in headers if name == "x-forwarded-for")
            for entry in reversed(forwarded.split(",")):
                if not (earlier := _parse_address(entry.strip()[:64])):
                    break
                if not self._is_trusted(address := earlier):
                    break
        caller.from_page.set(True)
        caller.address.set(_rate_limit_key(address))
        return self.pages

    def _is_trusted(self, address: IPv4Address | IPv6Address | None) -> bool:
        return address is not None and any(address in network for network in self._security.trusted_proxies)

    def rate_limited(self, write_events: Handler) -> Handler:
        def handler(request: Any) -> Awaitable[dict[str, Any]]:
            if caller.from_page.get():
                self._count_events(caller.address.get(), len(request.events) or 1)
            return write_events(request)

        return handler

    def _count_events(self, address: str, events: int) -> None:
        if (now := time.monotonic()) >= self._minute_ends:
            self._events, self._minute_ends, self._warned = Counter(), now + 60, False
        most = self._security.page_events_per_minute
        if self._events[address] + events > most:
            if not self._warned:
                log.warning("An address writes too many page events; if it is a proxy, set security.trusted_proxies")
                self._warned = True
            raise ResourceExhausted(f"one address may write {most:,} events a minute with a page key")
        self._events[address] += events

    @property
    def busy(self) -> bool:
        return self.back_ends.busy or self.pages.busy


@lru_cache(maxsize=4096)
def _parse_address(text: str) -> IPv4Address | IPv6Address | None:
    """An address with or without a port, or None for anything else."""
    host = text[1:].partition("]")[0] if text[:1] == "[" else text.partition(":")[0] if text.count(":") == 1 else text
    try:
        address = ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


@lru_cache(maxsize=4096)
def _rate_limit_key(address: IPv4Address | IPv6Address | None) -> str:
    """An IPv4 address, or an IPv6 address's /64 network, since one subscriber has at least that to choose from."""
    return str(IPv6Network((int(address), 64), strict=False) if isinstance(address, IPv6Address) else address)
