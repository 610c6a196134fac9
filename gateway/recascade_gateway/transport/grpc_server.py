"""The gRPC port: the public services, the internal ones, health and reflection."""

from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any
from urllib.parse import unquote

import grpc
import msgspec
from google.protobuf.descriptor import Descriptor
from google.protobuf.json_format import ParseDict
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from recascade.contracts import limits
from recascade.contracts.errors import FailedPrecondition, InvalidArgument, ResourceExhausted
from recascade.serving import caller, telemetry
from recascade.serving.rpc import channels
from recascade.serving.security import SecurityConfig
from recascade_gateway.transport.admission import OVERLOADED, ServerConfig
from recascade_gateway.transport.endpoints import Endpoint, permissions_of
from recascade_gateway.transport.fields import STRUCT, VALUE
from recascade_gateway.transport.gate import Gate
from recascade_gateway.transport.grpc_backlog import Backlog

_SPARE_PLACES = 16
"""For probes and markers, beside all the calls that one connection may have in flight."""


class GrpcServer:
    def __init__(self, config: ServerConfig, security: SecurityConfig, gate: Gate) -> None:
        self._security, self._gate = security, gate
        streams = 2 * config.max_queue
        options = (
            *channels.SERVER_OPTIONS,
            ("grpc.max_concurrent_streams", streams),
            # The core turns away what would wait beyond this. It says CANCELLED, and takes no time from the loop.
            ("grpc.server.max_pending_requests", streams + _SPARE_PLACES),
            ("grpc.server.max_pending_requests_hard_limit", streams + _SPARE_PLACES),
        )
        self._server = grpc.aio.server(options=options)
        self._backlog = Backlog(self._server, config.max_queue)
        self._health = health.aio.HealthServicer()

    async def start(self, address: str, endpoints: list[Endpoint], internal: Sequence[channels.Mount]) -> None:
        services: dict[str, dict[str, grpc.RpcMethodHandler]] = {}
        for endpoint in endpoints:
            methods = services.setdefault(endpoint.method.containing_service.full_name, {})
            methods[endpoint.method.name] = self._method(endpoint)
        self._server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(*pair) for pair in services.items()]
        )
        for _, add_to_server in internal:
            add_to_server(self._server)
        names = [*services, *(name for name, _ in internal)]
        for name in ("", *names):
            await self._health.set(name, health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        reflection.enable_server_reflection([*names, health.SERVICE_NAME, reflection.SERVICE_NAME], self._server)
        self._listen(address)
        await self._server.start()
        await self._backlog.connect()

    def _listen(self, address: str) -> None:
        cert, key = self._security.tls_cert, self._security.tls_key
        try:
            if cert and key:
                credentials = grpc.ssl_server_credentials([(key.read_bytes(), cert.read_bytes())])
                self._server.add_secure_port(address, credentials)
            else:
                self._server.add_insecure_port(address)
        except RuntimeError:
            raise FailedPrecondition(f"cannot listen for gRPC on {address}: choose another --grpc-port") from None

    async def report_not_serving(self) -> None:
        """Tell health watchers to send no more."""
        await self._health.enter_graceful_shutdown()

    async def stop(self, grace: float) -> None:
        """Refuse new calls, and give the rest `grace` seconds."""
        await self._backlog.close()
        await self._server.stop(grace)

    def _method(self, endpoint: Endpoint) -> grpc.RpcMethodHandler:
        method, handler = endpoint
        permissions, calls = permissions_of(method), telemetry.calls("grpc", method.name)
        build = _builder(method.output_type)
        parse = GetMessageClass(method.input_type).FromString
        gate, backlog = self._gate, self._backlog

        def decode(wire: bytes) -> Any:
            if len(wire) > limits.LIST_REQUEST_BYTES:
                _check_batch_length(wire)
            try:
                return parse(wire)
            except DecodeError:
                raise InvalidArgument(f"the request is not a valid {method.input_type.name}") from None

        async def call(wire: bytes, context: grpc.aio.ServicerContext) -> bytes:
            started, headers, admission = perf_counter(), channels.headers_of(context), gate.back_ends
            context.set_trailing_metadata((("x-request-id", telemetry.begin_request(headers.get("x-request-id"))),))
            try:
                if gate.keyring.check(headers.get("authorization"), permissions.role, permissions.open_to_pages):
                    peer = unquote(context.peer().partition(":")[2])
                    admission = gate.admit_page(peer, context.invocation_metadata() or ())
                admission.check_size(len(wire), permissions.max_bytes)
                if backlog.too_long():
                    raise ResourceExhausted(OVERLOADED)
                if (seconds := context.time_remaining()) is not None:
                    caller.will_wait(seconds)
                admission.hold(len(wire))
                try:
                    admission.enter()
                    try:
                        if backlog.group:
                            await backlog.gather()
                        response = build(**await handler(decode(wire))).SerializeToString()
                    finally:
                        admission.leave()
                finally:
                    admission.release(len(wire))
            except Exception as error:
                await channels.refuse(context, error, calls, started)
            calls.record("OK", started)
            return response

        return grpc.unary_unary_rpc_method_handler(call)


def _builder(message: Descriptor) -> Callable[..., Any]:
    """What makes a message from a handler's fields. The constructor is quickest, but takes no plain `Value`."""
    kind = GetMessageClass(message)
    return (lambda **fields: ParseDict(msgspec.to_builtins(fields), kind())) if _holds_value(message) else kind


def _holds_value(message: Descriptor) -> bool:
    inner = [field.message_type for field in message.fields if field.message_type]
    return any(one.full_name == VALUE or (one.full_name != STRUCT and _holds_value(one)) for one in inner)


def _check_batch_length(wire: bytes) -> None:
    """Count a large message's entries without parsing it. An empty one takes 2 bytes here and about 100 once parsed."""
    at = 0
    for _ in range(limits.BATCH_LENGTH + 16):  # The rest is for a batch's options.
        if at >= len(wire):
            return
        tag, at = _varint(wire, at)
        if tag & 7 in (0, 2):
            number, at = _varint(wire, at)
            at += number * (tag & 7 == 2)
        else:
            at += 8 if tag & 7 == 1 else 4
    raise InvalidArgument(f"the batch has more than {limits.BATCH_LENGTH:,} entries: split it")


def _varint(wire: bytes, at: int) -> tuple[int, int]:
    """The number at `at` in protobuf's encoding, and where it ends."""
    number = 0
    for length, byte in enumerate(wire[at : at + 10]):
        number |= (byte & 127) << 7 * length
        if byte < 128:
            return number, at + length + 1
    return 0, len(wire)
