"""The embedded store's tables, and creating or checking them."""

import secrets
import sqlite3
from pathlib import Path

from recascade.contracts.errors import FailedPrecondition
from recascade.store.common import check_format
from recascade.store.config import StoreConfig
from recascade.store.folder import disk_errors, taking_turns
from recascade.store.protocol import FORMAT
from recascade.store.sqlite_link import FENCE, Database, SqliteLink

FILE_NAME = "recascade.db"
APPLICATION_ID = int.from_bytes(b"Rcsc")
OLDEST_SQLITE = (3, 37)
"""The first with STRICT tables. Its `group_concat` also keeps zero bytes, which our queries need."""
OFFSET_BITS = 48
"""A feed row's id is its partition and then this many bits of offset."""

_APPENDED = """appended (
    user INTEGER NOT NULL, version INTEGER NOT NULL, expires_at INTEGER NOT NULL, data BLOB NOT NULL,
    PRIMARY KEY (user, version)) STRICT, WITHOUT ROWID"""
"""What has been added to a profile since its row in `users` was written, which SQLite can only do whole."""
_FORMAT_2 = (
    f"CREATE TABLE main.{_APPENDED}",
    "CREATE INDEX main.appended_by_expiry ON appended (expires_at) WHERE expires_at > 0",
    "PRAGMA user_version = 2",
)
_FORMAT_1 = (
    """CREATE TABLE parts (
        part INTEGER PRIMARY KEY, head INTEGER NOT NULL DEFAULT 0, users INTEGER NOT NULL DEFAULT 0,
        sessions INTEGER NOT NULL DEFAULT 0, events INTEGER NOT NULL DEFAULT 0) STRICT""",
    "CREATE TABLE feed (id INTEGER PRIMARY KEY, change BLOB NOT NULL) STRICT",
    "CREATE TABLE items (version INTEGER PRIMARY KEY, key INTEGER NOT NULL UNIQUE, data BLOB NOT NULL) STRICT",
    "CREATE TABLE catalogue (version INTEGER NOT NULL) STRICT",
    "INSERT INTO catalogue VALUES (0)",
    "CREATE TABLE documents (name TEXT PRIMARY KEY, value BLOB NOT NULL) STRICT",
    f"PRAGMA application_id = {APPLICATION_ID}",
)
_FENCED = (
    "UPDATE ON parts",
    "DELETE ON feed",
    "UPDATE ON catalogue",
    "DELETE ON items",
    "INSERT ON documents",
    "DELETE ON documents",
)
"""Every transaction of format 1 does one of these."""


def create_users(link: SqliteLink, table: str) -> None:
    # The log comes last, so that reading a profile stops short of the log's overflow pages.
    link.run(f"""CREATE TABLE {table} (
        id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, part INTEGER NOT NULL, version INTEGER NOT NULL,
        expires_at INTEGER NOT NULL, profile BLOB NOT NULL, log BLOB NOT NULL) STRICT""")
    # Indexes keep their names when their table takes another's place, so each table's must differ.
    serial = secrets.token_hex(4)
    link.run(f"CREATE INDEX users_by_part_{serial} ON {table} (part)")
    link.run(f"CREATE INDEX users_by_expiry_{serial} ON {table} (expires_at) WHERE expires_at > 0")


def format_of(link: SqliteLink) -> int:
    return link.run("PRAGMA user_version")[0][0]


def raise_format(database: Database) -> None:
    database.reconnect("")
    with database.write() as link:
        if format_of(link) < FORMAT:
            for statement in _FORMAT_2:
                link.run(statement)
            # Compiling a trigger looks its function up, so these need never run.
            for number, write in enumerate(_FENCED):
                link.run(f"CREATE TRIGGER fence_{number} BEFORE {write} WHEN 0 BEGIN SELECT {FENCE}(); END")


def open_database(directory: Path, config: StoreConfig) -> Database:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise FailedPrecondition(
            f"the embedded store needs SQLite {'.'.join(map(str, OLDEST_SQLITE))} or later, and this Python has "
            f"{sqlite3.sqlite_version}; use a newer Python build, or Redis"
        )
    database = Database(directory / FILE_NAME, config.lock_seconds)
    with disk_errors(f"open the store at {directory}"):
        if directory.exists() and not directory.is_dir():
            raise FailedPrecondition(f"the store {directory} is a file; give a directory, which need not exist yet")
        # The switch to WAL fails rather than waits for a lock, so processes that start together must not race.
        with taking_turns(directory):
            _create_or_check(database, config.partitions)
    return database


def _create_or_check(database: Database, partitions: int) -> None:
    # Closing any descriptor of an open database would drop this process's locks on it, so touch only a new one.
    if not database.path.exists():
        database.path.touch(mode=0o600)
    link = database.link()
    ((application, found, tables),) = link.run(
        "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"
    )
    if application == APPLICATION_ID:
        check_format(found, f"the store at {database.path.parent}")
        if found < FORMAT:  # It is read as it stands, with nothing appended.
            database.reconnect(f"CREATE TEMP TABLE {_APPENDED};")
        return
    if application or tables:
        raise FailedPrecondition(f"{database.path} is another program's database; give a different directory")
    link.run("PRAGMA journal_mode = WAL")
    with database.write():
        create_users(link, "users")
        for statement in (*_FORMAT_1, *_FORMAT_2):
            link.run(statement)
        for partition in range(partitions):
            link.run("INSERT INTO parts (part) VALUES (?)", (partition,))
