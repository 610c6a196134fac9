"""Backup and restore, within and between back ends."""

import gzip
import random
import stat
import subprocess
import sys

import pytest

from recascade.contracts.errors import (
    DataLoss,
    FailedPrecondition,
    InvalidArgument,
    NotFound,
    RecascadeError,
    Unavailable,
)
from recascade.contracts.ids import partition_of
from recascade.interactions.records import EVENT
from recascade.store.protocol import Commit, Totals, UserRecord
from recascade_app.maintenance import backup as backup_module
from recascade_app.maintenance.backup import backup, restore
from recascade_app.maintenance.backup_format import LENGTH_BYTES, SIGNATURE
from tests.store.support import all_users, in_partition, put

HEADER = len(SIGNATURE) + LENGTH_BYTES


def add_file(store, tmp_path, name, content):
    (tmp_path / "source").write_bytes(content)
    store.put_file(name, tmp_path / "source")


def fill(store, tmp_path, model_bytes=100):
    rng = random.Random(0)
    for n, user in enumerate(["u:{x}", "u:🛒", "s:a", *(f"u:{n}" for n in range(5))]):
        record = UserRecord(user, 0, rng.randbytes(8), rng.randbytes(n * EVENT.itemsize), 99 * (user == "s:a"))
        store.commit([Commit(partition_of(user, store.partitions), [record], b"change", n)])
    store.write_items(dict.fromkeys(range(1, 8), b"old"), 0)
    store.write_items({2: b"new", 3: b"new", 4: b"new", 9: b"purged"}, 7)
    store.purge_items({9: 11})
    store.swap_document("models", None, b"model-1")
    add_file(store, tmp_path, "model-1", rng.randbytes(model_bytes))
    add_file(store, tmp_path, "empty", b"")
    return store


def contents(store):
    return (
        {user: record._replace(version=0) for user, record in all_users(store).items()},
        store.totals(),
        store.expired_users(100, 100),
        store.read_items(0, 100),
        store.catalogue_version(),
        store.list_documents(""),
        {name: store.get_file(name).read_bytes() for name in store.list_files()},
    )


class Hooked:
    """A store that calls `hook(method name, arguments)` before each call."""

    def __init__(self, store, hook):
        self.store, self.hook = store, hook
        self.partitions, self.format, self.most_users = store.partitions, store.format, store.most_users

    def __getattr__(self, name):
        def call(*arguments):
            self.hook(name, arguments)
            return getattr(self.store, name)(*arguments)

        return call


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(backup_module, "ITEMS_PER_CALL", 3)


@pytest.fixture
def source(opener, tmp_path):
    return fill(opener(tmp_path / "original", partitions=2), tmp_path)


@pytest.fixture
def saved(source, tmp_path):
    backup(source, tmp_path / "saved")
    return tmp_path / "saved"


def test_everything_moves_to_each_back_end_and_back_again(store, opener, tmp_path):
    original = fill(opener(tmp_path / "original", partitions=5), tmp_path, model_bytes=1_500_000)
    assert "7 users, 1 sessions, 28 events" in backup(original, tmp_path / "there")
    assert stat.S_IMODE((tmp_path / "there").stat().st_mode) == 0o600
    assert "7 users, 1 sessions, 28 events" in restore(store, tmp_path / "there")
    backup(store, tmp_path / "back")
    restore(copy := opener(tmp_path / "copy", partitions=1), tmp_path / "back")
    assert contents(original) == contents(store) == contents(copy)
    assert copy.totals() == Totals(7, 1, 28)


def test_leases_and_an_unreadable_checkpoint_stay_behind_and_the_targets_checkpoint_goes(source, opener, tmp_path):
    expected, target = contents(source), opener(tmp_path / "target")
    source.swap_document("lease/training", None, b"held")
    for store in (source, target):
        store.swap_document("checkpoint", None, b"offsets")
        add_file(store, tmp_path, "checkpoint-1", b"counts")
    backup(source, tmp_path / "saved")
    restore(target, tmp_path / "saved")
    assert contents(target) == expected


@pytest.mark.parametrize(
    "write",
    [
        lambda store: put(store, {"s:a": b"a"}),
        lambda store: store.write_items({1: b"a"}, 0),
        lambda store: store.swap_document("models", None, b"theirs"),
        lambda store: store.swap_document("restoring", None, b"another backup"),
    ],
)
def test_a_store_that_holds_anything_is_refused(saved, opener, tmp_path, write):
    write(target := opener(tmp_path / "target"))
    before = contents(target)
    with pytest.raises(FailedPrecondition, match=r"not empty|another backup"):
        restore(target, saved)
    assert contents(target) == before


def test_a_restore_interrupted_at_any_write_is_finished_by_running_it_again(source, saved, opener, tmp_path):
    writes = {"commit", "write_items", "purge_items", "swap_document", "put_file"}
    for allowed in range(100):
        target, done = opener(tmp_path / f"target{allowed}", partitions=3), []

        def fail_late(name, _, allowed=allowed, done=done):
            done.extend({name} & writes)
            if len(done) > allowed:
                raise Unavailable("cut off")

        try:
            restore(Hooked(target, fail_late), saved)
            break
        except Unavailable:
            restore(target, saved)
        assert contents(target) == contents(source)
    assert 10 < allowed < 99


def test_a_merge_and_a_new_model_during_a_backup_lose_nothing(source, opener, tmp_path):
    (early,), (late,) = in_partition(source, 0, 1), in_partition(source, 1, 1)

    def write_meanwhile(name, arguments):
        if (name, arguments) == ("snapshot", (1, True)) and source.read_users([late])[0]:
            put(source, {early: b"merged", late: b""})
        if (name, arguments) == ("get_file", ("model-1",)):
            add_file(source, tmp_path, "model-2", b"newer")
            source.swap_document("models", b"model-1", b"model-2")
            source.delete_file("model-1")

    backup(Hooked(source, write_meanwhile), tmp_path / "saved")
    restore(target := opener(tmp_path / "target"), tmp_path / "saved")
    assert target.read_profiles([early, late])[0] == [b"merged", None]
    assert target.totals().events == sum(len(record.log) // EVENT.itemsize for record in all_users(target).values())
    assert target.get_file(target.read_document("models").decode()).read_bytes() == b"newer"


def test_a_failed_backup_leaves_the_previous_one_and_no_litter(source, saved, tmp_path):
    def fail(name, _):
        if name == "read_items":
            raise Unavailable("cut off")

    before = saved.read_bytes(), set(tmp_path.iterdir())
    with pytest.raises(Unavailable):
        backup(Hooked(source, fail), saved)
    assert (saved.read_bytes(), set(tmp_path.iterdir())) == before


def test_the_next_backup_clears_what_a_killed_one_left_but_not_what_a_live_one_writes(source, saved):
    code = """if True:
        import pathlib, sys
        from recascade.store.folder import written_whole
        with written_whole(pathlib.Path(sys.argv[1])) as file:
            file.write(bytes(100_000))
            print(flush=True)
            input()"""
    with subprocess.Popen([sys.executable, "-c", code, saved], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        backup(source, saved)
        assert len(list(saved.parent.glob("*.part"))) == 1
        other.kill()
    backup(source, saved)
    assert list(saved.parent.glob("*.part")) == []


def test_a_mistyped_store_does_not_replace_a_good_backup(saved, opener, tmp_path):
    before = saved.read_bytes()
    with pytest.raises(FailedPrecondition, match="store is empty"):
        backup(opener(tmp_path / "mistyped"), saved)
    assert saved.read_bytes() == before


def test_wrong_paths_are_named(source, opener, tmp_path):
    (events := tmp_path / "events.csv").write_text("user_id,item_id\n")
    for path in (events, tmp_path):
        with pytest.raises(InvalidArgument, match="not a backup"):
            backup(source, path)
    with pytest.raises(Unavailable, match="No such file"):
        backup(source, tmp_path / "missing" / "saved")
    with pytest.raises(InvalidArgument, match=r"events\.csv is not a Recascade backup"):
        restore(source, events)
    with pytest.raises(NotFound, match="missing"):
        restore(source, tmp_path / "missing")


def test_a_newer_format_is_refused_by_name(saved, opener, tmp_path):
    saved.write_bytes(SIGNATURE + (7).to_bytes(LENGTH_BYTES) + saved.read_bytes()[HEADER:])
    with pytest.raises(FailedPrecondition, match="format 7"):
        restore(opener(tmp_path / "target"), saved)


def test_a_backup_cut_anywhere_or_corrupted_is_refused_before_the_store_is_touched(saved, source):
    rng, whole = random.Random(3), saved.read_bytes()
    frames = gzip.decompress(whole[HEADER:])

    def damaged(data, start):
        data, place = bytearray(data), rng.randrange(start, len(data))
        data[place] ^= rng.randrange(1, 256)
        data[place + 1 : place + 1 + rng.choice([0, 0, 5])] = rng.randbytes(rng.choice([0, 0, 5]))
        return bytes(data)

    cases = [whole[:length] for length in range(len(whole))] + [whole + b"more"]
    cases += [damaged(whole, HEADER + 10) for _ in range(300)]  # Past gzip's header, whose time and flags are unused.
    # Sound gzip round damaged frames gets past the CRC to the parser.
    cases += [whole[:HEADER] + gzip.compress(damaged(frames, 0)) for _ in range(1000)]
    untouchable = Hooked(source, lambda name, _: pytest.fail(f"{name} was called"))
    for case in cases:
        saved.unlink()  # Some file systems flush a file that is overwritten.
        saved.write_bytes(case)
        with pytest.raises(RecascadeError) as refusal:
            restore(untouchable, saved)
        assert refusal.type is (DataLoss if case.startswith(SIGNATURE) else InvalidArgument)
