"""The promises of `Store`, held against SQLite, Redis and Redis Cluster."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from recascade.contracts.errors import NotFound
from recascade.contracts.ids import partition_of
from recascade.store.protocol import Commit, FeedEntry, FeedTrimmed, ItemRecord, Totals, UserRecord, version_of
from tests.store.support import all_users, commits_of, in_partition, put

ODD = [
    "u:{x}",
    "u:a:b",
    "u:🛒",
    "u:}{",
    "u:a\0b",
    "u:a",
    "s:a",
    "u: ",
    "u:*",
    "u:'\"--",
    "u:1",
    "u:01",
    "u:" + "é" * 256,
]


def test_a_new_store_is_empty(store):
    assert store.partitions == 16
    assert store.read_profiles(["u:a"]) == ([None], 0)
    assert store.read_profiles([]) == ([], 0)
    assert store.read_users(["u:a"]) == [None]
    assert store.totals() == Totals(0, 0, 0)
    assert store.heads() == [0] * 16
    assert store.read_feed([0] * 16, 10) == store.read_items(0, 10) == store.list_files() == []
    assert store.sample_users(5) == store.expired_users(2**40, 5) == store.commit([]) == store.read_users([]) == []
    assert store.list_documents("") == all_users(store) == {}


def test_odd_ids_and_binary_values_come_back_exactly(store):
    records = [UserRecord(user, 0, b"\0\xff" + user.encode(), bytes(range(n)), n) for n, user in enumerate(ODD)]
    assert all(store.commit(commits_of(store, records)))
    stored = [record._replace(version=1) for record in records]
    assert store.read_users([*ODD, "u:none", ODD[0]]) == [*stored, None, stored[0]]
    assert store.read_profiles(["u:none", *ODD])[0] == [None, *(record.profile for record in records)]
    assert [store.read_profiles([user])[0][0] for user in ODD] == [record.profile for record in records]
    assert all_users(store) == {record.user: record for record in stored}
    assert sorted(store.sample_users(100)) == sorted(ODD)
    assert len(set(store.sample_users(5))) == 5


def test_a_commit_with_one_stale_user_changes_nothing_and_spares_other_partitions(store):
    (a, b), (c,) = in_partition(store, 3, 2), in_partition(store, 4, 1)
    put(store, {a: b"first"})
    stale = Commit(3, [UserRecord(b, 0, b"b", b""), UserRecord(a, 0, b"second", b"")], b"lost", 2)
    assert store.commit([stale, Commit(4, [UserRecord(c, 0, b"c", b"")], b"kept", 1)]) == [False, True]
    assert store.read_profiles([a, b, c])[0] == [b"first", None, b"c"]
    assert store.read_feed([0] * 16, 10) == [FeedEntry(3, 1, b""), FeedEntry(4, 1, b"kept")]
    assert store.totals() == Totals(2, 0, 1)


def test_a_deleted_and_recreated_user_never_returns_to_an_old_version(store):
    put(store, {"u:a": b"one"})
    (old,) = store.read_users(["u:a"])
    put(store, {"u:a": b""})
    assert store.commit(commits_of(store, [old])) == [False]
    put(store, {"u:a": b"two"})
    assert store.commit(commits_of(store, [old])) == [False]
    assert store.read_users(["u:a"])[0].version == 3


def test_totals_follow_users_sessions_and_events(store):
    put(store, {"u:a": b"a", "u:b": b"b", "s:a": b"s"})
    put(store, {"u:a": b"again", "u:b": b"", "s:never": b""})
    store.commit([Commit(0, [], b"", 7), Commit(1, [], b"", -2)])
    assert store.totals() == Totals(users=1, sessions=1, events=5)


def test_expiry_is_set_moved_and_cleared(store):
    put(store, {"s:a": b"a", "s:b": b"b", "s:c": b"c", "s:d": b"d"}, expires_at=100)
    put(store, {"s:b": b"b"}, expires_at=200)
    put(store, {"s:c": b"c", "s:d": b"", "u:a": b"a"})
    assert store.expired_users(99, 10) == []
    assert store.expired_users(100, 10) == ["s:a"]
    assert sorted(store.expired_users(200, 10)) == ["s:a", "s:b"]
    assert len(store.expired_users(200, 1)) == 1


def test_one_call_takes_more_users_than_a_statement_or_a_lua_stack_holds(store):
    users = in_partition(store, 5, 9000)
    put(store, {user: user.encode() for user in users}, expires_at=5)
    assert store.read_profiles(users)[0] == [user.encode() for user in users]
    assert all_users(store).keys() == set(users) == set(store.sample_users(10_000))
    put(store, dict.fromkeys(users, b""))
    assert store.totals() == Totals(0, 0, 0)
    assert all_users(store) == {}
    assert store.expired_users(5, 10) == []


def test_the_feed_is_ordered_limited_and_trimmed(store):
    changes = [b"", b"\0", random.Random(0).randbytes(300_000), *(b"%d" % n for n in range(9))]
    for change in changes:
        store.commit([Commit(2, [], change, 0), Commit(15, [], change, 0)])

    def at(offset):
        return [offset if partition in (2, 15) else 0 for partition in range(16)]

    assert store.heads() == at(12)
    assert store.read_feed(at(0), 11) == [FeedEntry(p, n + 1, changes[n]) for p in (2, 15) for n in range(11)]
    store.trim_feed(at(10))
    assert [entry.offset for entry in store.read_feed(at(10), 100)] == [11, 12, 11, 12]
    for offset in (9, 13):
        with pytest.raises(FeedTrimmed):
            store.read_feed(at(offset), 100)
    store.trim_feed(at(12))
    assert store.read_feed(at(12), 100) == []
    with pytest.raises(FeedTrimmed):
        store.read_feed(at(11), 100)
    store.commit([Commit(2, [], b"next", 0)])
    assert store.read_feed(at(12), 100) == [FeedEntry(2, 13, b"next")]


def test_concurrent_writers_lose_nothing(reopen):
    users = [f"u:{n}" for n in range(4)]
    stores = [reopen(), reopen()]

    def append(worker):
        store = stores[worker % 2]
        for user in users * 5:
            while True:
                old = store.read_users([user])[0] or UserRecord(user, 0, b"p", b"")
                new = old._replace(log=old.log + bytes([worker]))
                if store.commit([Commit(partition_of(user, 16), [new], b"", 1)])[0]:
                    break

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(append, range(4)))
    assert [sorted(record.log) for record in stores[0].read_users(users)] == [sorted([0, 1, 2, 3] * 5)] * 4
    assert stores[1].totals().events == sum(stores[1].heads()) == len(stores[1].read_feed([0] * 16, 100)) == 80


def test_overlapping_snapshots_each_show_their_own_moment(store):
    rng = random.Random(1)
    users = in_partition(store, 0, 4000)
    put(store, dict.fromkeys(users[:3000], b"start"))

    def churn():
        put(store, {user: rng.choice([b"", rng.randbytes(4)]) for user in rng.sample(users, 700)})

    def truth():
        return sorted(filter(None, store.read_users(users)))

    with store.snapshot(0) as first:
        expected_first = truth()
        churn()
        seen_first = list(next(first.chunks))
        with store.snapshot(0) as second:
            expected_second, seen_second = truth(), []
            for chunks, seen in ((first.chunks, seen_first), (second.chunks, seen_second)):
                for chunk in chunks:
                    seen += chunk
                    churn()
    assert 0 < first.offset < second.offset
    assert sorted(seen_first) == expected_first
    assert sorted(seen_second) == expected_second


def test_items_come_in_order_of_their_last_write(store):
    big = 2**63 - 1
    assert store.write_items({big: b"\0big", 0: b"", 7: b"seven"}, 0)
    assert not store.write_items({8: b"stale"}, 2)
    assert store.write_items({big: b"again"}, 3)
    assert store.write_items({}, 4)
    assert store.read_items(0, 10) == [ItemRecord(0, 2, b""), ItemRecord(7, 3, b"seven"), ItemRecord(big, 4, b"again")]
    assert store.read_items(2, 1) == [ItemRecord(7, 3, b"seven")]
    store.purge_items({big: 1, 7: 3, 99: 4})
    store.purge_items({})
    assert [item.key for item in store.read_items(0, 10)] == [0, big]
    assert store.read_profiles(["u:a"])[1] == store.read_profiles(["u:a", "u:b"])[1] == store.catalogue_revision()
    assert version_of(store.catalogue_revision()) == store.catalogue_version() == 4


def test_a_catalogue_descends_from_its_earlier_revisions(store):
    revisions = [store.catalogue_revision()]
    for version in range(3):
        store.write_items({1: b"item"}, version)
        revisions.append(store.catalogue_revision())
    assert len(set(revisions)) == 4
    assert all(map(store.has_revision, revisions))
    assert not store.has_revision(2 * revisions[-1])


def test_appended_bytes_are_part_of_the_profile_until_it_is_written_whole(store):
    (user,) = in_partition(store, 0, 1)
    put(store, {user: b"\0base"}, expires_at=900)

    def append(version, data, expires_at=0):
        return store.commit([Commit(0, [], b"", 0, [UserRecord(user, version, data, b"", expires_at)])])

    assert store.read_appended({user: 5, "u:none": 0}) == [UserRecord(user, 1, b"", b"", 900), None]
    with store.snapshot(0) as before:
        assert append(1, b"\0\xff", 50) + append(1, b"stale") + append(2, b"two") == [True, False, True]
        assert list(before.chunks) == [[UserRecord(user, 1, b"\0base", b"\0base", 900)]]
    whole = UserRecord(user, 3, b"\0base\0\xfftwo", b"\0base", 50)
    assert store.read_users([user]) == list(all_users(store).values()) == [whole]
    assert store.read_profiles([user])[0] == store.read_profiles([user, "u:none"])[0][:1] == [whole.profile]
    assert store.read_appended({user: 5}) == [UserRecord(user, 3, b"\0\xfftwo", b"", 50)]
    assert store.expired_users(50, 9) == store.expired_users(900, 9) == [user]
    put(store, {user: b"new"})
    assert (store.read_profiles([user])[0], store.expired_users(900, 9)) == ([b"new"], [])


def test_records_that_are_no_visitors_are_stored_but_not_counted_or_listed(store):
    about = {f"e:{n}": b"about" for n in range(50)}
    put(store, about | {"u:a": b"a"})
    assert (store.totals(), store.sample_users(1), list(all_users(store))) == (Totals(1, 0, 0), ["u:a"], ["u:a"])
    assert all_users(store, everything=True).keys() == {*about, "u:a"}


def test_a_large_batch_of_items_is_written_and_purged(store):
    assert store.write_items({key: b"%d" % key for key in range(1, 10_001)}, 0)
    assert store.read_items(0, 20_000) == [ItemRecord(key, key, b"%d" % key) for key in range(1, 10_001)]
    store.purge_items({key: key for key in range(2, 10_001)})
    assert store.read_items(0, 20_000) == [ItemRecord(1, 1, b"1")]


def test_documents_swap_only_from_the_expected_value(store):
    assert not store.swap_document("a", b"", b"x")
    assert store.swap_document("a", None, b"")
    assert store.read_document("a") == b""
    assert not store.swap_document("a", None, b"x")
    assert store.swap_document("a", b"", b"\0x")
    assert not store.swap_document("a", b"\0y", None)
    assert store.swap_document("a", b"\0x", None)
    assert store.read_document("a") is None


def test_a_document_prefix_is_plain_text(store):
    names = ["a", "a/1", "a/🛒", "a0", "A/1", "a*", "a%", "[a]", "a\\"]
    for name in names:
        store.swap_document(name, None, name.encode())
    for prefix in ["", "a/", "a*", "a%", "a_", "[a]", "a\\", "z"]:
        assert store.list_documents(prefix) == {name: name.encode() for name in names if name.startswith(prefix)}


@pytest.mark.parametrize(("name", "size"), [("model/1", 2_500_000), ("../{odd} 🛒.part", 10), ("..", 0)])
def test_a_file_reaches_another_process_and_outlives_its_deletion_there(reopen, tmp_path, name, size):
    writer, reader = reopen(), reopen(cache_directory=tmp_path / "other")
    content = random.Random(2).randbytes(size)
    (tmp_path / "source").write_bytes(content)
    writer.put_file(name, tmp_path / "source")
    assert reader.list_files() == [name]
    with ThreadPoolExecutor(3) as pool:
        (path,) = set(pool.map(reader.get_file, [name] * 3))
    with path.open("rb") as file:
        writer.delete_file(name)
        writer.delete_file(name)
        with pytest.raises(NotFound):
            reader.get_file(name)
        assert file.read() == content
    assert reader.list_files() == []
    assert not path.exists()


def test_the_partition_count_is_fixed_by_whoever_creates_the_store(reopen):
    with ThreadPoolExecutor(4) as pool:
        stores = list(pool.map(lambda count: reopen(partitions=count), [3, 4, 5, 6]))
    (count,) = {store.partitions for store in stores}
    put(stores[0], {"u:a": b"a"})
    later = reopen(partitions=64)
    assert later.partitions == len(later.heads()) == count
    assert later.read_profiles(["u:a"])[0] == [b"a"]
