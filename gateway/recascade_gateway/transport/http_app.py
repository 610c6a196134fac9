"""The HTTP bridge, as an RSGI application."""

import asyncio
import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from time import perf_counter
from typing import Any, NamedTuple

import msgspec
from granian.rsgi import RSGIProtocolClosed, RSGIReadError

from recascade.contracts import limits
from recascade.contracts.errors import InvalidArgument, NotFound, RecascadeError, ResourceExhausted, Unavailable
from recascade.serving import caller, telemetry
from recascade.serving.exposition import exposition
from recascade.serving.security import Keyring, Role, SecurityConfig
from recascade_gateway.transport.admission import OVERLOADED, Admission
from recascade_gateway.transport.browsers import PAGE_HEADERS, PREFLIGHT_HEADERS, BrowserPolicy, Headers
from recascade_gateway.transport.codec import Codec
from recascade_gateway.transport.endpoints import PATH_FIELD, Access, Endpoint, Handler, access_to, bindings
from recascade_gateway.transport.openapi import openapi_document

Pages = Mapping[str, tuple[str, bytes]]
"""Static files by path: content type and content. They need no key, so they must hold no data."""

BODY_SECONDS = 60
_SMALL_BODY = 64 * 1024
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


def _error_body(error: RecascadeError) -> bytes:
    return msgspec.json.encode({"error": {"code": error.code, "message": str(error)}})


_OVERLOADED_BODY = _error_body(ResourceExhausted(OVERLOADED))


class WrongMethod(RecascadeError):
    code = "UNIMPLEMENTED"


class Route(NamedTuple):
    handler: Handler
    codec: Codec
    access: Access
    has_body: bool
    calls: telemetry.Calls


class HttpApp:
    """Answers probes from the start, and the API once `open` has been called."""

    def __init__(self, security: SecurityConfig, admission: Admission) -> None:
        self.ready = False
        self._keyring, self._keyless, self._browsers = Keyring(security), security.keyless, BrowserPolicy(security)
        self._admission = admission
        self._exact: dict[str, dict[str, Route]] = {}
        self._patterns: dict[re.Pattern[str], dict[str, Route]] = {}
        self._pages: Pages = {}
        self._health: Callable[[], dict[str, bool]] = dict
        self._openapi: Callable[[], bytes] | None = None
        self._unrouted = telemetry.calls("http", "unrouted")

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
                routes[verb] = Route(handler, codec, access_to(method), has_body, calls)
        if endpoints:
            self._openapi = cache(partial(openapi_document, [method for method, _ in endpoints]))
        self._health, self._pages, self.ready = health, pages, True

    async def __rsgi__(self, scope: Any, protocol: Any) -> None:
        started, headers, path = perf_counter(), scope.headers, scope.path
        reply_headers = [_JSON, ("x-request-id", telemetry.begin_request(headers.get("x-request-id")))]
        calls = self._unrouted
        try:
            routes, from_path = self._exact.get(path), _NO_FIELDS
            if routes is None:
                routes, from_path = self._match(path)
            if (route := routes.get(scope.method)) is None:
                protocol.write_bytes(*self._answer_other(scope, routes, reply_headers))
                return
            calls = route.calls
            self._browsers.check(scope, headers, reply_headers)
            if self._admission.full and not route.has_body:
                # The usual way out, by an exception, would cost a flooded server a tenth of its answers.
                protocol.write_bytes(429, reply_headers + _STATUS_HEADERS[429], _OVERLOADED_BODY)
                calls.record(ResourceExhausted.code, started)
                return
            if not self._keyless and self._keyring.check(headers.get("authorization"), *route.access[:2]):
                caller.from_page.set(True)
            if route.has_body:
                body = await self._call_with_body(route, scope, protocol, from_path, reply_headers)
            else:
                body = await self._call(route, scope.query_string, from_path)
            status, code = 200, "OK"
        except Exception as error:
            told = telemetry.reportable(error)
            status, code = _STATUSES.get(told.code, 500), told.code
            reply_headers += _STATUS_HEADERS.get(status, ())
            body = _error_body(told)
        protocol.write_bytes(status, reply_headers, body)
        calls.record(code, started)

    def _match(self, path: str) -> tuple[dict[str, Route], Mapping[str, str]]:
        for pattern, routes in self._patterns.items():
            if match := pattern.fullmatch(path):
                return routes, match.groupdict()
        return {}, _NO_FIELDS

    async def _call(self, route: Route, given: str | bytes, from_path: Mapping[str, str]) -> bytes:
        """Answer a query string or a body."""
        if not self._admission.enter():
            raise ResourceExhausted(OVERLOADED)
        try:
            if isinstance(given, str):
                return route.codec.to_body(await route.handler(route.codec.from_query(given, from_path)))
            request, unreadable = route.codec.from_body(given, from_path)
            return route.codec.to_body(await route.handler(request), unreadable)
        finally:
            self._admission.leave()

    async def _call_with_body(
        self, route: Route, scope: Any, protocol: Any, from_path: Mapping[str, str], reply_headers: Headers
    ) -> bytes:
        """A request takes its place in the queue only once its body is in, so slow senders hold up nobody."""
        if scope.query_string:
            raise InvalidArgument(f"a {scope.method} takes its fields in the JSON body, not in the query string")
        length = scope.headers.get("content-length")
        if length is not None and int(length) <= _SMALL_BODY and "transfer-encoding" not in scope.headers:
            size = int(length)
            self._admission.hold(size)
            try:
                return await self._call(route, await protocol.read(), from_path)
            except (RSGIReadError, RSGIProtocolClosed):
                raise InvalidArgument("the body was cut short") from None
            finally:
                self._admission.release(size)
        try:
            _check_size(int(length or 0))
            body = await self._read_in_chunks(protocol)
        except RecascadeError:
            # The rest of the body is never read, so the client must not send its next request behind it.
            reply_headers.append(("connection", "close"))
            raise
        try:
            return await self._call(route, body, from_path)
        finally:
            self._admission.release(len(body))

    async def _read_in_chunks(self, protocol: Any) -> bytes:
        """The bytes returned are still held against the budget."""
        chunks, size = [], 0
        try:
            async with asyncio.timeout(BODY_SECONDS):
                async for chunk in protocol.reader():
                    _check_size(size + len(chunk))
                    self._admission.hold(len(chunk))
                    size += len(chunk)
                    chunks.append(chunk)
        except BaseException as error:
            self._admission.release(size)
            if isinstance(error, TimeoutError | RSGIReadError | RSGIProtocolClosed):
                raise InvalidArgument(f"the body was cut short, or took more than {BODY_SECONDS} seconds") from None
            raise
        return b"".join(chunks)

    def _answer_other(self, scope: Any, routes: dict[str, Route], headers: Headers) -> tuple[int, Headers, bytes]:
        """Whatever is not an RPC: probes, pages, metrics, the OpenAPI document, preflights and wrong turns."""
        path, reading = scope.path, scope.method in ("GET", "HEAD")
        if reading and path == "/healthz":
            return 200, headers, b'{"status":"ok"}'
        if reading and path == "/readyz":
            if not self.ready:
                raise Unavailable("the server is starting or stopping")
            return 200, headers, msgspec.json.encode({"status": "ready", "services": self._health()})
        if reading and path in self._pages:
            content_type, content = self._pages[path]
            return 200, [("content-type", content_type), *PAGE_HEADERS], content
        if self._browsers.check(scope, scope.headers, headers) and scope.method == "OPTIONS":
            return 204, headers[1:] + PREFLIGHT_HEADERS, b""
        if reading and path == "/metrics":
            self._keyring.check(scope.headers.get("authorization"), Role.INTERNAL)
            return 200, [("content-type", exposition.CONTENT_TYPE), *headers[1:]], exposition.render()
        if reading and path == "/openapi.json" and self._openapi:
            self._keyring.check(scope.headers.get("authorization"), Role.READ)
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


def _check_size(size: int) -> None:
    if size > limits.MESSAGE_BYTES:
        raise InvalidArgument(f"the body is larger than {limits.MESSAGE_BYTES // 2**20} MiB: send smaller batches")
