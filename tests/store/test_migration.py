"""Stores and a backup that the release with format 1 wrote. `format_1/make.py` made them, and says what they hold."""

import gzip
import hashlib
import shutil
import sqlite3
import tarfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

from recascade.contracts.errors import FailedPrecondition, Unavailable
from recascade.interactions.profiles import events_of, extras_of, unpack_attributes
from recascade.store.redis_store import RedisStore
from recascade.store.sqlite_store import SqliteStore
from recascade_app.maintenance.backup import restore
from recascade_app.maintenance.backup_format import UsersFrame, read_format, read_frames
from recascade_app.runtime.stores import opened, readable, unmigrated
from tests.harness import ids, in_process, run, settings_for
from tests.redis_servers import RedisServer
from tests.store.support import all_users, put

FIXTURES = Path(__file__).parent / "format_1"
TOTALS = (42, 1, 241)
"""39 readers, `Reader-0`, Ann and Bob; one session; six events a reader, five of the others, and two live ones."""


def embedded(folder):
    with tarfile.open(FIXTURES / "embedded.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return settings_for(folder / "store", storage={"backup_directory": folder / "backups"})


@pytest.fixture(scope="module")
def old_redis(tmp_path_factory):
    directory = tmp_path_factory.mktemp("redis")
    (directory / "dump.rdb").write_bytes(gzip.decompress((FIXTURES / "dump.rdb.gz").read_bytes()))
    with RedisServer(directory) as server:
        yield server


@pytest.fixture(params=["embedded", "redis"])
def fresh(request, tmp_path):
    """Each call gives the settings of the store as the earlier release left it."""
    numbers = count()

    def in_redis(folder):
        (server := request.getfixturevalue("old_redis")).restart()
        return settings_for(server.url, storage={"backup_directory": folder / "backups"})

    return lambda: (embedded if request.param == "embedded" else in_redis)(tmp_path / str(next(numbers)))


def contents(store):
    return (
        {name: record._replace(version=0) for name, record in all_users(store, True).items()},
        store.totals(),
        store.read_items(0, 100),
        {name: value for name, value in store.list_documents("").items() if not name.startswith(("lease/", "models"))},
    )


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    with opened(embedded(tmp_path_factory.mktemp("expected"))) as store:
        return contents(store)


def test_everything_opens_whole_and_twins_become_one(fresh, expected, caplog):
    settings = fresh()
    with unmigrated(settings) as store:
        old_users, _, old_items, old_documents = contents(store)
    with opened(settings) as store:
        users, totals, items, documents = contents(store)
        assert (store.format, store.list_files()) == (2, [])
    assert (users, totals, items) == (expected[0], TOTALS, old_items)
    assert any(name.startswith("quality") for name in documents)
    assert {name: value for name, value in old_documents.items() if name != "checkpoint"}.items() <= documents.items()
    for name, old in old_users.items():
        if "@" not in name:
            assert b"".join(event.tobytes()[:40] for event in events_of(users[name])) == old.log
            assert users[name].expires_at == old.expires_at
    ann = users["u:ann@example.com"]
    assert (len(events_of(ann)), unpack_attributes(extras_of(ann).attributes)) == (3, {"country": "NO", "age": 31})
    assert {"u:bob@example.com", "u:Reader-0", "u:reader-0"} < users.keys()
    assert "differed only in case: 2." in caplog.text


def test_a_backup_in_the_old_format_comes_first(fresh, expected, opener, tmp_path):
    settings = fresh()
    with unmigrated(settings) as store:
        before = all_users(store)
    with opened(settings):
        (path,) = settings.storage.backup_directory.iterdir()
    with path.open("rb") as file:
        assert read_format(file, "") == 1
        frames = [frame for frame in read_frames(file, "") if isinstance(frame, UsersFrame)]
    assert {record.user: record for frame in frames for record in frame.records} == before
    restore(copy := opener(tmp_path / "copy"), path)
    assert contents(copy)[:3] == expected[:3]


def test_an_old_backup_restores_into_any_store(store, expected):
    assert "42 users, 1 sessions, 241 events" in restore(store, FIXTURES / "shop.backup")
    assert contents(store)[:3] == expected[:3]


async def test_a_migrated_store_serves_from_counts_takes_writes_and_reports_its_past(fresh):
    settings = fresh()
    async with in_process(settings.store, storage=settings.storage.model_dump()) as api:
        assert {item[0] for item in ids(await api.recommend(user_id="reader-4", limit=3))} == {"a"}
        resent = {"session_id": "visit", "item_id": "a1", "event_id": "first"}
        answer = await api.write_events(events=[resent, {"user_id": "ANN@example.com", "item_id": "a5"}])
        assert (answer["accepted"], answer["duplicates"]) == (1, 1)
        assert len((await api.get_user(user_id="Ann@Example.com"))["events"]) == 4
        assert len((await api.list_models())["models"]) == 1


def test_a_migration_killed_after_any_write_is_finished_by_the_next(fresh, expected, monkeypatch):
    class Killed(BaseException):
        pass

    def dying(call, left):
        def write(store, *arguments):
            result = call(store, *arguments)
            if not str(arguments[:1]).startswith("('lease/") and not next(left):
                raise Killed
            return result

        return write

    for allowed in count():
        settings, left = fresh(), count(allowed, -1)
        with monkeypatch.context() as patch:
            for kind in (SqliteStore, RedisStore):
                for name in ("commit", "swap_document", "raise_format", "delete_file", "trim_feed"):
                    patch.setattr(kind, name, dying(getattr(kind, name), left))
            try:
                with opened(settings):
                    break
            except Killed:
                pass
        with readable(settings) as copy, opened(copy) as store:
            assert contents(store)[:3] == expected[:3]
        with opened(settings) as store:
            assert contents(store)[:3] == expected[:3]
    assert allowed > 8


def test_processes_that_start_together_migrate_once(fresh, expected, caplog):
    def start(settings):
        with opened(settings) as store:
            return contents(store)[:3]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(start, [fresh()] * 3)) == [expected[:3]] * 3
    assert caplog.text.count("Backed up") == caplog.text.count("is now in format 2") == 1


def test_an_older_process_can_write_nothing_to_an_embedded_store(tmp_path):
    writes = [
        "UPDATE parts SET head = head + 1",
        "DELETE FROM feed",
        "UPDATE catalogue SET version = 0",
        "DELETE FROM items",
        "REPLACE INTO documents VALUES ('models', x'00')",
        "DELETE FROM documents",
    ]
    settings = embedded(tmp_path)
    with closing(sqlite3.connect(Path(settings.store, "recascade.db"))) as older:
        for write in writes:
            older.execute(write)
        older.rollback()
        with opened(settings) as store:
            for write in writes:
                with pytest.raises(sqlite3.OperationalError, match="was_migrated"):
                    older.execute(write)
                older.rollback()
            store.scrub()
            assert store.totals() == TOTALS


def test_an_older_process_can_write_nothing_to_redis_even_if_the_migration_died_half_way(old_redis, tmp_path):
    old_redis.restart()
    settings, client = settings_for(old_redis.url, storage={"backup_directory": tmp_path}), old_redis.client
    key = next(key for key in client.keys("*:manifest") if "shared" not in key)
    manifest = client.get(key)
    with unmigrated(settings) as older:
        with unmigrated(settings) as store:
            store.raise_format()
        client.set(key, manifest)
        with unmigrated(settings):
            pass
        for write in (lambda: put(older, {f"u:{n}": b"p" for n in range(9)}), lambda: older.write_items({1: b""}, 0)):
            with pytest.raises(Unavailable):
                write()
    assert len({client.get(key) for key in client.keys("*:manifest")} - {manifest}) == 1
    assert client.get(key) != manifest


def test_too_little_room_leaves_the_store_as_it_was(fresh, monkeypatch):
    settings = fresh()
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=20_000))
    with pytest.raises(FailedPrecondition, match=r"MiB more for a backup.*unchanged"), opened(settings):
        pass
    with unmigrated(settings) as store:
        assert (store.format, store.read_document("migrating")) == (1, None)


def test_a_redis_without_room_to_grow_is_left_as_it_was(old_redis, tmp_path):
    old_redis.restart()
    old_redis.client.config_set("maxmemory", 1)
    settings = settings_for(old_redis.url, storage={"backup_directory": tmp_path})
    with pytest.raises(FailedPrecondition, match="for the store to grow"), opened(settings):
        pass


def test_commands_that_only_read_work_and_change_nothing(tmp_path):
    def digests():
        return {path: hashlib.sha256(path.read_bytes()).digest() for path in store.rglob("*") if path.is_file()}

    store = Path(embedded(tmp_path).store)
    before = digests()
    run("export", "--store", store, "--output", tmp_path / "lists.csv")
    assert "ann@example.com" in (tmp_path / "lists.csv").read_text()
    assert "44 users" in run("backup", tmp_path / "saved", "--store", store)
    (tmp_path / "events.csv").write_text("user_id,item_id\nreader-1,a1\n")
    run("import", "--dry-run", "--events", tmp_path / "events.csv", "--store", store)
    assert digests() == before
