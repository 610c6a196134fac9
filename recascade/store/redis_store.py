"""The shared back end: plain Redis or Valkey, one node or a cluster."""

import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path
from typing import Any

from recascade.contracts.errors import Unavailable
from recascade.contracts.ids import partition_of
from recascade.store import redis_scripts as scripts
from recascade.store.config import StoreConfig
from recascade.store.protocol import Commit, FeedEntry, ItemRecord, Snapshot, Totals, UserRecord
from recascade.store.redis_feed import RedisFeed
from recascade.store.redis_files import RedisFiles
from recascade.store.redis_layout import Tag, open_layout
from recascade.store.redis_link import Call, Link, StoreGone
from recascade.store.rules import growth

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
    return b"" if value is None else b"=" + value


class RedisStore:
    """See `Store` for what each method promises."""

    local = False

    def __init__(self, url: str, config: StoreConfig) -> None:
        self._link = Link(url, config.timeout_seconds)
        self._shared, self._tags = open_layout(self._link, config)
        self.partitions = len(self._tags)
        self._feed = RedisFeed(self._link, self._tags)
        self._files = RedisFiles(self._link, self._shared, config)
        self._profile_starts = [tag.start + PROFILE for tag in self._tags]
        self._version_keys = (self._shared.slot, [self._shared.manifest_key, self._shared.start + "catalogue-version"])

    def close(self) -> None:
        self._link.close()

    def read_profiles(self, users: Sequence[str]) -> tuple[list[bytes | None], int]:
        if self._link.clustered:
            return self._read_profiles_by_slot(users)
        keys = [self._profile_starts[partition_of(user, self.partitions)] + user for user in users]
        manifest, version, *profiles = self._link.get([self._version_keys, (0, keys)])
        self._check(manifest)
        return profiles, int(version or 0)

    def _read_profiles_by_slot(self, users: Sequence[str]) -> tuple[list[bytes | None], int]:
        groups = self._by_partition(users)
        keys = [
            (tag.slot, [tag.manifest_key, *(tag.start + PROFILE + user for user in names)]) for tag, names in groups
        ]
        values = iter(self._link.get([*keys, self._version_keys]))
        found: dict[str, bytes | None] = {}
        for _, names in groups:
            self._check(next(values))
            found.update(zip(names, values, strict=False))
        manifest, version = values
        self._check(manifest)
        return [found[user] for user in users], int(version or 0)

    def _check(self, manifest: bytes | None) -> None:
        if manifest != self._shared.manifest:
            raise StoreGone(self._link.where)

    def _by_partition(self, users: Sequence[str]) -> list[tuple[Tag, list[str]]]:
        groups: dict[int, list[str]] = {}
        for user in users:
            groups.setdefault(partition_of(user, self.partitions), []).append(user)
        return [(self._tags[partition], names) for partition, names in groups.items()]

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

    def commit(self, commits: Sequence[Commit]) -> list[bool]:
        stamp = secrets.token_hex(8)
        return [bool(applied) for applied in self._link.run([self._commit_call(commit, stamp) for commit in commits])]

    def _commit_call(self, commit: Commit, stamp: str) -> Call:
        keys = [*_USER_KEYS, "head", "totals", "feed", "snapshots", *[PROFILE + record.user for record in commit.users]]
        arguments = chain((stamp, commit.change), growth(commit), *zip(*commit.users, strict=True))
        return self._tags[commit.partition].script(scripts.COMMIT, keys, arguments)

    @contextmanager
    def snapshot(self, partition: int) -> Iterator[Snapshot]:
        tag, key = self._tags[partition], f"snapshot:{secrets.token_hex(8)}"
        offset = int(self._link.one(tag.script(scripts.OPEN_SNAPSHOT, [key, "snapshots", "head"], [SNAPSHOT_SECONDS])))
        try:
            yield Snapshot(offset, self._scan(tag, key, offset))
        finally:
            with suppress(Unavailable):  # It expires by itself.
                self._link.one(tag.script(scripts.CLOSE_SNAPSHOT, [key, "snapshots"]))

    def _scan(self, tag: Tag, key: str, offset: int) -> Iterator[list[UserRecord]]:
        def step(script: str, keys: Sequence[str], *arguments: Any) -> Any:
            reply = self._link.one(tag.script(script, [key, *keys], (SNAPSHOT_SECONDS, *arguments)))
            if reply is None:
                raise Unavailable(f"{self._link.where} dropped a snapshot of users while it was being read; try again")
            return reply

        read = 0
        while read < offset:
            through, entries = step(scripts.SCAN_SNAPSHOT, _USER_KEYS, read, SNAPSHOT_CHUNK, tag.start + PROFILE)
            read = int(through)
            if entries:
                yield _records(entries)
        span = SNAPSHOT_CHUNK * _FIELDS
        for first in count(2, span):
            if not (entries := step(scripts.OVERWRITTEN_USERS, (), first, first + span - 1)):
                return
            yield _records(entries)

    def sample_users(self, limit: int) -> list[str]:
        return self._names("versions", "+inf", limit)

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
        _, version = self.read_profiles([])
        return version

    def read_items(self, after: int, limit: int) -> list[ItemRecord]:
        columns = self._on_shared(scripts.READ_ITEMS, _ITEM_KEYS, (after, limit))
        return [ItemRecord(int(key), int(version), data) for key, version, data in zip(*columns, strict=True)]

    def write_items(self, items: Mapping[int, bytes], expected: int) -> bool:
        arguments = chain([expected], *items.items())
        return bool(self._on_shared(scripts.WRITE_ITEMS, [*_ITEM_KEYS, "catalogue-version"], arguments))

    def purge_items(self, versions: Mapping[int, int]) -> None:
        self._on_shared(scripts.PURGE_ITEMS, _ITEM_KEYS, chain(*versions.items()))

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
