"""Connections to the embedded database, and statements that carry many rows in one call.

Python's sqlite3 gives up the GIL for every row and column that it reads and every statement that it runs. Beside a
busy event loop, getting it back costs far more than the work, so rows go in and come out in bulk.
"""

import fcntl
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from itertools import accumulate, chain, pairwise
from pathlib import Path
from typing import Any

import msgspec

from recascade.contracts.errors import DataLoss, RecascadeError, Unavailable
from recascade.store.common import check_format
from recascade.store.folder import disk_errors

ROWS_PER_STATEMENT = 1024
SCRUB_WAIT_MS = 20
"""How long emptying the write-ahead log waits for readers. Writers wait behind it."""
SCRUB_RETRY_SECONDS = 1.0
FENCE = "this_store_was_migrated_so_stop_this_older_recascade"
"""An SQL function that only this version defines. A migrated store's triggers name it, so older writes fail."""
_POLL_SECONDS = 0.0003

_PRAGMAS = """
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;
    PRAGMA cache_size = -49152;
    PRAGMA wal_autocheckpoint = 2048;
    PRAGMA journal_size_limit = 67108864;
"""


def _explained(error: sqlite3.Error, path: Path) -> RecascadeError | sqlite3.Error:
    """The error for a user, or the same one if it is a bug of ours."""
    match getattr(error, "sqlite_errorcode", 0) & 0xFF:
        case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED | sqlite3.SQLITE_PROTOCOL:
            return _locked(path)
        case sqlite3.SQLITE_FULL:
            return Unavailable(f"the disk that holds {path} is full; free some space")
        case sqlite3.SQLITE_IOERR | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_READONLY | sqlite3.SQLITE_PERM:
            return Unavailable(f"cannot use {path}: {error}; check the disk's free space and the file's permissions")
        case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
            return DataLoss(f"{path} is corrupt ({error}); restore a backup into a new directory")
    return error


def _locked(path: Path) -> Unavailable:
    return Unavailable(f"{path} is locked by another writer; try again, or raise the store's lock_seconds")


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def in_bulk(sql: str, rows: Sequence[Sequence[Any]]) -> Iterator[tuple[str, list[Any]]]:
    """Statements and their parameters, with `rows` in place of {rows}.

    Rows of NULLs, which `sql` must ignore, pad each to a power of two, so that few statements are ever compiled.
    """
    for start in range(0, len(rows), ROWS_PER_STATEMENT):
        part = rows[start : start + ROWS_PER_STATEMENT]
        count, width = 1 << (len(part) - 1).bit_length(), len(part[0])
        padding = [None] * ((count - len(part)) * width)
        yield _with_placeholders(sql, count, width), [*chain.from_iterable(part), *padding]


@cache
def _with_placeholders(sql: str, count: int, width: int) -> str:
    row = f"({','.join('?' * width)})"
    return sql.format(rows="VALUES " + ",".join([row] * count))


@cache
def _as_one_row(query: str, numbers: tuple[str, ...], blobs: tuple[str, ...]) -> str:
    lists = [f"group_concat({column})" for column in (*numbers, *(f"length({blob})" for blob in blobs))]
    joined = [f"CAST(group_concat({blob}, '') AS BLOB)" for blob in blobs]
    return f"SELECT {', '.join(lists + joined)} FROM ({query})"


class SqliteLink:
    """One connection. It closes when its last user lets go, so no thread can close it under another."""

    def __init__(self, path: Path, lock_seconds: float, setup: str) -> None:
        self._path = path
        try:
            self._connection = sqlite3.connect(
                f"{path.as_uri()}?mode=rw",
                uri=True,
                timeout=lock_seconds,
                isolation_level=None,
                check_same_thread=False,
                cached_statements=256,
            )
            self._connection.create_function(FENCE, 0, int)
            self._connection.executescript(_PRAGMAS + setup)
        except sqlite3.Error as error:
            raise _explained(error, path) from None

    def __del__(self) -> None:
        with suppress(AttributeError):  # It never opened.
            self._connection.close()

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        try:
            return self._connection.execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise _explained(error, self._path) from None

    def run_bulk(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        for statement, parameters in in_bulk(sql, rows):
            self.run(statement, parameters)

    def gather(
        self, query: str, parameters: Sequence[Any], numbers: tuple[str, ...], blobs: tuple[str, ...] = ()
    ) -> list[Any]:
        """The rows of a query whose columns are `numbers` and then `blobs`, fetched as one row and taken apart."""
        try:
            (row,) = self.run(_as_one_row(query, numbers, blobs), parameters)
        except sqlite3.DataError:  # Together they pass SQLite's limit on one value, a gigabyte.
            return self.run(query, parameters)
        if row[0] is None:
            return []
        listed = len(numbers) + len(blobs)
        columns = [msgspec.json.decode(f"[{text}]") for text in row[:listed]]
        for column, joined in enumerate(row[listed:], len(numbers)):
            joined = joined or b""
            columns[column] = [joined[start:end] for start, end in pairwise(accumulate(columns[column], initial=0))]
        return list(zip(*columns, strict=True))

    @contextmanager
    def transaction(self, begin: str) -> Iterator[None]:
        self.run(begin)
        try:
            yield
            self.run("COMMIT")
        finally:
            if self._connection.in_transaction:
                self.run("ROLLBACK")


class Database:
    """A connection for each thread, and one writer at a time."""

    def __init__(self, path: Path, lock_seconds: float) -> None:
        self.path = path
        self._lock_seconds = lock_seconds
        self._threads = threading.local()
        self._setup = ""
        self._closed = False
        # SQLite waits for its own lock by sleeping and polling. Threads of one process queue here instead.
        self._writer = threading.Lock()
        self._scrub_at: float | None = None

    def close(self) -> None:
        self._closed = True
        self.reconnect("")

    def reconnect(self, setup: str) -> None:
        """From now on each thread has a new connection, which has run that SQL."""
        self._setup, self._threads = setup, threading.local()

    def connect(self) -> SqliteLink:
        if self._closed:
            raise Unavailable("the store is closed")
        return SqliteLink(self.path, self._lock_seconds, self._setup)

    def link(self) -> SqliteLink:
        try:
            return self._threads.link
        except AttributeError:
            link = self._threads.link = self.connect()
            return link

    @contextmanager
    def write(self) -> Iterator[SqliteLink]:
        link = self.link()
        with self._sole_writer():
            with link.transaction("BEGIN IMMEDIATE"):
                check_format(link.run("PRAGMA user_version")[0][0], f"the store at {self.path.parent}")
                yield link
            if self._scrub_at is not None and self._scrub_at <= time.monotonic():
                self._scrub(link)

    @contextmanager
    def _sole_writer(self) -> Iterator[None]:
        """SQLite before 3.51.3 can corrupt a database if one connection commits while another checkpoints.

        That is its "WAL-reset bug". A checkpoint runs inside a COMMIT, but after SQLite has let go of its own write
        lock, so this lock keeps every other thread and process out until both are over.
        """
        deadline = time.monotonic() + self._lock_seconds
        with ExitStack() as held:
            if not self._writer.acquire(timeout=self._lock_seconds):
                raise _locked(self.path)
            held.callback(self._writer.release)
            with disk_errors(f"write to {self.path}"):
                descriptor = os.open(f"{self.path}-lock", os.O_RDONLY | os.O_CREAT, 0o600)
            held.callback(os.close, descriptor)
            while not _try_lock(descriptor):
                if time.monotonic() > deadline:
                    raise _locked(self.path)
                time.sleep(_POLL_SECONDS)
            yield

    def used_bytes(self) -> tuple[int, int]:
        """The bytes of the file that are in use, and those that are free for reuse."""
        return self.link().run(
            "SELECT (page_count - freelist_count) * page_size, freelist_count * page_size "
            "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        )[0]

    def scrub_after_write(self) -> None:
        """Empty the write-ahead log when this write ends: `secure_delete` leaves old copies of pages there."""
        self._scrub_at = self._scrub_at or time.monotonic()

    def _scrub(self, link: SqliteLink) -> None:
        self._scrub_at = time.monotonic() + SCRUB_RETRY_SECONDS
        link.run(f"PRAGMA busy_timeout = {SCRUB_WAIT_MS}")
        # The write is already durable, so a long reader or a full disk only puts this off to a later write.
        with suppress(Unavailable):
            ((busy, _, _),) = link.run("PRAGMA wal_checkpoint(TRUNCATE)")
            if not busy:
                self._scrub_at = None
        link.run(f"PRAGMA busy_timeout = {round(self._lock_seconds * 1000)}")
