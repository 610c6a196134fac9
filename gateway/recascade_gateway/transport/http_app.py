"""The HTTP bridge, as an RSGI application."""

import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from time import perf_counter
from typing import Any, NamedTuple
from urllib.parse import unquote

import msgspec
from granian.rsgi import RSGIProtocolClosed, RSGIReadError
from prometheus_client import CONTENT_TYPE_LATEST

from recascade.contracts import limits
from recascade.contracts.errors import InvalidArgument, NotFound, PermissionDenied, RecascadeError, Unavailable
from recascade.serving import caller, telemetry
from recascade.serving.security import Role, SecurityConfig
from recascade_gateway.transport.admission import Admission
from recascade_gateway.transport.browsers import PREFLIGHT_HEADERS, BrowserPolicy, Headers, page_headers
from recascade_gateway.transport.codec import Codec
from recascade_gateway.transport.endpoints import PATH_FIELD, Endpoint, Handler, Permissions, bindings, permissions_of
from recascade_gateway.transport.gate import Gate
from recascade_gateway.transport.openapi import openapi_document

Pages = Mapping[str, tuple[str, bytes]]
"""Static files by path: content type and content. They need no key, so they must hold no data."""

_SMALL_BODY = limits.PAGE_REQUEST_BYTES
"""Bodies up to this size are read in one step. The bound on requests bounds their memory."""
_JSON = ("content-type", "application/json")
_NO_FIELDS: Mapping[str, str] = {}
_STATUSES = {
    "INVALID_ARGUMENT": 400,
    "FAILED_PRECONDITION": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "UNIMPLEMENTED": 405,
    "RESOURCE_EXHAUSTED": 429,
    "UNAVAILABLE": 503,
    "DEADLINE_EXCEEDED": 504,
}
_STATUS_HEADERS = {401: [("www-authenticate", "Bearer")], 429: [("retry-after", "1")]}


class WrongMethod(RecascadeError):
    code = "UNIMPLEMENTED"


class Route(NamedTuple):
    handler: Handler
    codec: Codec
    permissions: Permissions
    has_body: bool
    calls: telemetry.CallMetrics


class HttpApp:
    """Answers probes from the start, and the API once `open` has been called."""

    def __init__(self, security: SecurityConfig, gate: Gate) -> None:
        self.ready = False
        self._gate, self._keyless, self._browsers = gate, security.keyless, BrowserPolicy(security)
        self._exact: dict[str, dict[str, Route]] = {}
        self._patterns: dict[re.Pattern[str], dict[str, Route]] = {}
        self._pages: Pages = {}
        self._health: Callable[[], dict[str, bool]] = dict
        self._openapi: Callable[[], bytes] | None = None

    def open(self, endpoints: list[Endpoint], health: Callable[[], dict[str, bool]], pages: Pages) -> None:
        for method, handler in endpoints:
            codec, calls = Codec(method), telemetry.calls("http", method.name)
            for verb, path, has_body in bindings(method):
                if PATH_FIELD.search(path):
                    # Granian hands over the path decoded, so a field must match slashes too.
                    pattern = re.compile(PATH_FIELD.sub(r"(?P<\1>.*)", path), re.DOTALL)
                    routes = self._patterns.setdefault(pattern, {})
                else:
                    routes = self._exact.setdefault(path, {})
                routes[verb] = Route(handler, codec, permissions_of(method), has_body, calls)
        if endpoints:
            self._openapi = cache(partial(openapi_document, [method for method, _ in endpoints]))
        self._health, self._pages, self.ready = health, pages, True

    async def __rsgi__(self, scope: Any, protocol: Any) -> None:
        started, headers, path = perf_counter(), scope.headers, scope.path
        reply_headers = [_JSON, ("x-request-id", telemetry.begin_request(headers.get("x-request-id")))]
        calls = telemetry.unrouted
        try:
            routes, from_path = self._exact.get(path), _NO_FIELDS
            if routes is None:
                routes, from_path = self._match(path)
            if (route := routes.get(scope.method)) is None:
                protocol.write_bytes(*self._answer_other(scope, routes, reply_headers))
                return
            handler, codec, permissions, has_body, calls = route
            self._browsers.check(scope, headers, reply_headers)
            admission = self._admit(route, scope, headers)
            # A request takes its place in the queue only once its body is in, so slow senders hold up nobody.
            sent = await _read_body(protocol, headers, permissions, admission, reply_headers) if has_body else b""
            try:
                admission.enter()
                try:
                    if has_body:
                        request, unreadable = codec.from_body(sent, from_path)
                    else:
                        request, unreadable = codec.from_query(scope.query_string, from_path), None
                    body = codec.to_body(await handler(request), unreadable)
                finally:
                    admission.leave()
            finally:
                if len(sent) > _SMALL_BODY:
                    admission.release(len(sent))
            status, code = 200, "OK"
        except Exception as error:
            reported = telemetry.reportable(error)
            status, code = _STATUSES.get(reported.code, 500), reported.code
            reply_headers += _STATUS_HEADERS.get(status, ())
            body = msgspec.json.encode({"error": {"code": code, "message": str(reported)}})
        protocol.write_bytes(status, reply_headers, body)
        calls.record(code, started)

    def _match(self, path: str) -> tuple[dict[str, Route], Mapping[str, str]]:
        for pattern, routes in self._patterns.items():
            if match := pattern.fullmatch(path):
                return routes, match.groupdict()
        return {}, _NO_FIELDS

    def _admit(self, route: Route, scope: Any, headers: Any) -> Admission:
        """Check the key, note the caller's timeout, and return the budget that this caller draws on.

        A page may give its key as `?key=`. Its POST then needs no preflight, which a closing page cannot wait for.
        """
        if timeout := headers.get("x-timeout-ms"):
            if not (timeout.isascii() and timeout.isdigit() and len(timeout) < 10):
                raise InvalidArgument("x-timeout-ms is not a whole number of milliseconds")
            caller.will_wait(int(timeout) / 1000)
        query = scope.query_string if route.has_body else ""
        if query and (not query.startswith("key=") or "&" in query):
            raise InvalidArgument(f"a {scope.method} takes its fields in the JSON body, not in the query string")
        if self._keyless:
            return self._gate.back_ends
        authorization = f"Bearer {unquote(query[4:])}" if query else headers.get("authorization")
        if self._gate.keyring.check(authorization, route.permissions.role, route.permissions.open_to_pages):
            return self._gate.admit_page(scope.client, headers.items())
        if query:
            raise PermissionDenied("only a page key may go in the address, which logs keep: use the header")
        return self._gate.back_ends

    def _answer_other(self, scope: Any, routes: dict[str, Route], headers: Headers) -> tuple[int, Headers, bytes]:
        """Whatever is not an RPC: probes, pages, metrics, the OpenAPI document, preflights, 404 and 405."""
        path, reading = scope.path, scope.method in ("GET", "HEAD")
        if reading and path == "/healthz":
            return 200, headers, b'{"status":"ok"}'
        if reading and path == "/readyz":
            if not self.ready:
                raise Unavailable("the server is starting or stopping")
            return 200, headers, msgspec.json.encode({"status": "ready", "services": self._health()})
        if reading and path in self._pages:
            content_type, content = self._pages[path]
            return 200, [("content-type", content_type), *page_headers(path)], content
        if self._browsers.check(scope, scope.headers, headers) and scope.method == "OPTIONS":
            return 204, headers[1:] + PREFLIGHT_HEADERS, b""
        if reading and path == "/metrics":
            self._gate.keyring.check(scope.headers.get("authorization"), Role.INTERNAL)
            return 200, [("content-type", CONTENT_TYPE_LATEST), *headers[1:]], telemetry.exposition()
        if reading and path == "/openapi.json" and self._openapi:
            self._gate.keyring.check(scope.headers.get("authorization"), Role.READ)
            return 200, headers, self._openapi()
        if (
            routes
            or path in ("/healthz", "/readyz", "/metrics", *self._pages)
            or (path == "/openapi.json" and not reading)
        ):
            allowed = ", ".join(routes) or "GET"
            headers.append(("allow", allowed))
            raise WrongMethod(f"this path takes {allowed}, not {scope.method}")
        if not self.ready:
            raise Unavailable("the server is starting or stopping: wait for /readyz")
        raise NotFound(
            f"there is no route {path[:200]}" + ("; /openapi.json lists the routes" if self._openapi else "")
        )


async def _read_body(
    protocol: Any, headers: Any, permissions: Permissions, admission: Admission, reply_headers: Headers
) -> bytes:
    """A body over `_SMALL_BODY` is still held against the budget when this returns."""
    try:
        length = int(headers.get("content-length") or 0)
        admission.check_size(length, permissions.max_bytes)
        if 0 < length <= _SMALL_BODY and "transfer-encoding" not in headers:
            return await admission.upload(protocol.read())
        return await admission.upload(_read_in_chunks(protocol, permissions, admission))
    except (RSGIReadError, RSGIProtocolClosed):
        raise InvalidArgument("the body was cut short") from None
    except RecascadeError:
        # The rest of the body is never read, so the client must not send its next request behind it.
        reply_headers.append(("connection", "close"))
        raise


async def _read_in_chunks(protocol: Any, permissions: Permissions, admission: Admission) -> bytes:
    chunks, size = [], 0
    try:
        async for chunk in protocol.reader():
            admission.check_size(size + len(chunk), permissions.max_bytes)
            admission.hold(len(chunk))
            size += len(chunk)
            chunks.append(chunk)
    except BaseException:
        admission.release(size)
        raise
    if size <= _SMALL_BODY:
        admission.release(size)
    return b"".join(chunks)
