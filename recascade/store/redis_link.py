"""Pipelines to one Redis or to a cluster's masters, over redis-py's connections.

redis-py's clients are not used: their cluster pipeline resends commands after a broken connection, which could apply a
write twice, and their work per command costs more than the round trip. Here a write is sent again only when Redis
has said that it did not run it.
"""

import re
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import hiredis
from redis import exceptions
from redis.backoff import NoBackoff
from redis.connection import Connection, parse_url
from redis.crc import REDIS_CLUSTER_HASH_SLOTS
from redis.retry import Retry

from recascade.contracts.errors import InvalidArgument, Unavailable
from recascade.store.redis_scripts import GONE, SOURCES

Address = tuple[str, int]
Call = tuple[int, tuple[Any, ...]]
"""The hash slot of a command's keys, and the command."""
Commands = dict[Address, list[tuple[Any, ...]]]

ROUNDS = 3
"""A command may be redirected, then find its script missing, and then run."""
MAP_SECONDS = 0.25
"""The least time between readings of the cluster's map while a node fails."""


class StoreGone(Unavailable):
    def __init__(self, where: str) -> None:
        super().__init__(
            f"{where} has lost this store or part of it: it was flushed, or restarted without persistence. Stop "
            "Recascade, delete any keys left under the store's prefix, then restore a backup or import again"
        )


_REMEDIES: dict[type[Exception] | tuple[type[Exception], ...], str] = {
    exceptions.AuthenticationError: "check the user and password in the store's URL",
    exceptions.NoPermissionError: "the password is right, but this user's ACL must allow that command or key",
    exceptions.OutOfMemoryError: "it is out of memory, so raise its maxmemory",
    exceptions.ReadOnlyError: "the store's URL must lead to the primary",
    (exceptions.AskError, exceptions.TryAgainError): "a slot is being moved, so try again",
    (exceptions.ConnectionError, exceptions.TimeoutError): "check that it is running and can be reached",
}


def _options(url: str, timeout: float) -> dict[str, Any]:
    try:
        parts = urlsplit(url)
        if not parts.hostname or not re.fullmatch(r"/?\d*", parts.path) or "@" in parts.query + parts.fragment:
            raise ValueError
        options = {"connection_class": Connection, "port": 6379} | parse_url(url)
        options |= {"socket_timeout": timeout, "socket_connect_timeout": timeout, "socket_keepalive": True}
        options |= {"retry": Retry(NoBackoff(), 0), "protocol": 2, "decode_responses": False, "driver_info": None}
        _connection(options)
    except (ValueError, TypeError, exceptions.RedisError):
        # The cause is left out, since it may quote part of the password.
        raise InvalidArgument(
            "store: a Redis URL is redis://[user:password@]host[:port][/database][?redis-py options], or rediss:// "
            "for TLS; percent-encode any of / ? # @ in the password"
        ) from None
    return options


def _connection(options: dict[str, Any], **address: Any) -> Connection:
    options = options | address
    return options.pop("connection_class")(**options)


class RedisLink:
    """Safe from any thread: each call borrows its own connections."""

    def __init__(self, url: str, timeout: float) -> None:
        self._options = _options(url, timeout)
        self._seed: Address = (self._options["host"], self._options["port"])
        self.where = f"Redis at {self._seed[0]}:{self._seed[1]}/{self._options.get('db', 0)}"
        """Names the server without its password."""
        self._idle: defaultdict[Address, list[Connection]] = defaultdict(list)
        self._closed = False
        self._owners = [self._seed] * REDIS_CLUSTER_HASH_SLOTS
        self._known = [self._seed]
        self._suspect: Address | None = None
        self._mapped_at = 0.0
        self._hung: dict[Address, threading.Thread] = {}
        self.clustered = self.info(self._seed).get("cluster_enabled") == "1"
        if self.clustered:
            self._read_map(self._seed)

    def close(self) -> None:
        self._closed = True
        for address in list(self._idle):
            self._drop_idle(address)

    def masters(self) -> set[Address]:
        return set(self._owners)

    def info(self, address: Address) -> dict[str, str]:
        """INFO's fields or, where an ACL denies it, those two that HELLO gives to every user."""
        (reply,) = self._exchange({address: [("INFO",)]})[address]
        if not isinstance(reply, bytes):
            greeting = self._ask(address, ("HELLO", 2))
            fields = dict(zip(greeting[::2], greeting[1::2], strict=True))
            clustered = fields[b"mode"] == b"cluster"
            return {"redis_version": fields[b"version"].decode(), "cluster_enabled": "1" if clustered else "0"}
        lines = reply.decode(errors="replace").splitlines()
        return dict(line.split(":", 1) for line in lines if ":" in line)

    def one(self, call: Call) -> Any:
        return self.run([call])[0]

    def run(self, calls: Sequence[Call], *, only_reads: bool = False) -> list[Any]:
        """Each call's reply, in one round trip to each node. The calls must not depend on each other's order."""
        if self._suspect is not None:
            self._remap(self._suspect)
        calls = list(calls)
        replies: list[Any] = [None] * len(calls)
        pending: Sequence[int] = range(len(calls))
        for rounds_left in reversed(range(ROUNDS)):
            places: dict[Address, list[int]] = {}
            for place in pending:
                places.setdefault(self._owners[calls[place][0]], []).append(place)
            commands = {node: [calls[place][1] for place in some] for node, some in places.items()}
            answers = self._read(commands) if only_reads else self._exchange(commands)
            pending = []
            for node, some in places.items():
                for place, reply in zip(some, answers[node], strict=True):
                    replies[place] = reply
                    if isinstance(reply, exceptions.ResponseError):
                        if not rounds_left:
                            raise self._failure(node, reply)
                        calls[place] = self._corrected(node, calls[place], reply)
                        pending.append(place)
            if not pending:
                break
        return replies

    def get(self, groups: Sequence[tuple[int, Sequence[str]]]) -> list[Any]:
        """The values of each slot's keys, in one list. One node takes them all as one command."""
        if not self.clustered:
            return self._ask(self._seed, ("MGET", *[key for _, keys in groups for key in keys]))
        replies = self.run([(slot, ("MGET", *keys)) for slot, keys in groups], only_reads=True)
        return [value for values in replies for value in values]

    def _corrected(self, node: Address, call: Call, refusal: exceptions.ResponseError) -> Call:
        slot, command = call
        if isinstance(refusal, exceptions.NoScriptError):
            return slot, ("EVAL", SOURCES[command[1]], *command[2:])
        if isinstance(refusal, exceptions.MovedError):
            self._owners[slot] = (refusal.host or node[0], refusal.port)
            return call
        raise self._failure(node, refusal)

    def _ask(self, node: Address, command: tuple[Any, ...]) -> Any:
        (reply,) = self._read({node: [command]})[node]
        if isinstance(reply, exceptions.ResponseError):
            raise self._failure(node, reply)
        return reply

    def _read(self, commands: Commands) -> dict[Address, list[Any]]:
        """Checking an idle connection lets go of the GIL three times, so a read skips that and retries if it fails."""
        try:
            return self._exchange(commands, checked=False)
        except exceptions.ConnectionError:
            return self._exchange(commands)

    def _exchange(self, commands: Commands, *, checked: bool = True) -> dict[Address, list[Any]]:
        """Send to every node before reading from any, so that they work at once."""
        borrowed: dict[Address, Connection] = {}
        replies = {}
        for node in commands:
            if node in self._hung:
                raise self._failure(node, exceptions.TimeoutError("it has stopped answering"))
        try:
            for node, some in commands.items():
                connection = borrowed[node] = self._borrow(node, checked)
                connection.send_packed_command([b"".join(map(hiredis.pack_command, some))], check_health=False)
            for node, some in commands.items():
                replies[node] = [_reply(borrowed[node]) for _ in some]
                self._idle[node].append(borrowed.pop(node))
        except (exceptions.RedisError, OSError) as error:
            if not checked and isinstance(error, exceptions.ConnectionError):
                raise
            if isinstance(error, exceptions.TimeoutError):
                probe = threading.Thread(target=self._probe, args=(node,), name="redis-probe", daemon=True)
                if self._hung.setdefault(node, probe) is probe:
                    probe.start()
            raise self._failure(node, error) from None
        finally:
            for connection in borrowed.values():  # Their unread replies would answer the next caller.
                connection.disconnect()
        return replies

    def _probe(self, node: Address) -> None:
        """Wait for a node that timed out, so that callers need not: they fail at once until it responds."""
        while not self._closed:
            connection = _connection(self._options, host=node[0], port=node[1])
            try:
                connection.send_command("PING", check_health=False)
                connection.read_response()
            except exceptions.TimeoutError:
                continue
            except (exceptions.RedisError, OSError):
                pass  # A refusal is quick, so callers may as well meet it themselves.
            finally:
                connection.disconnect()
            break
        del self._hung[node]

    def _borrow(self, node: Address, checked: bool) -> Connection:
        if self._closed:
            raise Unavailable("the store is closed")
        try:
            connection = self._idle[node].pop()
        except IndexError:
            return _connection(self._options, host=node[0], port=node[1])
        # One that Redis closed while it lay idle is found out now, before anything is sent. Sending reconnects.
        with suppress(exceptions.ConnectionError):
            if not checked or not connection.can_read():
                return connection
        connection.disconnect()
        return connection

    def _drop_idle(self, node: Address) -> None:
        with suppress(IndexError):
            while True:
                self._idle[node].pop().disconnect()

    def _failure(self, node: Address, error: Exception) -> Unavailable:
        if GONE in str(error):
            return StoreGone(self.where)
        # After a failover the name may lead to another machine, and the slots to other nodes.
        self._drop_idle(node)
        if len(self._known) > 1:
            self._suspect = node
        cause = str(error).rstrip(".")
        if password := self._options.get("password"):
            cause = cause.replace(password, "***")
        remedy = next((f"; {text}" for kind, text in _REMEDIES.items() if isinstance(error, kind)), "")
        return Unavailable(f"Redis at {node[0]}:{node[1]} failed ({cause}){remedy}")

    def _remap(self, suspect: Address) -> None:
        if time.monotonic() < self._mapped_at + MAP_SECONDS:
            return
        self._mapped_at = time.monotonic()
        for node in sorted(self._known, key=lambda node: node == suspect):
            with suppress(Unavailable):
                self._read_map(node)
                break
        self._suspect = None

    def _read_map(self, node: Address) -> None:
        owners, known = list(self._owners), {self._seed}
        for first, last, *holders in self._ask(node, ("CLUSTER", "SLOTS")):
            # A node that does not know its own address gives an empty one.
            addresses = [((host or b"").decode() or node[0], port) for host, port, *_ in holders]
            owners[first : last + 1] = addresses[:1] * (last + 1 - first)
            known.update(addresses)
        self._owners, self._known = owners, sorted(known)


def _reply(connection: Connection) -> Any:
    try:
        return connection.read_response()
    except exceptions.ResponseError as error:
        return error
