"""Child processes: commands that are timed, Redis, and their memory."""

import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from benchmarks.results import Invalid
from recascade_app.loadtest.local_server import RECASCADE, environment, free_ports, running

DURABLE = ("--appendonly", "yes", "--appendfsync", "always", "--auto-aof-rewrite-percentage", "0")


class Usage(NamedTuple):
    seconds: float
    peak_mb: float


def family(pid: int) -> list[psutil.Process]:
    parent = psutil.Process(pid)
    return [parent, *parent.children(recursive=True)]


def resident_mb(pid: int) -> float:
    """Of a process and its descendants, mapped files included."""
    return sum(process.memory_info().rss for process in family(pid)) / 1e6


def recascade(*arguments: object) -> Usage:
    """Runs a command with default settings. Memory is sampled twenty times a second."""
    with tempfile.TemporaryFile() as log:
        started, peak = time.perf_counter(), 0.0
        with subprocess.Popen([*RECASCADE, *map(str, arguments)], env=environment({}), stdout=log, stderr=log) as child:
            while child.returncode is None:
                with suppress(psutil.Error):
                    peak = max(peak, resident_mb(child.pid))
                with suppress(subprocess.TimeoutExpired):
                    child.wait(0.05)
        if child.returncode:
            log.seek(0)
            raise Invalid(f"recascade {arguments[0]} failed: {log.read()[-2000:].decode(errors='replace')}")
        return Usage(time.perf_counter() - started, peak)


@contextmanager
def redis_server(folder: Path, *options: str) -> Iterator[str]:
    """The URL of an empty Redis, which saves nothing unless `options` say so."""
    (port,) = free_ports(1)

    def ready() -> bool:
        with suppress(redis.RedisError):
            return bool(client.ping())
        return False

    with (
        tempfile.TemporaryDirectory(dir=folder) as home,
        closing(redis.Redis("127.0.0.1", port, retry=Retry(NoBackoff(), 0))) as client,
    ):
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--dir", home, "--save", "", *options]
        with running(command, {}, ready):
            yield f"redis://127.0.0.1:{port}"
