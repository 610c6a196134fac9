"""What is particular to the embedded store: its files, other processes, and the disk's faults."""

import random
import sqlite3
import stat
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from itertools import count
from types import SimpleNamespace

import pytest

from recascade.contracts.errors import DataLoss, FailedPrecondition, InvalidArgument, Unavailable
from recascade.contracts.ids import partition_of
from recascade.store import sqlite_link, sqlite_scrub
from tests.store.support import all_users, put

WRITER = """
import sys
from recascade.contracts.ids import partition_of
from recascade.store import open_store
from recascade.store.protocol import Commit, UserRecord

store = open_store(sys.argv[1])
for _ in range(int(sys.argv[3])):
    while True:
        old = store.read_users(["u:a"])[0] or UserRecord("u:a", 0, b"p", b"")
        new = old._replace(log=old.log + sys.argv[2].encode())
        if store.commit([Commit(partition_of("u:a", 16), [new], b"change", 1)])[0]:
            break
    print(flush=True)
"""


@pytest.fixture
def directory(tmp_path):
    return tmp_path / "a store?#%"


def writer(directory, letter, writes):
    return subprocess.Popen([sys.executable, "-c", WRITER, directory, letter, str(writes)], stdout=subprocess.PIPE)


def by_hand(directory):
    return closing(sqlite3.connect(directory / "recascade.db", isolation_level=None))


def size(directory):
    with by_hand(directory) as connection:
        return connection.execute("PRAGMA page_count").fetchone()[0]


def on_disk(directory, text):
    # From another process: closing a descriptor here would drop this process's locks on the database.
    return subprocess.run(["grep", "-rqa", text, directory], check=False).returncode == 0


def test_two_processes_share_a_new_store_and_kill_9_loses_no_answered_write(opener, directory):
    with ExitStack() as stack:
        killed, spared = (stack.enter_context(writer(directory, *job)) for job in (("k", 20_000), ("s", 50)))
        answered = len(killed.stdout.read(50))
        killed.kill()
        answered += len(killed.stdout.read())
        assert spared.wait() == 0
    store = opener(directory)
    (record,) = store.read_users(["u:a"])
    assert record.log.count(b"s") == 50
    assert 50 <= answered <= record.log.count(b"k") <= answered + 1
    assert len(record.log) == store.totals().events == len(store.read_feed([0] * 16, 10**6))


def test_only_the_owner_can_read_the_store(opener, directory, tmp_path):
    (tmp_path / "model").write_bytes(b"model")
    opener(directory).put_file("model", tmp_path / "model")
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in [directory, *directory.rglob("*")]}
    assert {"recascade.db", "recascade.db-wal", "model.bin"} < modes.keys()
    assert not any(mode & 0o077 for mode in modes.values())


def test_a_deleted_users_bytes_leave_the_database_and_its_log(opener, directory):
    store = opener(directory)
    put(store, {f"u:{n}": b"other" * 20 for n in range(500)} | {"u:secret-name": b"secret-first" * 900})
    put(store, {"u:secret-name": b"secret-second"})
    assert on_disk(directory, "secret-")
    put(store, {"u:secret-name": b""})
    assert not on_disk(directory, "secret-")


def test_erasure_that_a_reader_holds_up_is_finished_by_a_later_write(opener, directory, monkeypatch):
    monkeypatch.setattr(sqlite_link, "SCRUB_RETRY_SECONDS", 0)
    store = opener(directory)
    put(store, {"u:a": b"secret"})
    with store.snapshot(partition_of("u:a", 16)) as snapshot:
        put(store, {"u:a": b""})
        assert next(snapshot.chunks)[0].profile == b"secret"
    store.swap_document("any", None, b"write")
    assert not on_disk(directory, "secret")


@pytest.mark.parametrize("cut_at", [None, 3, 30])
def test_a_scrub_loses_none_of_the_writes_between_its_steps_even_if_it_is_cut_short(
    opener, directory, monkeypatch, cut_at
):
    store, other, rng, steps = opener(directory), opener(directory), random.Random(cut_at), count(1)
    expected = {f"u:{n}": rng.randbytes(rng.randrange(1, 900)) for n in range(200)}
    put(store, expected)

    def write(seconds=0):
        names = {f"u:{rng.randrange(260)}" for _ in range(8)}
        changes = {name: b"" if name in expected and rng.random() < 0.4 else rng.randbytes(99) for name in names}
        put(other, changes)
        expected.update(changes)
        for name in [name for name, profile in changes.items() if not profile]:
            del expected[name]
            with by_hand(directory) as connection:
                for (table,) in connection.execute("SELECT name FROM sqlite_schema WHERE name IN ('users', 'spare')"):
                    assert not connection.execute(f"SELECT * FROM {table} WHERE name = ?", (name,)).fetchall()
        assert {name: record.log for name, record in all_users(other).items()} == expected
        if next(steps) == cut_at:
            raise KeyboardInterrupt

    monkeypatch.setattr(sqlite_scrub, "USERS_AT_ONCE", 10)
    monkeypatch.setattr(sqlite_scrub, "time", SimpleNamespace(monotonic=time.monotonic, sleep=write))
    if cut_at:
        with pytest.raises(KeyboardInterrupt):
            store.scrub()
        write()
    store.scrub()
    write()
    with by_hand(directory) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert not connection.execute("SELECT name FROM sqlite_schema WHERE name LIKE 'spare%'").fetchall()
    assert next(steps) > 30


def test_a_scrub_leaves_the_last_of_the_disk_to_events(opener, directory, monkeypatch):
    put(store := opener(directory), {"u:a": bytes(100_000)})
    monkeypatch.setattr(sqlite_scrub.shutil, "disk_usage", lambda path: SimpleNamespace(free=100_000))
    with pytest.raises(Unavailable, match="1 MiB more free space"):
        store.scrub()


def test_space_is_reused(opener, directory):
    store, sizes = opener(directory), []
    for turn in range(6):
        sessions = [f"s:{turn}-{n}" for n in range(1000)]
        put(store, dict.fromkeys(sessions, bytes(600)), expires_at=1)
        put(store, dict.fromkeys(sessions, b""))
        store.trim_feed(store.heads())
        sizes.append(size(directory))
    assert sizes[-1] < 1.1 * sizes[0]


def test_rows_too_large_to_fetch_as_one_value_come_one_by_one(opener, directory):
    store, profiles = opener(directory), {f"u:{n}": bytes([n]) * 1000 for n in range(20)}
    put(store, profiles)
    store._database.link()._connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 5000)
    assert [record.log for record in store.read_users(list(profiles))] == list(profiles.values())


def test_a_full_disk_refuses_the_whole_write_and_the_store_carries_on(opener, directory):
    store = opener(directory)
    put(store, {"u:a": b"kept"})
    store._database.link().run(f"PRAGMA max_page_count = {size(directory) + 5}")
    with pytest.raises(Unavailable, match="is full"):
        put(store, {"u:a": b"lost", "u:b": bytes(100_000)})
    put(store, {"u:c": b"small"})
    assert {user: record.profile for user, record in all_users(store).items()} == {"u:a": b"kept", "u:c": b"small"}


def test_a_held_lock_stops_writes_but_not_reads_or_opening(opener, directory):
    put(opener(directory), {"u:a": b"a"})
    with by_hand(directory) as other:
        other.execute("BEGIN IMMEDIATE")
        store = opener(directory, lock_seconds=0.05)
        with pytest.raises(Unavailable, match="locked"):
            put(store, {"u:a": b"b"})
        assert store.read_profiles(["u:a"])[0] == [b"a"]
    put(store, {"u:a": b"b"})


def test_no_other_connection_writes_until_a_commit_and_its_checkpoint_are_over(opener, directory, monkeypatch):
    """SQLite's own lock is free during a checkpoint, which is when its WAL-reset bug strikes."""
    store, other, refusals = opener(directory), opener(directory, lock_seconds=0.01), []
    put(store, {"u:a": b"a"})

    def during_checkpoint(link):
        with pytest.raises(Unavailable, match="locked") as refusal:
            put(other, {"u:b": b"b"})
        refusals.append(refusal)

    monkeypatch.setattr(store._database, "_scrub", during_checkpoint)
    put(store, {"u:a": b""})
    assert refusals


def test_a_newer_format_is_refused_by_name(opener, directory):
    store = opener(directory)
    with by_hand(directory) as connection:
        connection.execute("PRAGMA user_version = 9")
    for use in (lambda: opener(directory), lambda: put(store, {"u:a": b"a"})):
        with pytest.raises(FailedPrecondition, match=r"format 9.*upgrade"):
            use()


def test_what_is_not_a_store_is_named_and_left_alone(opener, directory):
    directory.mkdir()
    database = directory / "recascade.db"
    with by_hand(directory) as connection:
        connection.execute("CREATE TABLE theirs (x)")
    before = database.read_bytes()
    with pytest.raises(FailedPrecondition, match="another program's"):
        opener(directory)
    with pytest.raises(FailedPrecondition, match="is a file"):
        opener(database)
    assert database.read_bytes() == before
    database.write_bytes(random.Random(0).randbytes(10_000))
    with pytest.raises(DataLoss, match="corrupt"):
        opener(directory)
    for location in ("", "postgres://me:hunter2@127.0.0.1", "redis:/:hunter2@127.0.0.1", "localhost:6379/0"):
        with pytest.raises(InvalidArgument, match="give a directory") as refusal:
            opener(location)
        assert "hunter2" not in str(refusal.value)


def test_redis_py_is_not_loaded(directory):
    code = "import sys, recascade.store as s; s.open_store(sys.argv[1]); sys.exit('redis' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, directory], check=False).returncode == 0
