"""The connection to a Ray cluster, and its workers' way to the store."""

import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

from recascade.contracts.errors import FailedPrecondition, InvalidArgument, RecascadeError, Unavailable
from recascade.serving.security import SecurityConfig
from recascade.store.protocol import Store
from recascade_app.runtime.settings import Settings
from recascade_app.runtime.stores import opened

_CONNECT_SECONDS = 5


class WorkerLost(Unavailable):
    """A worker or a node died, and with it results that Ray could not make again."""


class Access(NamedTuple):
    """What another process, on any node, needs to open the driver's store."""

    settings: Settings
    heads: list[int]

    @classmethod
    def to(cls, store: Store, settings: Settings) -> Self:
        location = str(Path(settings.store).expanduser().absolute()) if store.local else settings.store
        # Workers serve nobody, so the API keys stay behind.
        return cls(settings.model_copy(update={"store": location, "security": SecurityConfig()}), store.heads())

    @contextmanager
    def opened(self) -> Iterator[Store]:
        """Opening a store that is not there would create an empty one, whose results would pass for real."""
        elsewhere = FailedPrecondition(
            f"a worker on {socket.gethostname()} does not see this store; "
            "use a redis:// store at an address that every node reaches"
        )
        if "://" not in self.settings.store and not Path(self.settings.store).is_dir():
            raise elsewhere
        with opened(self.settings) as store:
            heads = store.heads()
            if len(heads) != len(self.heads) or any(own < seen for own, seen in zip(heads, self.heads, strict=True)):
                raise elsewhere
            yield store


def check_cluster(address: str) -> None:
    """Fail at once where Ray would retry for minutes, or start a cluster of its own."""
    try:
        import ray  # noqa: F401
    except ImportError:
        raise FailedPrecondition("--ray needs Ray; in a clone, install the extra with: pip install '.[ray]'") from None
    if address == "auto":
        return
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise InvalidArgument("--ray must be the head node's HOST:PORT, as `ray start --head` prints it, or auto")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise Unavailable(f"no Ray cluster answers at {address} ({error}); start one with `ray start --head`") from None


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Yields the `ray` module, and turns its failures into ours. A connection that is already open is kept."""
    check_cluster(address)
    import ray

    ours = not ray.is_initialized()
    try:
        if ours:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, RuntimeError, ray.exceptions.RayError) as error:
        raise Unavailable(f"cannot join the Ray cluster at {address}: {error}") from None
    try:
        yield ray
    except ray.exceptions.RayError as error:
        cause = error
        while isinstance(cause, ray.exceptions.RayTaskError):
            cause = cause.cause
        if isinstance(cause, RecascadeError):
            raise cause from None
        errors = ray.exceptions
        if isinstance(cause, errors.ObjectLostError | errors.NodeDiedError | errors.WorkerCrashedError):
            raise WorkerLost(f"the Ray cluster lost a worker ({type(cause).__name__}); check its nodes") from error
        reason = str(cause).strip().rpartition("\n")[2]
        raise Unavailable(
            f"a task failed on the Ray cluster ({type(cause).__name__}: {reason}); "
            "check that its nodes are up and have this version of Recascade"
        ) from error
    finally:
        if ours:
            ray.shutdown()


def cores_of(ray: Any) -> int:
    return max(int(ray.cluster_resources().get("CPU", 1)), 1)
