"""Settings of both back ends."""

from pathlib import Path

from pydantic import Field

from recascade.contracts.settings import Section


class StoreConfig(Section):
    partitions: int = Field(16, ge=1, le=1024)
    """How many partitions users hash into. Read only when a store is created; backup and restore to change it."""
    prefix: str = Field("recascade", pattern=r"^[A-Za-z0-9_.:-]{1,64}$")
    """Redis: the start of every key. Stores with different prefixes can share one Redis."""
    timeout_seconds: float = Field(3, gt=0)
    """Redis: how long to wait for a connection or an answer before the call fails as UNAVAILABLE."""
    cache_directory: Path | None = None
    """Redis: where this machine keeps copies of models and checkpoints. Unset means the user's cache directory."""
    backup_directory: Path | None = None
    """Where a migration first writes a backup. Unset means the store's directory or, for Redis, the user's data one."""
    lock_seconds: float = Field(15, gt=0)
    """Embedded: how long a write waits for another writer before it fails as UNAVAILABLE."""
