"""A server's address, key and TLS settings."""

from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import grpc

from recascade.contracts import limits
from recascade.contracts.errors import InvalidArgument

DEFAULT_ADDRESS = "127.0.0.1:50051"
_OPTIONS = (
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_send_message_length", limits.MESSAGE_BYTES),
    # By default channels share one connection, and so would all reach the same worker.
    ("grpc.use_local_subchannel_pool", 1),
    # gRPC's own back-off starts at a second and grows to two minutes, which would outlast every retry.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 2000),
)


@dataclass(frozen=True)
class Connection:
    address: str
    key: str | None = field(default=None, repr=False)
    tls: bool = False
    ca_file: Path | str | None = None
    """The certificate to trust in place of the public authorities. It implies `tls`."""

    def __post_init__(self) -> None:
        if not self.address or self.address.startswith(("http://", "https://")):
            raise InvalidArgument(f"the address must be HOST:PORT, such as {DEFAULT_ADDRESS}, not {self.address!r}")
        if self.key and not (self.key.isascii() and self.key.isprintable()):
            raise InvalidArgument("the key must be printable ASCII; look for a line break at its end")

    @property
    def secure(self) -> bool:
        return self.tls or self.ca_file is not None

    @property
    def metadata(self) -> tuple[tuple[str, str], ...]:
        return (("authorization", f"Bearer {self.key}"),) if self.key else ()

    def trusted(self) -> bytes | None:
        try:
            return None if self.ca_file is None else Path(self.ca_file).read_bytes()
        except OSError as error:
            raise InvalidArgument(f"cannot read the certificate {self.ca_file}: {error.strerror}") from None

    def channel(self, api: ModuleType) -> Any:
        """`api` is `grpc` or `grpc.aio`."""
        if self.secure:
            return api.secure_channel(self.address, grpc.ssl_channel_credentials(self.trusted()), _OPTIONS)
        return api.insecure_channel(self.address, _OPTIONS)
