"""The gRPC port: the public services, the internal ones, health and reflection."""

from collections.abc import Callable, Sequence
from time import perf_counter

import grpc
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from recascade.contracts.errors import FailedPrecondition, InvalidArgument, ResourceExhausted
from recascade.serving import caller, telemetry
from recascade.serving.rpc import channels
from recascade.serving.security import Keyring, SecurityConfig
from recascade_gateway.transport.admission import OVERLOADED, Admission, ServerConfig
from recascade_gateway.transport.endpoints import Endpoint, Handler, access_to
from recascade_gateway.transport.grpc_backlog import Backlog

InternalService = tuple[str, Callable[[grpc.aio.Server], None]]
"""A service's full name, and what adds its servicer."""

_SPARE_PLACES = 16
"""For probes and markers, beside all the calls that one connection may have in flight."""


class GrpcServer:
    def __init__(self, config: ServerConfig, security: SecurityConfig, admission: Admission) -> None:
        self._security, self._keyring, self._admission = security, Keyring(security), admission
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

    async def start(self, address: str, endpoints: list[Endpoint], internal: Sequence[InternalService]) -> None:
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

    async def withdraw(self) -> None:
        """Tell health watchers to send no more."""
        await self._health.enter_graceful_shutdown()

    async def stop(self, grace: float) -> None:
        """Refuse new calls, and give the rest `grace` seconds."""
        await self._backlog.close()
        await self._server.stop(grace)

    def _method(self, endpoint: Endpoint) -> grpc.RpcMethodHandler:
        method, handler = endpoint
        access, calls = access_to(method), telemetry.calls("grpc", method.name)
        response_type = GetMessageClass(method.output_type)
        parse = GetMessageClass(method.input_type).FromString
        check_key, admission, backlog = self._keyring.check, self._admission, self._backlog

        async def answer(wire: bytes, handler: Handler) -> bytes:
            admission.hold(len(wire))
            try:
                try:
                    request = parse(wire)
                except DecodeError:
                    raise InvalidArgument(f"the request is not a valid {method.input_type.name}") from None
                return response_type(**await handler(request)).SerializeToString()
            finally:
                admission.release(len(wire))

        async def call(wire: bytes, context: grpc.aio.ServicerContext) -> bytes:
            started, headers = perf_counter(), channels.headers_of(context)
            context.set_trailing_metadata((("x-request-id", telemetry.begin_request(headers.get("x-request-id"))),))
            try:
                caller.from_page.set(check_key(headers.get("authorization"), *access[:2]))
                if backlog.too_long() or not admission.enter():
                    raise ResourceExhausted(OVERLOADED)
                try:
                    if backlog.group:
                        await backlog.gather()
                    response = await answer(wire, handler)
                finally:
                    admission.leave()
            except Exception as error:
                await channels.refuse(context, error, calls, started)
            calls.record("OK", started)
            return response

        return grpc.unary_unary_rpc_method_handler(call)
