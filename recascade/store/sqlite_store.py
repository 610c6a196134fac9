"""The embedded back end: one SQLite database and a folder of files, in one directory."""

import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from recascade.contracts.ids import SESSION, USER
from recascade.store.common import check_unbroken, only_visitors, totals_change, unread_spans
from recascade.store.config import StoreConfig
from recascade.store.folder import Folder, no_such_file, taking_turns
from recascade.store.protocol import STAMP_BITS, Commit, FeedEntry, ItemRecord, Snapshot, Totals, UserRecord
from recascade.store.sqlite_link import SqliteLink, in_bulk
from recascade.store.sqlite_schema import OFFSET_BITS, format_of, open_database, raise_format
from recascade.store.sqlite_scrub import rewrite_users

SNAPSHOT_CHUNK = 1000

# A user's columns, with what has been appended to them.
_APPENDED = "(SELECT CAST(group_concat(data, '') AS BLOB) FROM appended WHERE user = id)"
_PROFILE = f"iif(EXISTS (SELECT 1 FROM appended WHERE user = id), CAST(profile || {_APPENDED} AS BLOB), profile)"
_VERSION = "coalesce((SELECT max(version) FROM appended WHERE user = id), version)"
_EXPIRY = """coalesce(
    (SELECT nullif(expires_at, 0) FROM appended WHERE user = id ORDER BY version LIMIT 1), expires_at)"""
_NUMBERS = f"{_VERSION} AS version, {_EXPIRY} AS expires_at"

# CROSS JOIN fixes the order of the loops: the given rows outside, a lookup by index inside.
_NAMED = "FROM ({rows}) CROSS JOIN users ON name = column2"
_READ_PROFILE = f"SELECT (SELECT {_PROFILE} FROM users WHERE name = ?), version FROM catalogue"
# LIMIT keeps SQLite from copying a subquery into each place where `gather` uses its column.
_READ_PROFILES = f"SELECT column1 AS place, {_PROFILE} AS profile {_NAMED} LIMIT -1"
_READ_USERS = f"SELECT column1 AS place, {_NUMBERS}, {_PROFILE} AS profile, log {_NAMED} LIMIT -1"
_READ_APPENDED = f"""
    SELECT column1 AS place, {_NUMBERS}, coalesce({_APPENDED}, x'') AS profile, x'' AS log {_NAMED} LIMIT -1"""
_CONFLICTS = f"""
    SELECT DISTINCT column1 AS part FROM ({{rows}})
    WHERE column3 != coalesce((SELECT {_VERSION} FROM users WHERE name = column2), 0)"""
_EXPIRED = f"""
    SELECT name FROM users WHERE expires_at > 0 AND expires_at <= ? AND expires_at = {_EXPIRY}
    UNION
    SELECT name FROM appended CROSS JOIN users ON id = user WHERE appended.expires_at > 0 AND appended.expires_at <= ?
    LIMIT ?"""
_DROP_APPENDED = "DELETE FROM appended WHERE user IN (SELECT id FROM ({rows}) CROSS JOIN users ON name = column1)"
_PUT_APPENDED = """
    INSERT INTO appended SELECT id, column2, column3, column4 FROM ({rows}) CROSS JOIN users ON name = column1"""
_PUT_USERS = """
    INSERT INTO users (name, part, version, expires_at, profile, log) SELECT * FROM ({rows}) WHERE column1 NOT NULL
    ON CONFLICT (name) DO UPDATE
    SET version = excluded.version, expires_at = excluded.expires_at, profile = excluded.profile, log = excluded.log"""
_PUT_ENTRIES = "INSERT INTO feed SELECT * FROM ({rows}) WHERE column1 NOT NULL"
_ADVANCE = """
    UPDATE parts SET head = head + 1, users = users + column2, sessions = sessions + column3, events = events + column4
    FROM ({rows}) WHERE part = column1"""
_SCAN = f"""
    SELECT id, {_NUMBERS}, CAST(name AS BLOB) AS name, {_PROFILE} AS profile, log FROM users
    WHERE part = ? AND id > ? ORDER BY id LIMIT ?"""
_READ_FEED = "SELECT id, change FROM ({rows}) CROSS JOIN feed ON id BETWEEN column1 AND column2"
_READ_ITEMS = "SELECT version, key, data FROM items WHERE version > ? ORDER BY version LIMIT ?"
_PUT_ITEMS = "REPLACE INTO items (version, key, data) SELECT * FROM ({rows}) WHERE column1 NOT NULL"
_PURGE_ITEMS = """
    DELETE FROM items WHERE version IN (
        SELECT version FROM ({rows}) CROSS JOIN items ON key = column1 AND version = column2)"""


def _feed_id(partition: int, offset: int) -> int:
    return partition << OFFSET_BITS | offset


def _heads(link: SqliteLink) -> list[int]:
    return [head for _, head in sorted(link.gather("SELECT part, head FROM parts", (), ("part", "head")))]


def _catalogue_version(link: SqliteLink) -> int:
    return link.run("SELECT version FROM catalogue")[0][0]


def _document(link: SqliteLink, name: str) -> bytes | None:
    return link.run("SELECT (SELECT value FROM documents WHERE name = ?)", (name,))[0][0]


def _scan(link: SqliteLink, partition: int) -> Iterator[list[UserRecord]]:
    last = 0
    while rows := link.gather(
        _SCAN, (partition, last, SNAPSHOT_CHUNK), ("id", "version", "expires_at"), ("name", "profile", "log")
    ):
        last = max(row[0] for row in rows)
        yield [UserRecord(name.decode(), version, profile, log, end) for _, version, end, name, profile, log in rows]


class SqliteStore:
    """See `Store` for what each method promises."""

    local = True
    most_users = sys.maxsize

    def __init__(self, directory: Path, config: StoreConfig) -> None:
        self._database = open_database(directory, config)
        self._files_directory = directory / "files"
        self._files = Folder(self._files_directory)
        self.partitions = len(self.heads())

    @property
    def format(self) -> int:
        return format_of(self._database.link())

    def close(self) -> None:
        self._database.close()

    def raise_format(self) -> None:
        raise_format(self._database)

    def size(self) -> tuple[int, int | None]:
        return self._database.used_bytes()[0], shutil.disk_usage(self._database.path).free

    def read_profiles(self, users: Sequence[str]) -> tuple[list[bytes | None], int]:
        link = self._database.link()
        if len(users) == 1:
            ((profile, version),) = link.run(_READ_PROFILE, users)
            return [profile], version << STAMP_BITS
        profiles: list[bytes | None] = [None] * len(users)
        for query, parameters in in_bulk(_READ_PROFILES, list(enumerate(users))):
            for place, profile in link.gather(query, parameters, ("place",), ("profile",)):
                profiles[place] = profile
        return profiles, self.catalogue_revision()

    def read_users(self, users: Sequence[str]) -> list[UserRecord | None]:
        return self._read(_READ_USERS, users)

    def read_appended(self, lengths: Mapping[str, int]) -> list[UserRecord | None]:
        return self._read(_READ_APPENDED, list(lengths))

    def _read(self, sql: str, users: Sequence[str]) -> list[UserRecord | None]:
        link = self._database.link()
        records: list[UserRecord | None] = [None] * len(users)
        for query, parameters in in_bulk(sql, list(enumerate(users))):
            rows = link.gather(query, parameters, ("place", "version", "expires_at"), ("profile", "log"))
            for place, version, expires_at, profile, log in rows:
                records[place] = UserRecord(users[place], version, profile, log, expires_at)
        return records

    def commit(self, commits: Sequence[Commit]) -> list[bool]:
        expected = [
            (commit.partition, record.user, record.version)
            for commit in commits
            for record in (*commit.users, *commit.appends)
        ]
        with self._database.write() as link:
            refused = {
                partition
                for query, parameters in in_bulk(_CONFLICTS, expected)
                for (partition,) in link.gather(query, parameters, ("part",))
            }
            self._apply(link, [commit for commit in commits if commit.partition not in refused])
        return [commit.partition not in refused for commit in commits]

    def _apply(self, link: SqliteLink, commits: Sequence[Commit]) -> None:
        heads = _heads(link)
        written, deleted, replaced, appended, entries = [], [], [], [], []
        for partition, users, change, _, appends, _ in commits:
            offset = heads[partition] + 1
            entries.append((_feed_id(partition, offset), change))
            appended += [(user, offset, expires_at, data) for user, _, data, _, expires_at in appends]
            replaced += [(record.user,) for record in users if record.version]
            for user, _, profile, log, expires_at in users:
                if profile:
                    written.append((user, partition, offset, expires_at, profile, log))
                else:
                    deleted.append((user,))
        link.run_bulk(_DROP_APPENDED, replaced)
        link.run_bulk(_PUT_APPENDED, appended)
        link.run_bulk(_PUT_USERS, written)
        link.run_bulk("DELETE FROM users WHERE name IN ({rows})", deleted)
        link.run_bulk(_PUT_ENTRIES, entries)
        link.run_bulk(_ADVANCE, [(commit.partition, *totals_change(commit)) for commit in commits])
        if deleted or any(commit.events < 0 for commit in commits):
            self._database.scrub_after_write()

    @contextmanager
    def snapshot(self, partition: int, everything: bool = False) -> Iterator[Snapshot]:
        # Its own connection, so that this thread's other calls neither join the transaction nor see the past.
        link = self._database.connect()
        with link.transaction("BEGIN"):
            chunks = _scan(link, partition)
            yield Snapshot(_heads(link)[partition], chunks if everything else only_visitors(chunks))

    def sample_users(self, limit: int) -> list[str]:
        query = "SELECT name FROM users WHERE substr(name, 1, 2) IN (?, ?) ORDER BY id LIMIT ?"
        return [name for (name,) in self._database.link().run(query, (USER, SESSION, limit))]

    def expired_users(self, now: int, limit: int) -> list[str]:
        return [name for (name,) in self._database.link().run(_EXPIRED, (now, now, limit))]

    def totals(self) -> Totals:
        return Totals(*self._database.link().run("SELECT sum(users), sum(sessions), sum(events) FROM parts")[0])

    def heads(self) -> list[int]:
        return _heads(self._database.link())

    def read_feed(self, after: Sequence[int], limit: int) -> list[FeedEntry]:
        link = self._database.link()
        spans = unread_spans(after, _heads(link), limit)
        ranges = [(_feed_id(partition, first), _feed_id(partition, last)) for partition, first, last in spans]
        entries = sorted(
            FeedEntry(feed_id >> OFFSET_BITS, feed_id % (1 << OFFSET_BITS), change)
            for query, parameters in in_bulk(_READ_FEED, ranges)
            for feed_id, change in link.gather(query, parameters, ("id",), ("change",))
        )
        check_unbroken(entries, spans)
        return entries

    def trim_feed(self, through: Sequence[int]) -> None:
        # A transaction for each partition, so that a long trim lets other writers in.
        for partition, offset in enumerate(through):
            with self._database.write() as link:
                link.run(
                    "DELETE FROM feed WHERE id BETWEEN ? AND ?", (_feed_id(partition, 0), _feed_id(partition, offset))
                )

    def scrub(self) -> None:
        with taking_turns(self._files_directory):
            rewrite_users(self._database)

    def catalogue_version(self) -> int:
        return _catalogue_version(self._database.link())

    def catalogue_revision(self) -> int:
        """The file loses no write while a process has it open, so versions need no stamp."""
        return self.catalogue_version() << STAMP_BITS

    def has_revision(self, revision: int) -> bool:
        return revision <= self.catalogue_revision()

    def read_items(self, after: int, limit: int) -> list[ItemRecord]:
        rows = self._database.link().gather(_READ_ITEMS, (after, limit), ("version", "key"), ("data",))
        return [ItemRecord(key, version, data) for version, key, data in sorted(rows)]

    def write_items(self, items: Mapping[int, bytes], expected: int) -> bool:
        rows = [(version, key, data) for version, (key, data) in enumerate(items.items(), expected + 1)]
        with self._database.write() as link:
            if _catalogue_version(link) != expected:
                return False
            link.run_bulk(_PUT_ITEMS, rows)
            link.run("UPDATE catalogue SET version = ?", (expected + len(rows),))
        return True

    def purge_items(self, versions: Mapping[int, int]) -> None:
        with self._database.write() as link:
            link.run_bulk(_PURGE_ITEMS, list(versions.items()))

    def read_document(self, name: str) -> bytes | None:
        return _document(self._database.link(), name)

    def swap_document(self, name: str, expected: bytes | None, value: bytes | None) -> bool:
        with self._database.write() as link:
            if _document(link, name) != expected:
                return False
            if value is None:
                link.run("DELETE FROM documents WHERE name = ?", (name,))
            else:
                link.run("REPLACE INTO documents VALUES (?, ?)", (name, value))
        return True

    def list_documents(self, prefix: str) -> dict[str, bytes]:
        # No UTF-8 text holds the byte FF, so this range is exactly the names with that prefix.
        query = "SELECT name, value FROM documents WHERE name >= ? AND name < CAST(? AS TEXT)"
        return dict(self._database.link().run(query, (prefix, prefix.encode() + b"\xff")))

    def put_file(self, name: str, source: Path) -> None:
        self._files.put(name, source)

    def get_file(self, name: str) -> Path:
        path = self._files.path(name)
        if not path.exists():
            raise no_such_file(name)
        return path

    def delete_file(self, name: str) -> None:
        self._files.delete(name)

    def list_files(self) -> list[str]:
        return self._files.names()
