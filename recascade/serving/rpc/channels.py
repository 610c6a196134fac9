"""gRPC between services: the channel, and what wraps each method of a server."""

import json
import socket
from collections.abc import Awaitable, Callable, Coroutine
from time import perf_counter
from typing import Any, TypeVar

import grpc

from recascade.contracts import limits
from recascade.contracts.errors import InvalidArgument
from recascade.serving import telemetry
from recascade.serving.security import Keyring, Role, SecurityConfig

Request = TypeVar("Request")
Response = TypeVar("Response")

Mount = tuple[str, Callable[[grpc.aio.Server], None]]
"""A service's full name, and how to add it to a server."""

_KEEPALIVE_MS = 1000
_SERVICE_CONFIG = {
    "loadBalancingConfig": [{"round_robin": {}}],
    "healthCheckConfig": {"serviceName": ""},
    "methodConfig": [
        {
            "name": [{}],
            # Internal calls only read, so trying one again on the next replica is safe.
            # A replica that is stopping cancels the calls that it had not yet taken up.
            "retryPolicy": {
                "maxAttempts": 3,
                "initialBackoff": "0.002s",
                "maxBackoff": "0.01s",
                "backoffMultiplier": 2,
                "retryableStatusCodes": ["UNAVAILABLE", "CANCELLED"],
            },
        }
    ],
}
_CHANNEL_OPTIONS = (
    ("grpc.service_config", json.dumps(_SERVICE_CONFIG)),
    ("grpc.service_config_disable_resolution", 1),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_http_proxy", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
    ("grpc.keepalive_time_ms", _KEEPALIVE_MS),
    ("grpc.keepalive_timeout_ms", 2 * _KEEPALIVE_MS),
    ("grpc.http2.ping_timeout_ms", 2 * _KEEPALIVE_MS),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.max_receive_message_length", limits.MESSAGE_BYTES),
)
SERVER_OPTIONS = (
    ("grpc.enable_channelz", 0),
    ("grpc.max_receive_message_length", limits.MESSAGE_BYTES),
    # Without these two, a server hangs up on a channel that pings as often as `open_channel`'s does.
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.min_ping_interval_without_data_ms", _KEEPALIVE_MS // 2),
)


def open_channel(addresses: list[str], security: SecurityConfig) -> grpc.aio.Channel:
    """A channel that takes turns among the healthy replicas of one service.

    A single `host:port` stands for every address that the name has, and is looked up again when a replica is lost.
    Several are looked up once, and under TLS each replica's certificate must cover the first one's host.
    """
    target = f"dns:///{addresses[0]}" if len(addresses) == 1 else _fixed_target(addresses)
    options = (*_CHANNEL_OPTIONS, ("grpc.default_authority", addresses[0]))
    if security.tls_cert is None and security.tls_ca is None:
        return grpc.aio.insecure_channel(target, options)
    authorities = security.tls_ca.read_bytes() if security.tls_ca else None
    return grpc.aio.secure_channel(target, grpc.ssl_channel_credentials(authorities), options)


def _fixed_target(addresses: list[str]) -> str:
    """gRPC takes a list only as numeric addresses of one family. IPv6 can spell both."""
    numeric = []
    for address in addresses:
        host, _, port = address.rpartition(":")
        try:
            found = socket.getaddrinfo(host.strip("[]"), int(port), type=socket.SOCK_STREAM)
        except (OSError, ValueError) as error:
            raise InvalidArgument(f"cannot look up the service address {address!r} as host:port: {error}") from None
        family, *_, (ip, *_) = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        numeric.append(f"[::ffff:{ip}]:{port}" if family == socket.AF_INET else f"[{ip}]:{port}")
    return "ipv6:" + ",".join(numeric)


def call_metadata(security: SecurityConfig) -> tuple[tuple[str, str], ...]:
    """Pass it as `metadata=` on every internal call."""
    return tuple(("authorization", f"Bearer {key.get_secret_value()}") for key in security.service_keys[:1])


def guarded(
    handler: Callable[[Request], Awaitable[Response]], security: SecurityConfig
) -> Callable[[Request, grpc.aio.ServicerContext], Coroutine[Any, Any, Response]]:
    """A servicer method that checks the internal key, counts the call and turns errors into statuses."""
    keyring, keyless = Keyring(security), security.keyless
    calls = telemetry.calls("internal", handler.__name__)

    async def method(request: Request, context: grpc.aio.ServicerContext) -> Response:
        started = perf_counter()
        try:
            if not keyless:
                keyring.check(headers_of(context).get("authorization"), Role.INTERNAL)
            response = await handler(request)
        except Exception as error:
            await refuse(context, error, calls, started)
        calls.record("OK", started)
        return response

    return method


def headers_of(context: grpc.aio.ServicerContext) -> dict[str, Any]:
    return dict(context.invocation_metadata() or ())


async def refuse(
    context: grpc.aio.ServicerContext, error: Exception, calls: telemetry.CallMetrics, started: float
) -> None:
    """End a call with the status that `error` stands for. This never returns."""
    reported = telemetry.reportable(error)
    calls.record(reported.code, started)
    # The message travels percent-encoded in a header, and clients drop a call whose headers pass 8 KiB.
    message = str(reported).encode(errors="replace")[:2000].decode(errors="ignore")
    await context.abort(grpc.StatusCode[reported.code], message)
