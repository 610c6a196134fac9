"""Real redis-server processes on free loopback ports: one node, a replica, or a cluster."""

import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, suppress

import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

DURABLE = ("--appendonly", "yes", "--appendfsync", "always")
SLOTS = 16384


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def wait_until(condition, what, seconds=30):
    deadline = time.monotonic() + seconds
    while True:
        with suppress(redis.RedisError):
            if condition():
                return
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)


class RedisServer:
    """Starts at once and stops on leaving a `with`. `options` are redis-server's own; by default nothing is saved."""

    def __init__(self, directory, *options, password=None):
        if not shutil.which("redis-server"):
            pytest.skip("redis-server is not installed: `apt install redis-server` or `brew install redis`")
        directory.mkdir(parents=True, exist_ok=True)
        self.directory = directory
        self.options = [*options, *(["--requirepass", password] if password else [])]
        (self.port,) = free_ports(1)
        self.url = f"redis://{f':{password}@' if password else ''}127.0.0.1:{self.port}"
        self.client = redis.Redis(
            "127.0.0.1", self.port, password=password, protocol=2, decode_responses=True, retry=Retry(NoBackoff(), 0)
        )
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--dir", str(self.directory)]
        command += ["--save", "", "--logfile", "redis.log", "--repl-diskless-sync-delay", "0", *self.options]
        self.process = subprocess.Popen(command)
        try:
            wait_until(lambda: self.process.poll() is not None or self.client.ping(), "redis-server to start")
            assert self.process.poll() is None, f"redis-server ended; see {self.directory / 'redis.log'}"
        except BaseException:
            self.stop()
            raise

    def stop(self):
        """As kill -9: only what the persistence options have written survives."""
        self.process.kill()
        self.process.wait()
        self.client.connection_pool.disconnect()

    def restart(self):
        self.stop()
        self.start()

    def replica(self, directory, *options):
        """A new server that follows this one and has caught up."""
        replica = RedisServer(directory, "--replicaof", "127.0.0.1", str(self.port), *options)
        replica.wait_for_sync()
        return replica

    def wait_for_sync(self):
        wait_until(lambda: self.client.info("replication").get("master_link_status") == "up", "the replica to sync")

    def promote(self):
        self.client.execute_command("REPLICAOF", "NO", "ONE")


class RedisCluster:
    """Three masters that share the slots evenly."""

    def __init__(self, directory, *options):
        self.directory, self.options = directory, options
        self.nodes = []
        try:
            for number in range(3):
                slots = range(number * SLOTS // 3, (number + 1) * SLOTS // 3)
                self._add_node().client.execute_command("CLUSTER", "ADDSLOTS", *slots)
            self.masters = list(self.nodes)
            self.url = self.nodes[0].url
            self.wait_until_healthy()
        except BaseException:
            self.stop()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        for node in self.nodes:
            node.stop()

    def wait_until_healthy(self):
        def healthy(node):
            info = node.client.execute_command("CLUSTER", "INFO")
            return "cluster_state:ok" in info and f"cluster_known_nodes:{len(self.nodes)}" in info

        wait_until(lambda: all(map(healthy, self.nodes)), "the cluster to form")

    def add_replica(self, master):
        node = self._add_node()
        master_id = master.client.execute_command("CLUSTER", "MYID")
        wait_until(lambda: node.client.execute_command("CLUSTER", "REPLICATE", master_id), "the replica to join")
        node.wait_for_sync()
        self.wait_until_healthy()
        return node

    def _add_node(self):
        (bus,) = free_ports(1)
        options = ["--cluster-enabled", "yes", "--cluster-port", str(bus), "--cluster-node-timeout", "5000"]
        node = RedisServer(self.directory / f"node{len(self.nodes)}", *options, *self.options)
        self.nodes.append(node)
        for other in self.nodes[:-1]:
            other.client.execute_command("CLUSTER", "MEET", "127.0.0.1", node.port, bus)
        return node
