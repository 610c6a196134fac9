"""What a store promises. tests/store holds every back end to it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple, Protocol

FORMAT = 2
"""The version of everything a store holds. A store with a higher one is refused, and a lower one is migrated."""
STAMP_BITS = 24
"""A revision is a catalogue version and then so many bits that tell its write from any other with that version."""


def version_of(revision: int) -> int:
    return revision >> STAMP_BITS


class UserRecord(NamedTuple):
    user: str
    """The stored name: `ids.USER` or `ids.SESSION`, then the id. Other names are of records about visitors."""
    version: int
    """The feed offset of the commit that last wrote this user. In a commit, the version expected; 0 for none."""
    profile: bytes
    """What requests read. In a commit, empty bytes delete the user."""
    log: bytes
    """The events that the counts include. Requests never read it."""
    expires_at: int = 0
    """Unix seconds after which `expired_users` names this user; 0 for never."""


class Commit(NamedTuple):
    partition: int
    users: Sequence[UserRecord]
    change: bytes
    """The feed entry, which may be empty."""
    events: int
    """How many events the commit adds, or removes if negative."""
    appends: Sequence[UserRecord] = ()
    """Other users, who exist. Each `profile` is added to the end of theirs, at a cost that does not depend on its size.

    An `expires_at` of 0 leaves theirs. Only the first append since a user was written whole may give another.
    """
    erasing: bool = False
    """Whether it is part of a deletion, which a Redis that is out of memory must still take."""


class FeedEntry(NamedTuple):
    partition: int
    offset: int
    """1, 2, 3... within the partition."""
    change: bytes


class Snapshot(NamedTuple):
    offset: int
    """The partition's head at the moment that `chunks` shows."""
    chunks: Iterator[list[UserRecord]]


class ItemRecord(NamedTuple):
    key: int
    version: int
    """The catalogue version that wrote it. Each written item takes the next number."""
    data: bytes


class Totals(NamedTuple):
    users: int
    sessions: int
    events: int


class FeedTrimmed(Exception):
    """The entries that a reader needs next are gone, or its offsets are past the head. It must load a checkpoint."""


class Store(Protocol):
    """Users, their feed of changes, the catalogue, small documents and large files.

    Calls block and are safe from any thread and any number of processes. A call that returns has made its
    write durable. One that cannot reach or write the store raises `Unavailable` and is never retried here.
    """

    most_users: int
    """How many users one commit may hold."""
    partitions: int
    """Fixed when the store is created."""
    local: bool
    """Whether reads take microseconds and never wait, so that an event loop may make them itself."""

    @property
    def format(self) -> int:
        """`FORMAT`, or a lower one in a store that must be migrated before it serves."""

    def close(self) -> None: ...

    def raise_format(self) -> None:
        """Mark the store as `FORMAT`. No write of a process that knows only a lower one succeeds after this."""

    def size(self) -> tuple[int, int | None]:
        """About how many bytes the store takes, files aside if they lie apart, and how many more it may, if known."""

    def read_profiles(self, users: Sequence[str]) -> tuple[list[bytes | None], int]:
        """Each user's profile, and the catalogue's revision. This is the one read of a request."""

    def read_users(self, users: Sequence[str]) -> list[UserRecord | None]: ...

    def read_appended(self, lengths: Mapping[str, int]) -> list[UserRecord | None]:
        """Each user with no log, and with only what has been appended as their profile.

        `lengths` are the profiles' lengths as last written whole. A wrong one gives unspecified bytes.
        """

    def commit(self, commits: Sequence[Commit]) -> list[bool]:
        """Apply each commit, at most one per partition, whole if all its users are at the expected versions.

        A commit that is applied appends one feed entry; one that is not changes nothing and gives False.
        """

    def snapshot(self, partition: int, everything: bool = False) -> AbstractContextManager[Snapshot]:
        """Each visitor of a partition, or each record, once, as they stood at one offset, while commits go on."""

    def sample_users(self, limit: int) -> list[str]:
        """Up to `limit` distinct visitors' names, in no promised order."""

    def expired_users(self, now: int, limit: int) -> list[str]:
        """Up to `limit` names whose `expires_at` is set and at most `now`."""

    def totals(self) -> Totals: ...

    def heads(self) -> list[int]:
        """The last offset of each partition."""

    def read_feed(self, after: Sequence[int], limit: int) -> list[FeedEntry]:
        """Up to `limit` entries of each partition, in order, past its offset in `after`. Raises `FeedTrimmed`."""

    def trim_feed(self, through: Sequence[int]) -> None:
        """Drop each partition's entries up to and including its offset."""

    def scrub(self) -> None:
        """Remove what deleted users left in the store's own files. It is slow, and others read and write meanwhile."""

    def catalogue_version(self) -> int: ...

    def catalogue_revision(self) -> int:
        """Differs after every write of items, even one that reuses the version of a write lost in a failover."""

    def has_revision(self, revision: int) -> bool:
        """Whether the catalogue descends from that revision. It may say False of one 10,000 writes old."""

    def read_items(self, after: int, limit: int) -> list[ItemRecord]:
        """Up to `limit` items last written after catalogue version `after`, oldest write first."""

    def write_items(self, items: Mapping[int, bytes], expected: int) -> bool:
        """Write all items by key if the catalogue is at version `expected`, which then rises by their number."""

    def purge_items(self, versions: Mapping[int, int]) -> None:
        """Drop each key that is still at the given version. The catalogue version stays."""

    def read_document(self, name: str) -> bytes | None: ...

    def swap_document(self, name: str, expected: bytes | None, value: bytes | None) -> bool:
        """Compare and set a small value. None stands for absent on either side."""

    def list_documents(self, prefix: str) -> dict[str, bytes]: ...

    def put_file(self, name: str, source: Path) -> None:
        """Store a large file under a name that is never used again. It appears whole or not at all.

        The store may move `source` rather than copy it.
        """

    def get_file(self, name: str) -> Path:
        """A local path to map into memory, shared by this machine's processes. Raises `NotFound`."""

    def delete_file(self, name: str) -> None:
        """Processes that have mapped it keep their copy. An unknown name is no error."""

    def list_files(self) -> list[str]: ...
