"""The embedded back end: one SQLite database and a folder of files, in one directory."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from recascade.store.config import StoreConfig
from recascade.store.folder import Folder, no_such_file, taking_turns
from recascade.store.protocol import Commit, FeedEntry, ItemRecord, Snapshot, Totals, UserRecord
from recascade.store.rules import check_unbroken, growth, unread_spans
from recascade.store.sqlite_link import Link, in_bulk
from recascade.store.sqlite_schema import OFFSET_BITS, open_database
from recascade.store.sqlite_scrub import rewrite_users

SNAPSHOT_CHUNK = 1000

# CROSS JOIN fixes the order of the loops: the given rows outside, a lookup by index inside.
_READ_PROFILE = "SELECT (SELECT profile FROM users WHERE name = ?), version FROM catalogue"
_READ_PROFILES = "SELECT column1 AS place, profile FROM ({rows}) CROSS JOIN users ON name = column2"
_READ_USERS = """
    SELECT column1 AS place, version, expires_at, profile, log FROM ({rows}) CROSS JOIN users ON name = column2"""
_CONFLICTS = """
    SELECT DISTINCT column1 AS part FROM ({rows})
    WHERE column3 != coalesce((SELECT version FROM users WHERE name = column2), 0)"""
_PUT_USERS = """
    INSERT INTO users (name, part, version, expires_at, profile, log) SELECT * FROM ({rows}) WHERE column1 NOT NULL
    ON CONFLICT (name) DO UPDATE
    SET version = excluded.version, expires_at = excluded.expires_at, profile = excluded.profile, log = excluded.log"""
_APPEND = "INSERT INTO feed SELECT * FROM ({rows}) WHERE column1 NOT NULL"
_ADVANCE = """
    UPDATE parts SET head = head + 1, users = users + column2, sessions = sessions + column3, events = events + column4
    FROM ({rows}) WHERE part = column1"""
_SCAN = """
    SELECT id, version, expires_at, CAST(name AS BLOB) AS name, profile, log FROM users
    WHERE part = ? AND id > ? ORDER BY id LIMIT ?"""
_READ_FEED = "SELECT id, change FROM ({rows}) CROSS JOIN feed ON id BETWEEN column1 AND column2"
_READ_ITEMS = "SELECT version, key, data FROM items WHERE version > ? ORDER BY version LIMIT ?"
_PUT_ITEMS = "REPLACE INTO items (version, key, data) SELECT * FROM ({rows}) WHERE column1 NOT NULL"
_PURGE_ITEMS = """
    DELETE FROM items WHERE version IN (
        SELECT version FROM ({rows}) CROSS JOIN items ON key = column1 AND version = column2)"""


def _feed_id(partition: int, offset: int) -> int:
    return partition << OFFSET_BITS | offset


def _heads(link: Link) -> list[int]:
    return [head for _, head in sorted(link.gather("SELECT part, head FROM parts", (), ("part", "head")))]


def _catalogue_version(link: Link) -> int:
    return link.run("SELECT version FROM catalogue")[0][0]


def _document(link: Link, name: str) -> bytes | None:
    return link.run("SELECT (SELECT value FROM documents WHERE name = ?)", (name,))[0][0]


def _scan(link: Link, partition: int) -> Iterator[list[UserRecord]]:
    last = 0
    while rows := link.gather(
        _SCAN, (partition, last, SNAPSHOT_CHUNK), ("id", "version", "expires_at"), ("name", "profile", "log")
    ):
        last = max(row[0] for row in rows)
        yield [UserRecord(name.decode(), version, profile, log, end) for _, version, end, name, profile, log in rows]


class SqliteStore:
    """See `Store` for what each method promises."""

    local = True

    def __init__(self, directory: Path, config: StoreConfig) -> None:
        self._database = open_database(directory, config)
        self._files_directory = directory / "files"
        self._files = Folder(self._files_directory)
        self.partitions = len(self.heads())

    def close(self) -> None:
        self._database.close()

    def read_profiles(self, users: Sequence[str]) -> tuple[list[bytes | None], int]:
        link = self._database.link()
        if len(users) == 1:
            ((profile, version),) = link.run(_READ_PROFILE, users)
            return [profile], version
        profiles: list[bytes | None] = [None] * len(users)
        for query, parameters in in_bulk(_READ_PROFILES, list(enumerate(users))):
            for place, profile in link.gather(query, parameters, ("place",), ("profile",)):
                profiles[place] = profile
        return profiles, _catalogue_version(link)

    def read_users(self, users: Sequence[str]) -> list[UserRecord | None]:
        link = self._database.link()
        records: list[UserRecord | None] = [None] * len(users)
        for query, parameters in in_bulk(_READ_USERS, list(enumerate(users))):
            rows = link.gather(query, parameters, ("place", "version", "expires_at"), ("profile", "log"))
            for place, version, expires_at, profile, log in rows:
                records[place] = UserRecord(users[place], version, profile, log, expires_at)
        return records

    def commit(self, commits: Sequence[Commit]) -> list[bool]:
        expected = [(commit.partition, record.user, record.version) for commit in commits for record in commit.users]
        with self._database.write() as link:
            refused = {
                partition
                for query, parameters in in_bulk(_CONFLICTS, expected)
                for (partition,) in link.gather(query, parameters, ("part",))
            }
            self._apply(link, [commit for commit in commits if commit.partition not in refused])
        return [commit.partition not in refused for commit in commits]

    def _apply(self, link: Link, commits: Sequence[Commit]) -> None:
        heads = _heads(link)
        written, deleted, entries = [], [], []
        for partition, users, change, _ in commits:
            offset = heads[partition] + 1
            entries.append((_feed_id(partition, offset), change))
            for user, _, profile, log, expires_at in users:
                if profile:
                    written.append((user, partition, offset, expires_at, profile, log))
                else:
                    deleted.append((user,))
        link.run_bulk(_PUT_USERS, written)
        link.run_bulk("DELETE FROM users WHERE name IN ({rows})", deleted)
        link.run_bulk(_APPEND, entries)
        link.run_bulk(_ADVANCE, [(commit.partition, *growth(commit)) for commit in commits])
        if deleted or any(commit.events < 0 for commit in commits):
            self._database.scrub_after_write()

    @contextmanager
    def snapshot(self, partition: int) -> Iterator[Snapshot]:
        # Its own connection, so that this thread's other calls neither join the transaction nor see the past.
        link = self._database.connect()
        with link.transaction("BEGIN"):
            yield Snapshot(_heads(link)[partition], _scan(link, partition))

    def sample_users(self, limit: int) -> list[str]:
        return [name for (name,) in self._database.link().run("SELECT name FROM users LIMIT ?", (limit,))]

    def expired_users(self, now: int, limit: int) -> list[str]:
        query = "SELECT name FROM users WHERE expires_at > 0 AND expires_at <= ? LIMIT ?"
        return [name for (name,) in self._database.link().run(query, (now, limit))]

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
