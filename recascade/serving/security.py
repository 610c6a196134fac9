"""Keys, their roles, and the TLS files."""

import hmac
import ipaddress
from enum import IntEnum
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, ConfigDict, SecretStr, model_validator

from recascade.contracts.errors import PermissionDenied, Unauthenticated
from recascade.contracts.settings import Section

KEY_LENGTH = 16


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
    """Keys that are safe in a web page: they may ask for recommend, similar and trending lists, but name no user."""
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

    PAGE = 0
    READ = 1
    EVENTS = 2
    ADMIN = 3
    INTERNAL = 4
    """Beside the ladder: the internal key has only this, and an admin key has this too."""


class Keyring:
    """Checks `Authorization` values. With no key configured, everything is allowed."""

    def __init__(self, config: SecurityConfig) -> None:
        grants = (
            (config.page_keys, {Role.PAGE}),
            (config.read_keys, {Role.PAGE, Role.READ}),
            (config.events_keys, {Role.PAGE, Role.READ, Role.EVENTS}),
            (config.admin_keys, set(Role)),
            (config.service_keys, {Role.INTERNAL}),
        )
        self._keys = [(key.get_secret_value().encode(), roles) for keys, roles in grants for key in keys]

    def check(self, authorization: str | None, needed: Role) -> bool:
        """Returns whether it is a page's key."""
        if not self._keys:
            return False
        scheme, _, given = (authorization or "").partition(" ")
        if scheme.lower() != "bearer":
            raise Unauthenticated("this server needs a key: send the header `Authorization: Bearer KEY`")
        offered = given.strip().encode(errors="replace")
        matches = [roles for key, roles in self._keys if hmac.compare_digest(offered, key)]
        if not matches:
            raise Unauthenticated("the key is not one of this server's keys")
        for roles in matches:
            if needed in roles:
                return max(roles) is Role.PAGE
        wanted = "the internal key or an admin key" if needed is Role.INTERNAL else f"the {needed.name.lower()} role"
        raise PermissionDenied(f"this call needs {wanted}, which this key is not good for")


def is_loopback(host: str) -> bool:
    """Whether a name or address, with no port, can only mean this machine."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"
