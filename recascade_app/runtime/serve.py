"""`recascade serve`: check what can be checked at once, then run one worker or several."""

import ssl
from collections.abc import Callable
from functools import partial

from recascade.contracts.errors import FailedPrecondition, InvalidArgument
from recascade.serving.logs import start_logging
from recascade.serving.security import SecurityConfig, is_loopback
from recascade_app.runtime.settings import Settings
from recascade_app.runtime.supervisor import Supervisor
from recascade_app.runtime.worker import NodeOpener, Worker, wired_node
from recascade_gateway.transport.ports import Ports, reserve_ports


def serve(
    settings: Settings,
    role: str = "all",
    *,
    prepare: Callable[[], object] | None = None,
    on_ready: Callable[[Ports], None] | None = None,
    open_node: NodeOpener = wired_node,
) -> None:
    """Serve until SIGTERM or Ctrl-C.

    `prepare` is long work to do first, once the ports are safely ours. `on_ready` replaces the usual greeting.
    """
    _check_keys(settings, role)
    _check_tls(settings.security)
    with reserve_ports(settings.host, settings.http_port, settings.grpc_port) as ports:
        if prepare:
            prepare()
        start_logging(settings.logging)
        worker = Worker(settings, role, ports, open_node)
        ready = partial(on_ready, ports) if on_ready else partial(greet, ports, role, settings.security)
        if settings.workers == 1:
            worker.run(ready)
        else:
            Supervisor(worker).run(ready)


def _check_keys(settings: Settings, role: str) -> None:
    security = settings.security
    if security.keyless and not is_loopback(settings.host):
        raise FailedPrecondition(
            f"listening on {settings.host} needs a key, or anyone who can reach it could read and delete your data: "
            "set RECASCADE_SECURITY__ADMIN_KEYS (`openssl rand -hex 24` makes one), or keep --host 127.0.0.1"
        )
    if role in ("candidates", "ranking") and not security.keyless and not security.service_keys:
        raise FailedPrecondition(
            f"none of the configured keys may call the {role} service: set security.internal_key or security.admin_keys"
        )


def _check_tls(security: SecurityConfig) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        if security.tls_cert:
            context.load_cert_chain(security.tls_cert, security.tls_key, password="")
    except OSError as error:
        raise InvalidArgument(
            f"security.tls_cert ({security.tls_cert}) and security.tls_key ({security.tls_key}) must be a PEM "
            f"certificate and its unencrypted key: {error.strerror}"
        ) from None
    try:
        if security.tls_ca:
            context.load_verify_locations(security.tls_ca)
    except OSError as error:
        raise InvalidArgument(
            f"security.tls_ca ({security.tls_ca}) must hold PEM certificates: {error.strerror}"
        ) from None


def greet(ports: Ports, role: str, security: SecurityConfig, user_id: str = "1") -> None:
    scheme = "https" if security.tls_cert else "http"
    lines = [
        "Recascade is ready." if role == "all" else f"Recascade's {role} service is ready.",
        f"  HTTP  {scheme}://{ports.address(ports.http)}",
        f"  gRPC  {ports.address(ports.grpc)}",
    ]
    if role in ("all", "gateway"):
        key = "" if security.keyless else "-H 'Authorization: Bearer KEY' "
        url = f"{scheme}://{ports.reachable.address(ports.http)}"
        lines += [f"Dashboard: {url}/", f"Try: curl {key}'{url}/v1/recommend?user_id={user_id}'"]
    print("\n".join(lines), flush=True)
