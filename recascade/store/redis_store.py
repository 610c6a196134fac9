"""The shared back end: plain Redis or Valkey, one node or a cluster."""

import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path
from typing import Any

from recascade.contracts.errors import Unavailable
from recascade.contracts.ids import is_visitor, partition_of
from recascade.store import redis_scripts as scripts
from recascade.store.common import only_visitors, totals_change
from recascade.store.config import StoreConfig
from recascade.store.protocol import FORMAT, STAMP_BITS, Commit, FeedEntry, ItemRecord, Snapshot, Totals, UserRecord
from recascade.store.redis_feed import RedisFeed
from recascade.store.redis_files import RedisFiles
from recascade.store.redis_layout import REVISION_KEYS, Tag, open_layout, raise_format
from recascade.store.redis_link import Call, RedisLink, StoreGone

PROFILE = "p:"
"""A profile is a key of its own, so that one MGET reads users of any partitions."""
SNAPSHOT_CHUNK = 500
SNAPSHOT_SECONDS = 900
"""Redis drops a snapshot whose reader has asked for nothing for this long."""

_USER_KEYS = ("versions", "expiry", "logs")
_ITEM_KEYS = ("item-versions", "items")
_FIELDS = len(UserRecord._fields)


def _records(entries: list[Any]) -> list[UserRecord]:
    columns = (entries[field::_FIELDS] for field in range(_FIELDS))
    return [
        UserRecord(name.decode(), int(version), profile, log, int(expires_at))
        for name, version, profile, log, expires_at in zip(*columns, strict=True)
    ]


def _marked(value: bytes | None) -> bytes:
    """A script's argument that tells an absent value from an empty one."""
    return b"" if value is None else b"=" + value


class RedisStore:
    """See `Store` for what each method promises."""

    local = False
    most_users = 600
    """A commit takes six arguments a user, and ElastiCache Serverless refuses a command with more than 3,999."""

    def __init__(self, url: str, config: StoreConfig) -> None:
        self._link = RedisLink(url, config.timeout_seconds)
        self._shared, self._tags, self.format = open_layout(self._link, config)
        self.partitions = len(self._tags)
        self._feed = RedisFeed(self._link, self._tags)
        self._files = RedisFiles(self._link, self._shared, config)
        self._profile_starts = [tag.start + PROFILE for tag in self._tags]
        revision_key = self._shared.start + "catalogue-revision"
        self._revision_keys = self._shared.slot, [self._shared.manifest_key, revision_key]

    def close(self) -> None:
        self._link.close()

    def raise_format(self) -> None:
        raise_format(self._link, self._shared, self._tags)
        self.format = FORMAT

    def size(self) -> tuple[int, int | None]:
        """The memory that the whole Redis uses, and its fullest node's free memory times the number of nodes."""
        memory = [
            (int(info.get("used_memory", 0)), int(info.get("maxmemory", 0)))
            for info in map(self._link.info, self._link.masters())
        ]
        room = [(most - used) * len(memory) for used, most in memory if most]
        return sum(used for used, _ in memory), min(room, default=None)

    def read_profiles(self, users: Sequence[str]) -> tuple[list[bytes | None], int]:
        if self._link.clustered:
            return self._read_profiles_by_slot(users)
        keys = [self._profile_starts[partition_of(user, self.partitions)] + user for user in users]
        manifest, revision, *profiles = self._link.get([self._revision_keys, (0, keys)])
        self._check(manifest)
        return profiles, int(revision or 0)

    def _read_profiles_by_slot(self, users: Sequence[str]) -> tuple[list[bytes | None], int]:
        groups = self._by_partition(users)
        keys = [
            (tag.slot, [tag.manifest_key, *(tag.start + PROFILE + user for user in names)]) for tag, names in groups
        ]
        values = iter(self._link.get([*keys, self._revision_keys]))
        found: dict[str, bytes | None] = {}
        for _, names in groups:
            self._check(next(values))
            found.update(zip(names, values, strict=False))
        manifest, revision = values
        self._check(manifest)
        return [found[user] for user in users], int(revision or 0)

    def _check(self, manifest: bytes | None) -> None:
        if manifest != self._shared.manifest:
            raise StoreGone(self._link.where)

    def _by_partition(self, users: Sequence[str]) -> list[tuple[Tag, list[str]]]:
        groups: dict[int, list[str]] = {}
        for user in users:
            groups.setdefault(partition_of(user, self.partitions), []).append(user)
        return [
            (self._tags[partition], names[start : start + self.most_users])
            for partition, names in groups.items()
            for start in range(0, len(names), self.most_users)
        ]

    def read_users(self, users: Sequence[str]) -> list[UserRecord | None]:
        groups = self._by_partition(users)
        calls = [
            tag.script(scripts.READ_USERS, [*_USER_KEYS, *[PROFILE + user for user in names]], names)
            for tag, names in groups
        ]
        found = {
            user: UserRecord(user, int(version), profile, log, int(expires_at or 0))
            for (_, names), columns in zip(groups, self._link.run(calls, only_reads=True), strict=True)
            for user, version, profile, log, expires_at in zip(names, *columns, strict=True)
            if version is not None
        }
        return [found.get(user) for user in users]

    def read_appended(self, lengths: Mapping[str, int]) -> list[UserRecord | None]:
        groups = self._by_partition(list(lengths))
        calls = [
            tag.script(
                scripts.READ_APPENDED,
                ["versions", "expiry", *[PROFILE + user for user in names]],
                [*names, *map(lengths.get, names)],
            )
            for tag, names in groups
        ]
        found = {
            user: UserRecord(user, int(version), appended, b"", int(expires_at or 0))
            for (_, names), columns in zip(groups, self._link.run(calls, only_reads=True), strict=True)
            for user, version, appended, expires_at in zip(names, *columns, strict=True)
            if version is not None
        }
        return [found.get(user) for user in lengths]

    def commit(self, commits: Sequence[Commit]) -> list[bool]:
        stamp = secrets.token_hex(8)
        return [bool(applied) for applied in self._link.run([self._commit_call(commit, stamp) for commit in commits])]

    def _commit_call(self, commit: Commit, stamp: str) -> Call:
        users = [*commit.users, *commit.appends]
        keys = [*_USER_KEYS, "head", "totals", "feed", *scripts.SNAPSHOT_KEYS, *[PROFILE + user for user, *_ in users]]
        erasing = commit.erasing or (bool(users) and not any(record.profile for record in users))
        start = (stamp, commit.change, *totals_change(commit), int(erasing), len(commit.users))
        return self._tags[commit.partition].script(scripts.COMMIT, keys, chain(start, *zip(*users, strict=True)))

    @contextmanager
    def snapshot(self, partition: int, everything: bool = False) -> Iterator[Snapshot]:
        tag, owned = self._tags[partition], (secrets.token_hex(8), SNAPSHOT_SECONDS)
        while not (
            opened := self._link.one(tag.script(scripts.OPEN_SNAPSHOT, ["head", *scripts.SNAPSHOT_KEYS], owned))
        ):
            time.sleep(0.1)  # All are taken, until a reader ends or a dead one's expires.
        key, offset = scripts.SNAPSHOT_KEYS[opened[0]], int(opened[1])

        def step(script: str, keys: Sequence[str], *arguments: Any) -> Any:
            reply = self._link.one(tag.script(script, [key, *keys], (*owned, *arguments)))
            if reply is None:
                raise Unavailable(f"{self._link.where} dropped a snapshot of users while it was being read; try again")
            return reply

        try:
            chunks = self._scan(step, offset)
            yield Snapshot(offset, chunks if everything else only_visitors(chunks))
        finally:
            with suppress(Unavailable):  # It expires by itself.
                step(scripts.CLOSE_SNAPSHOT, ())

    def _scan(self, step: Callable[..., Any], offset: int) -> Iterator[list[UserRecord]]:
        """A user who is overwritten just after they were read is in the snapshot's list too, so names are noted."""
        read, met = 0, set[str]()
        while read < offset:
            through, names = step(scripts.SCAN_SNAPSHOT, ["versions"], read, SNAPSHOT_CHUNK)
            read, found = int(through), self.read_users([name.decode() for name in names])
            if records := [record for record in found if record and record.version <= offset]:
                met.update(record.user for record in records)
                yield records
        span = SNAPSHOT_CHUNK * _FIELDS
        for first in count(3, span):
            if not (entries := step(scripts.OVERWRITTEN_USERS, (), first, first + span - 1)):
                return
            if records := [record for record in _records(entries) if record.user not in met]:
                yield records

    def sample_users(self, limit: int) -> list[str]:
        asked = limit
        while True:
            names = self._names("versions", "+inf", asked)
            if len(visitors := list(filter(is_visitor, names))) >= limit or len(names) < asked:
                return visitors[:limit]
            asked *= 4

    def expired_users(self, now: int, limit: int) -> list[str]:
        return self._names("expiry", now, limit)

    def _names(self, key: str, highest: int | str, limit: int) -> list[str]:
        """Counted first, so that no more than `limit` are fetched from all the partitions together."""
        calls = []
        for tag, held in zip(self._tags, self._on_each("ZCOUNT", key, 0, highest), strict=True):
            if wanted := min(held, limit):
                calls.append(tag.command("ZRANGEBYSCORE", key, 0, highest, "LIMIT", 0, wanted))
                limit -= wanted
        return [name.decode() for names in self._link.run(calls) for name in names]

    def _on_each(self, command: str, key: str, *arguments: Any) -> list[Any]:
        return self._link.run([tag.command(command, key, *arguments) for tag in self._tags])

    def _on_shared(self, script: str, keys: Sequence[str], arguments: Iterable[Any]) -> Any:
        return self._link.one(self._shared.script(script, keys, arguments))

    def totals(self) -> Totals:
        columns = zip(*self._on_each("HMGET", "totals", *Totals._fields), strict=True)
        return Totals(*(sum(int(value or 0) for value in column) for column in columns))

    def heads(self) -> list[int]:
        return [offset for offset, _ in self._feed.heads()]

    def read_feed(self, after: Sequence[int], limit: int) -> list[FeedEntry]:
        return self._feed.read(after, limit)

    def trim_feed(self, through: Sequence[int]) -> None:
        self._feed.trim(through)

    def scrub(self) -> None:
        """Redis's files are its own: it drops deleted values when it next rewrites them."""

    def catalogue_version(self) -> int:
        return int(self._link.one(self._shared.command("GET", "catalogue-version")) or 0)

    def catalogue_revision(self) -> int:
        return self.read_profiles([])[1]

    def has_revision(self, revision: int) -> bool:
        lookup = self._shared.command("ZSCORE", "catalogue-revisions", revision)
        return not revision or self._link.one(lookup) is not None

    def read_items(self, after: int, limit: int) -> list[ItemRecord]:
        columns = self._on_shared(scripts.READ_ITEMS, _ITEM_KEYS, (after, limit))
        return [ItemRecord(int(key), int(version), data) for key, version, data in zip(*columns, strict=True)]

    def write_items(self, items: Mapping[int, bytes], expected: int) -> bool:
        revision = (expected + len(items)) << STAMP_BITS | secrets.randbits(STAMP_BITS)
        packed = b"".join([len(part).to_bytes(4) + part for key, data in items.items() for part in (b"%d" % key, data)])
        return bool(self._on_shared(scripts.WRITE_ITEMS, [*_ITEM_KEYS, *REVISION_KEYS], (expected, revision, packed)))

    def purge_items(self, versions: Mapping[int, int]) -> None:
        pairs = list(versions.items())
        for start in range(0, len(pairs), self.most_users):
            self._on_shared(scripts.PURGE_ITEMS, _ITEM_KEYS, chain(*pairs[start : start + self.most_users]))

    def read_document(self, name: str) -> bytes | None:
        return self._link.one(self._shared.command("HGET", "documents", name))

    def swap_document(self, name: str, expected: bytes | None, value: bytes | None) -> bool:
        return bool(self._on_shared(scripts.SWAP_DOCUMENT, ["documents"], (name, _marked(expected), _marked(value))))

    def list_documents(self, prefix: str) -> dict[str, bytes]:
        names, values = self._on_shared(scripts.LIST_DOCUMENTS, ["documents"], [prefix])
        return {name.decode(): value for name, value in zip(names, values, strict=True)}

    def put_file(self, name: str, source: Path) -> None:
        self._files.put(name, source)

    def get_file(self, name: str) -> Path:
        return self._files.get(name)

    def delete_file(self, name: str) -> None:
        self._files.delete(name)

    def list_files(self) -> list[str]:
        return self._files.names()
