"""Three ways to turn batches of ids into batches of lists, in order: in this process, in others, or on Ray."""

import secrets
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from typing import TypeVar

from threadpoolctl import threadpool_limits

from recascade.contracts.errors import ResourceExhausted
from recascade.store.protocol import Store
from recascade_app.exporting import worker
from recascade_app.exporting.job import Job
from recascade_app.exporting.lister import Lister, Lists
from recascade_app.offline.distributed.cluster import Access, connected, cores_of
from recascade_app.runtime.processes import SPAWN
from recascade_app.runtime.settings import Settings

Pending = TypeVar("Pending")
Batches = Iterable[list[str]]
ListStream = Generator[Lists, None, None]

_AHEAD = 3
"""Batches under way for each core. It keeps them busy and bounds the memory."""


def in_this_process(store: Store, settings: Settings, job: Job, batches: Batches) -> ListStream:
    with threadpool_limits(1):
        yield from map(Lister(store, settings, job).lists, batches)


def in_processes(workers: int, access: Access, job: Job, batches: Batches) -> ListStream:
    pool = ProcessPoolExecutor(workers, SPAWN, worker.start)
    try:
        make = partial(worker.make_lists, secrets.token_hex(8), access, job)
        yield from _in_order((pool.submit(make, batch) for batch in batches), Future.result, workers)
    except BrokenProcessPool:
        raise ResourceExhausted("a worker was killed, most likely for lack of memory; give fewer --workers") from None
    finally:
        pool.shutdown(cancel_futures=True)


def on_ray(address: str, access: Access, job: Job, batches: Batches) -> ListStream:
    """A batch that Ray runs again after losing a worker has the same users, so each is written exactly once."""
    with connected(address) as ray:
        submit = partial(ray.remote(worker.make_lists).remote, secrets.token_hex(8), access, job)
        yield from _in_order(map(submit, batches), ray.get, cores_of(ray))


def _in_order(tasks: Iterator[Pending], result: Callable[[Pending], Lists], cores: int) -> Iterator[Lists]:
    started: deque[Pending] = deque()
    for task in tasks:
        started.append(task)
        if len(started) >= _AHEAD * cores:
            yield result(started.popleft())
    while started:
        yield result(started.popleft())
