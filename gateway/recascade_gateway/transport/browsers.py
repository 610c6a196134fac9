"""What a web page may do: CORS for listed origins, and the guard of a server that has no key."""

from functools import lru_cache
from typing import Any

from recascade.contracts.errors import PermissionDenied
from recascade.serving.security import SecurityConfig, is_loopback

Headers = list[tuple[str, str]]

_PAGE_HEADERS = [
    (
        "content-security-policy",
        # Pictures may come from anywhere, because items name their own.
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data: https: "
        "http:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
]
PREFLIGHT_HEADERS = [
    ("access-control-allow-methods", "GET, POST, PUT, PATCH, DELETE"),
    ("access-control-allow-headers", "authorization, content-type, x-request-id, x-timeout-ms"),
    ("access-control-max-age", "7200"),
]


def page_headers(path: str) -> Headers:
    """Every page of a shop loads the script, so browsers may keep it. The dashboard must match its server."""
    return [*_PAGE_HEADERS, ("cache-control", "max-age=3600" if path == "/recascade.js" else "no-cache")]


class BrowserPolicy:
    def __init__(self, security: SecurityConfig) -> None:
        self._origins, self._keyless = frozenset(security.cors_origins), security.keyless

    def check(self, scope: Any, headers: Any, reply_headers: Headers) -> bool:
        """Whether the request comes from a listed origin, whose CORS headers this adds.

        With no key, being on this machine is the only credential, and every page in the operator's browser has it.
        So requests that another site caused are refused, as are those for a foreign name that points at loopback.
        """
        origin = headers.get("origin")
        listed = origin in self._origins
        if listed:
            reply_headers.append(("access-control-allow-origin", origin))
            reply_headers.append(("access-control-expose-headers", "x-request-id, retry-after"))
        if self._origins:
            reply_headers.append(("vary", "origin"))
        if not self._keyless:
            return listed
        host = headers.get("host") or scope.authority
        if not _names_loopback(host):
            raise PermissionDenied("a server with no key answers only to localhost: use that name, or set a key")
        if not listed and (
            (origin is not None and origin != f"{scope.scheme}://{host}")
            or headers.get("sec-fetch-site") not in (None, "none", "same-origin")
        ):
            raise PermissionDenied("another site's page may not call this server: list it in security.cors_origins")
        return listed


@lru_cache(maxsize=16)
def _names_loopback(host: str | None) -> bool:
    if not host:
        return False
    name, _, port = host.rpartition(":")
    return is_loopback(name if port.isdigit() else host)
