"""What is particular to Redis: its settings, restarts, failovers and the spread over a cluster."""

import shutil
import signal
import subprocess
import traceback
from collections import Counter
from contextlib import suppress

import pytest
from redis.crc import key_slot

from recascade.contracts.errors import DataLoss, FailedPrecondition, InvalidArgument, Unavailable
from recascade.store import redis_files
from recascade.store.protocol import Commit, FeedTrimmed
from recascade.store.redis_layout import partition_tags
from recascade.store.redis_scripts import SOURCES
from tests.redis_servers import DURABLE, RedisCluster, RedisServer, free_ports, wait_until
from tests.store.support import all_users, in_partition, put

EVERYWHERE = {f"u:{n}": b"p" for n in range(200)}


@pytest.fixture
def server(tmp_path):
    with RedisServer(tmp_path / "redis", *DURABLE) as server:
        yield server


def append(store, change):
    assert store.commit([Commit(0, [], change, 0)]) == [True]


def at(offset):
    return [offset] + [0] * 15


def test_prefixes_keep_stores_apart(opener, redis_url, redis_server):
    put(opener(redis_url, prefix="shop"), EVERYWHERE)
    assert all(key.startswith("shop:{") for key in redis_server.client.scan_iter())
    assert all_users(opener(redis_url, prefix="shop:eu")) == all_users(opener(redis_url + "/1", prefix="shop")) == {}


def test_only_a_policy_that_would_drop_data_is_refused_even_without_config(opener, tmp_path):
    def options(policy):
        return "--maxmemory-policy", policy, "--rename-command", "CONFIG", ""

    with RedisServer(tmp_path, *options("allkeys-lru")) as server:
        with pytest.raises(FailedPrecondition, match=r"allkeys-lru.*noeviction"):
            opener(server.url)
        assert server.client.dbsize() == 0
    with RedisServer(tmp_path, *options("volatile-lru")) as server:
        assert opener(server.url).partitions == 16


def test_only_a_redis_without_persistence_is_warned_of(opener, server, redis_url, caplog):
    opener(server.url)
    assert not caplog.text
    opener(redis_url)
    assert "appendonly off" in caplog.text


def test_a_newer_format_is_refused_by_name(opener, redis_url, redis_server):
    redis_server.client.set("new:{shared}:manifest", '{"format": 9, "layout": "unknown"}')
    with pytest.raises(FailedPrecondition, match=r"format 9.*upgrade"):
        opener(redis_url, prefix="new")


def test_a_password_works_and_is_never_shown(opener, tmp_path, caplog):
    with RedisServer(tmp_path, password="hunter2") as server:
        store, address = opener(server.url), f"127.0.0.1:{server.port}"
        put(store, {"u:a": b"a"})
        urls = {
            f"redis://:hunter22@{address}": Unavailable,
            f"redis://:hunter2/x@{address}": InvalidArgument,
            f"redis://:hunter2@{address}/one": InvalidArgument,
            f"redis://:hunter2@{address}?hunter2=1": InvalidArgument,
        }
        for url, error in urls.items():
            with pytest.raises(error, match="password") as refusal:
                opener(url)
            assert "hunter2" not in "".join(traceback.format_exception(refusal.value)) + caplog.text


def test_tls_checks_the_certificate(opener, tmp_path):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed: `apt install openssl`")
    key, certificate = str(tmp_path / "key"), str(tmp_path / "certificate")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    (port,) = free_ports(1)
    options = ["--tls-port", str(port), "--tls-key-file", key, "--tls-cert-file", certificate]
    with RedisServer(tmp_path, *options, "--tls-auth-clients", "no"):
        store = opener(f"rediss://127.0.0.1:{port}?ssl_ca_certs={certificate}")
        put(store, {"u:a": b"a"})
        assert store.read_profiles(["u:a"])[0] == [b"a"]
        with pytest.raises(Unavailable, match="certificate verify failed"):
            opener(f"rediss://127.0.0.1:{port}")


def test_the_same_store_object_carries_on_after_a_crash_with_nothing_lost(opener, server):
    store = opener(server.url)
    put(store, EVERYWHERE)
    server.restart()
    put(store, {"u:late": b"p"})
    server.stop()
    with pytest.raises(Unavailable, match=str(server.port)):
        put(store, {"u:refused": b"p"})
    server.start()
    assert all_users(store).keys() == {*EVERYWHERE, "u:late"}


def test_a_write_that_times_out_is_not_sent_again_nor_its_reply_given_to_the_next_call(opener, server):
    patient = opener(server.url)
    append(patient, b"first")
    store = opener(server.url, timeout_seconds=0.5)
    server.process.send_signal(signal.SIGSTOP)
    with pytest.raises(Unavailable, match="Timeout"):
        append(store, b"late")
    with pytest.raises(Unavailable, match="has stopped answering"):
        append(store, b"never sent")
    server.process.send_signal(signal.SIGCONT)
    wait_until(lambda: patient.heads() != at(1), "the late write")
    wait_until(lambda: not store._link._hung, "the probe to be answered")
    assert store.heads() == at(2)


def test_a_redis_that_comes_back_empty_is_not_mistaken_for_the_store(opener, tmp_path):
    with RedisServer(tmp_path) as server:
        store = opener(server.url)
        append(store, b"lost")
        server.restart()
        for _ in ("while it is empty", "once it holds a new store"):
            for call in (lambda: store.read_profiles(["u:a"]), lambda: append(store, b""), store.list_files):
                with pytest.raises(Unavailable, match="has lost this store"):
                    call()
            with pytest.raises(FeedTrimmed):
                store.read_feed(at(1), 10)
            assert opener(server.url).heads() == at(0)


@pytest.mark.parametrize("rewritten", [0, 1, 2])
def test_a_reader_notices_entries_lost_in_a_failover_even_once_their_offsets_are_reused(opener, tmp_path, rewritten):
    with RedisServer(tmp_path) as server:
        store = opener(server.url)
        append(store, b"kept")
        server.client.save()
        append(store, b"lost")
        assert len(store.read_feed(at(0), 10)) == 2
        server.restart()
        for _ in range(rewritten):
            append(store, b"new")
        with pytest.raises(FeedTrimmed):
            store.read_feed(at(2), 10)
        assert [entry.change for entry in store.read_feed(at(0), 10)] == [b"kept"] + [b"new"] * rewritten


def test_a_replica_refuses_writes_until_it_is_promoted(opener, server, tmp_path):
    put(opener(server.url), EVERYWHERE)
    with server.replica(tmp_path / "replica") as replica:
        store = opener(replica.url)
        with pytest.raises(Unavailable, match="primary"):
            put(store, {"u:new": b"p"})
        replica.promote()
        put(store, {"u:new": b"p"})
        assert store.totals().users == 201


def test_a_full_redis_refuses_a_commit_whole_but_still_reads_and_deletes(opener, server):
    store = opener(server.url)
    put(store, {"u:a": b"a"})
    server.client.config_set("maxmemory", 1)
    with pytest.raises(Unavailable, match="raise its maxmemory"):
        put(store, {"u:a": b"b"})
    assert (store.read_profiles(["u:a"])[0], sum(store.heads())) == ([b"a"], 1)
    put(store, {"u:a": b""})
    assert store.totals().users == 0


def test_a_file_that_does_not_fit_leaves_no_upload(opener, server, tmp_path):
    store = opener(server.url)
    (tmp_path / "counts").write_bytes(bytes(8_000_000))
    server.client.config_set("maxmemory", server.client.info()["used_memory"] + 4_000_000)
    with pytest.raises(Unavailable, match="raise its maxmemory"):
        store.put_file("counts", tmp_path / "counts")
    assert server.client.keys("*:upload:*") == []


def test_a_lost_catalogue_write_is_noticed_even_once_its_version_is_reused(opener, tmp_path):
    with RedisServer(tmp_path) as server:
        store = opener(server.url)
        store.write_items({1: b"kept"}, 0)
        kept = store.catalogue_revision()
        server.client.save()
        store.write_items({2: b"lost"}, 1)
        lost = store.catalogue_revision()
        server.restart()
        store.write_items({3: b"new"}, 1)
        assert store.catalogue_revision() != lost
        assert (store.has_revision(kept), store.has_revision(lost)) == (True, False)


def test_an_acl_that_denies_info_is_served_and_one_that_denies_more_is_named(opener, server, caplog):
    server.client.execute_command("ACL", "SETUSER", "app", "on", ">secret", "~*", "+@all", "-@dangerous")
    store = opener(f"redis://app:secret@127.0.0.1:{server.port}")
    put(store, {"u:a": b"a"})
    assert "eviction policy" in caplog.text
    server.client.execute_command("ACL", "SETUSER", "app", "-mget")
    with pytest.raises(Unavailable, match="ACL must allow"):
        store.read_profiles(["u:a"])


def test_commands_are_short_and_scripts_use_only_the_keys_that_they_declare(opener, redis_cluster, monkeypatch):
    """As ElastiCache Serverless demands. Each script is run with a `redis.call` that checks its key."""
    guard = """
        local declared, real = {}, redis
        for _, key in ipairs(KEYS) do declared[key] = true end
        local redis = {error_reply = real.error_reply}
        function redis.call(command, key, ...) assert(declared[key], key) return real.call(command, key, ...) end
    """
    store, lengths = opener(redis_cluster.url, partitions=1), []
    run = store._link.run

    def checked(calls, **options):
        lengths.extend(len(command) for _, command in calls)
        guarded = [
            (slot, ("EVAL", guard + SOURCES[command[1]], *command[2:]) if command[0] == "EVALSHA" else command)
            for slot, command in calls
        ]
        return run(guarded, **options)

    monkeypatch.setattr(store._link, "run", checked)
    users = {f"u:{n}": b"p" for n in range(4500)}
    put(store, users)
    with store.snapshot(0) as snapshot:
        put(store, {"u:1": b"q"})
        assert sum(map(len, snapshot.chunks)) == len(store.read_profiles(list(users))[0]) == 4500
    assert store.write_items(dict.fromkeys(range(4500), b"item"), 0)
    store.purge_items({key: key + 1 for key in range(4500)})
    assert store.read_items(0, 10) == []
    assert max(lengths) <= 3999


def test_a_snapshot_has_a_lifetime_and_says_when_it_was_dropped(opener, redis_url, redis_server):
    store, client = opener(redis_url), redis_server.client
    users = in_partition(store, 0, 3)
    put(store, dict.fromkeys(users, b"p"))
    with store.snapshot(0) as snapshot:
        put(store, {users[0]: b"q"})
        (key,) = client.keys("*:snapshot:*")
        assert client.ttl(key) > 0
        client.delete(key)
        put(store, {users[1]: b"q"})
        assert client.keys("*:snapshot*") == []
        with pytest.raises(Unavailable, match="dropped a snapshot"):
            list(snapshot.chunks)


def test_an_upload_that_dies_is_unseen_and_expires(opener, redis_url, redis_server, tmp_path, monkeypatch):
    store, client = opener(redis_url), redis_server.client
    (tmp_path / "model").write_bytes(b"model")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(redis_files, "_Description", lambda *_: 1 / 0)
        store.put_file("dead", tmp_path / "model")
    store.put_file("model", tmp_path / "model")
    assert store.list_files() == ["model"]
    assert [client.ttl(key) > 0 for key in client.keys("*:upload:*") + client.keys("*:file:*")] == [True, False]


def test_a_corrupt_file_is_refused_and_not_cached(opener, redis_url, redis_server, tmp_path):
    store = opener(redis_url, prefix="p", cache_directory=tmp_path / "cache")
    (tmp_path / "model").write_bytes(b"model")
    store.put_file("model", tmp_path / "model")
    redis_server.client.hset("p:{shared}:file:model", "0", "mode")
    with pytest.raises(DataLoss, match="'model'"):
        store.get_file("model")
    assert not any(path.is_file() for path in (tmp_path / "cache").rglob("*"))


@pytest.mark.parametrize("partitions", [1, 16, 100, 1024])
def test_partitions_spread_evenly_over_any_number_of_shards(partitions):
    slots = [key_slot(tag.encode()) for tag in partition_tags(partitions)]
    for shards in (2, 3, 5, 8):
        held = Counter(slot * shards // 16384 for slot in slots)
        assert all(abs(held[shard] - partitions / shards) < 2 for shard in range(shards))


def test_a_commit_changes_only_its_own_shard(opener, redis_cluster):
    def changes():
        return [node.client.info("persistence")["rdb_changes_since_last_save"] for node in redis_cluster.masters]

    store, touched = opener(redis_cluster.url), []
    for partition in range(16):
        before = changes()
        put(store, dict.fromkeys(in_partition(store, partition, 3), b"p"))
        touched += [shard for shard, (old, new) in enumerate(zip(before, changes(), strict=True)) if new != old]
    assert sorted(Counter(touched).values()) == [5, 5, 6]


def test_a_cluster_is_followed_through_a_handover_and_the_death_of_the_node_in_the_url(opener, tmp_path):
    def writes(profile):
        with suppress(Unavailable):
            put(store, dict.fromkeys(EVERYWHERE, profile))
            return True

    with RedisCluster(tmp_path) as cluster:
        first = cluster.masters[0]
        second = cluster.add_replica(first)
        store = opener(second.url)
        assert writes(b"before")
        second.client.execute_command("CLUSTER", "FAILOVER")
        first.wait_for_sync()
        assert store.read_profiles(list(EVERYWHERE))[0] == [b"before"] * 200
        assert writes(b"handed over")
        second.stop()
        assert not writes(b"refused")
        first.client.execute_command("CLUSTER", "FAILOVER", "TAKEOVER")
        wait_until(lambda: writes(b"after"), "the store to find the new master")
        assert store.read_profiles(list(EVERYWHERE))[0] == [b"after"] * 200
