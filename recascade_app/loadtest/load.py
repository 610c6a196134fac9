"""What to send, where, and how hard."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from recascade.client.connection import Connection
from recascade.contracts.errors import InvalidArgument

BOUNDS = {
    "seconds": (0.05, 3600),
    "warmup": (0, 600),
    "connections": (1, 1024),
    "processes": (1, 64),
    "rate": (0.1, 1_000_000),
    "timeout": (0.01, 60),
}


class Call(NamedTuple):
    rpc: str
    """A method of `recascade.v1.Recommender`."""
    fields: dict[str, Any]

    @property
    def wanted(self) -> int:
        """The length of a full answer; 0 if it is not a list."""
        return self.fields.get("limit", 10) if self.rpc in ("Recommend", "Similar", "Trending") else 0


@dataclass(frozen=True)
class Load:
    server: Connection
    protocol: Literal["http", "grpc"] = "http"
    seconds: float = 10.0
    warmup: float = 1.0
    """Seconds of the same load beforehand, not counted."""
    connections: int = 32
    """Over all processes. Each carries one request at a time."""
    processes: int = 1
    rate: float | None = None
    """Requests a second in an open loop. None is a closed loop: each connection sends as soon as it is answered."""
    timeout: float = 2.0

    def __post_init__(self) -> None:
        for name, (least, most) in BOUNDS.items():
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                raise InvalidArgument(f"--{name} must be from {least} to {most}, not {value}")
        if self.connections < self.processes:
            raise InvalidArgument("--connections must be at least --processes, since the processes share them")
        host, _, port = self.server.address.rpartition(":")
        if not (host and port.isdecimal() and int(port) < 65536):
            raise InvalidArgument(f"--address must be HOST:PORT, not {self.server.address!r}")
