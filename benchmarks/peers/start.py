"""Starts the peers' servers, each as one process on a free loopback port."""

import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import redis

from benchmarks.bench import DataSet
from benchmarks.peers.als import Model, model_file
from benchmarks.processes import redis_server
from recascade_app.loadtest.local_server import free_ports, running


@contextmanager
def peer(name: str, *arguments: object) -> Iterator[str]:
    """The address of one of `services`."""
    (port,) = free_ports(1)

    def listening() -> bool:
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", port))

    command = [sys.executable, "-m", "benchmarks.peers.services", name, str(port), *map(str, arguments)]
    with running(command, {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}, listening):
        yield f"127.0.0.1:{port}"


@contextmanager
def baseline(data: DataSet) -> Iterator[str]:
    """Its Redis holds only the users that are asked about, and saves nothing."""
    model = Model.load(path := model_file(data))
    with redis_server(data.work) as url:
        with redis.Redis.from_url(url) as client, client.pipeline(transaction=False) as pipeline:
            for user, start, stop in zip(data.asked_users, model.indptr, model.indptr[1:], strict=False):
                pipeline.rpush(f"history:{user}", *model.item_ids[model.indices[start:stop]].tolist())
            pipeline.execute()
        with peer("baseline", path, url) as address:
            yield address
