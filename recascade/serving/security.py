"""Keys, their roles, and the TLS files."""

import ipaddress
from enum import IntEnum
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, ConfigDict, Field, IPvAnyNetwork, SecretStr, model_validator

from recascade.contracts.errors import PermissionDenied, Unauthenticated
from recascade.contracts.settings import Section

KEY_LENGTH = 16
CARD_ATTRIBUTES = (
    *("title", "description", "categories", "publish_time", "url", "link", "image", "image_url", "image_link"),
    *("price", "sale_price", "regular_price", "compare_at_price", "currency", "in_stock"),
    *("brand", "vendor", "author", "category", "color", "colour", "size", "rating", "year"),
)


def _usable_key(key: SecretStr) -> SecretStr:
    text = key.get_secret_value()
    if len(text) < KEY_LENGTH or not all("!" <= character <= "~" for character in text):
        raise ValueError(
            f"a key needs {KEY_LENGTH} or more ASCII characters and no spaces; `openssl rand -hex 24` makes one"
        )
    return key


def _origin(text: str) -> str:
    scheme, _, host = text.partition("://")
    if scheme not in ("http", "https") or not host or "/" in host or "*" in host:
        raise ValueError("an origin looks like https://shop.example, with no path and no wildcard")
    return text.lower()


Key = Annotated[SecretStr, AfterValidator(_usable_key)]


class SecurityConfig(Section):
    model_config = ConfigDict(hide_input_in_errors=True)

    page_keys: tuple[Key, ...] = ()
    """Keys that are safe in a web page: they may ask for a session's lists and write what it does, but name no user."""
    public_attributes: tuple[str, ...] = CARD_ATTRIBUTES
    """The fields and attributes of items that a page key may see, and filter, boost and cap on."""
    page_events_per_minute: int = Field(3000, ge=1)
    """Events that one address may write with a page key, in each worker. More are refused with 429."""
    trusted_proxies: tuple[IPvAnyNetwork, ...] = ()
    """Addresses or networks of your proxies, such as 10.0.0.0/8, whose X-Forwarded-For gives a visitor's address."""
    read_keys: tuple[Key, ...] = ()
    """Keys that may ask for lists and predictions and read the catalogue."""
    events_keys: tuple[Key, ...] = ()
    """Keys that may also write and delete events and merge users."""
    admin_keys: tuple[Key, ...] = ()
    """Keys that may do everything."""
    internal_key: Key | None = None
    """The key between services, which may also read /metrics. Unset means the first admin key."""
    cors_origins: tuple[Annotated[str, AfterValidator(_origin)], ...] = ()
    """Web origins whose pages may call the HTTP API, such as https://shop.example."""
    tls_cert: Path | None = None
    """A PEM certificate chain. With it both ports speak TLS, and so do calls to the internal services."""
    tls_key: Path | None = None
    """The PEM private key of `tls_cert`."""
    tls_ca: Path | None = None
    """PEM authorities that sign the internal services' certificates. With it, calls to them use TLS."""

    @model_validator(mode="after")
    def _page_keys_are_no_secrets(self) -> Self:
        if set(self.page_keys) & {*self.read_keys, *self.events_keys, *self.admin_keys, self.internal_key}:
            raise ValueError("a page key is public, so it must differ from every other key")
        return self

    @model_validator(mode="after")
    def _tls_comes_in_pairs(self) -> Self:
        if (self.tls_cert is None) != (self.tls_key is None):
            raise ValueError("set both tls_cert and tls_key, or neither")
        return self

    @property
    def keyless(self) -> bool:
        return not (self.page_keys or self.read_keys or self.events_keys or self.admin_keys or self.internal_key)

    @property
    def service_keys(self) -> tuple[SecretStr, ...]:
        """What the internal services accept. The first is the one that the gateway sends."""
        return (self.internal_key, *self.admin_keys) if self.internal_key else self.admin_keys


class Role(IntEnum):
    """What a call needs."""

    READ = 1
    EVENTS = 2
    ADMIN = 3
    INTERNAL = 4
    """Not ranked with the others: the internal key has only this role, and an admin key has it too."""


class Keyring:
    """Checks `Authorization` values. With no key configured, everything is allowed.

    Keys are looked up by Python's salted hash, so the time that a wrong one takes says nothing about a right one.
    """

    def __init__(self, config: SecurityConfig) -> None:
        grants: tuple[tuple[tuple[SecretStr, ...], set[Role]], ...] = (
            (config.page_keys, set()),
            (config.read_keys, {Role.READ}),
            (config.events_keys, {Role.READ, Role.EVENTS}),
            (config.admin_keys, set(Role)),
            (config.service_keys, {Role.INTERNAL}),
        )
        self._roles: dict[str, set[Role]] = {}
        for keys, roles in grants:
            for key in keys:
                self._roles.setdefault(key.get_secret_value(), set()).update(roles)

    def check(self, authorization: str | None, needed: Role, open_to_pages: bool = False) -> bool:
        """Refuse a key that lacks the role, unless it is a page key and pages are let in. Returns whether it is."""
        if not self._roles:
            return False
        scheme, _, given = (authorization or "").partition(" ")
        if scheme.lower() != "bearer":
            raise Unauthenticated("this server needs a key: send the header `Authorization: Bearer KEY`")
        roles = self._roles.get(given.strip())
        if roles is None:
            raise Unauthenticated("the key is not one of this server's keys")
        if needed in roles or (open_to_pages and not roles):
            return not roles
        wanted = "the internal key or an admin key" if needed is Role.INTERNAL else f"the {needed.name.lower()} role"
        raise PermissionDenied(f"this call needs {wanted}, which this key is not good for")


def is_loopback(host: str) -> bool:
    """Whether a name or address, with no port, can only mean this machine."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"
