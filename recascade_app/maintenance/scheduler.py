"""Decides when a store needs training or upkeep, and does each in a process of its own, at low priority."""

import asyncio
import logging
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.process import BaseProcess

from recascade.contracts.errors import RecascadeError, Unavailable
from recascade.interactions.repository import ERASURES
from recascade.registry.models import TRAINING_LEASE, read_models, seconds_since, update_models
from recascade.serving import telemetry
from recascade.serving.background import every
from recascade.serving.logs import start_logging
from recascade.store.documents import Lease, read_stamp
from recascade.store.protocol import Store
from recascade_app.maintenance.rebuild import import_is_running, rebuild_is_pending
from recascade_app.maintenance.upkeep import scrub_is_due, upkeep
from recascade_app.runtime.processes import SPAWN, end_with_parent
from recascade_app.runtime.settings import Settings
from recascade_app.runtime.stores import opened
from recascade_candidates.cooccurrence.checkpoints import read_checkpoint

_CHECK_SECONDS = 1
_REST_FACTOR = 4
_LEAST_ENTRIES, _IDLE_FACTOR = 1000, 10
"""A feed shorter than this waits so many times as long for its checkpoint."""
_NICENESS = {"training": 10, "upkeep": 0}
"""On a busy core a training gets a tenth, so that it ends. Upkeep is short, and writers wait while it writes."""
_GRACE_SECONDS = 2
"""How long a child that is told to stop has to give up its lease and its temporary files."""
_EXPLAINED = 3
"""The exit status of a child that has said why it failed."""

log = logging.getLogger(__name__)

_failures = {
    job: telemetry.counter(f"{job}_failures", f"Runs of this server's background {job} that failed or were killed.")
    for job in _NICENESS
}


def training_is_due(store: Store, settings: Settings) -> bool:
    config, models, events = settings.training, read_models(store), store.totals().events
    if models.requested or not models.records:
        return bool(models.requested) or events >= config.least_events
    last, live = models.records[-1], models.record(models.live)
    rested = min(map(seconds_since, [last.created + last.seconds, *(switch.time for switch in models.switches[-1:])]))
    if rested < max(config.rest_seconds, _REST_FACTOR * last.seconds):
        return False
    # Sessions expire as others come, so the feed tells of change where the number of events does not.
    written = max(abs(events - last.events), sum(store.heads()) - last.feed_length)
    edited = store.catalogue_version() - last.catalogue_version
    if written >= max(config.least_events, config.growth * last.events):
        return True
    if edited >= max(config.least_events, config.growth * last.items):
        return True
    erased = live is not None and live.erasures != read_stamp(store, ERASURES)
    return rested > config.stale_hours * 3600 and (written > 0 or edited > 0 or erased)


def _upkeep_is_due(store: Store, settings: Settings, rested: float) -> bool:
    if rebuild_is_pending(store):
        return rested >= 0
    checkpoint, pause = read_checkpoint(store), settings.training.upkeep_seconds
    if rested < pause:
        return False
    if checkpoint is None or scrub_is_due(store):
        return True
    entries, age = sum(store.heads()) - sum(checkpoint.offsets), seconds_since(checkpoint.created)
    if age < pause:
        return False
    if age > _IDLE_FACTOR * pause and (entries or settings.catalogue.forget_after_days):
        return True
    return entries >= _LEAST_ENTRIES or bool(store.expired_users(int(time.time()), 1))


def _work(settings: Settings, job: str) -> None:
    """In the child. Another scheduler may have done the job meanwhile, so a training checks again under the lease."""
    from recascade_app.offline.training.run import train_under

    with opened(settings) as store:
        try:
            if job == "upkeep":
                upkeep(store, settings)
                return
            with Lease(store, TRAINING_LEASE) as lease:
                if lease.held and training_is_due(store, settings):
                    log.info(train_under(lease, store, settings).summary())
        except RecascadeError as error:
            _report_failure(store, job, str(error))
            raise SystemExit(_EXPLAINED) from None


def _report_failure(store: Store, job: str, cause: str) -> None:
    log.error("background %s failed, and will be tried again: %s", job, cause)
    if job == "training":
        with suppress(Unavailable):
            update_models(store, lambda models: setattr(models, "failure", cause))


class Scheduler:
    """Any number may watch one store. Leases let one of them do each job at a time.

    The jobs do not wait for each other: on a busy machine a training can be slow, and sessions must still expire.
    """

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._upkeep_rests_from = time.monotonic()
        self._failed_until = dict.fromkeys(_NICENESS, 0.0)
        self._leases = {job: Lease(store, f"scheduler-{job}") for job in _NICENESS}

    async def run(self) -> None:
        """Until cancelled, which also ends the jobs at work. One that is cut short leaves the store sound."""
        async with asyncio.TaskGroup() as group:
            for job in _NICENESS:
                group.create_task(self._watch(job))

    async def _watch(self, job: str) -> None:
        async def check() -> None:
            if await asyncio.to_thread(self._claim, job):
                await self._run_job(job)

        try:
            await every(_CHECK_SECONDS, check)
        finally:
            await asyncio.to_thread(self._leases[job].release)

    def _claim(self, job: str) -> bool:
        now, store = time.monotonic(), self._store
        if now < self._failed_until[job] or import_is_running(store):
            return False
        if job == "training":
            # The lease is always looked at, since a dead holder's lease expires only while it is polled.
            due = not Lease.is_taken(store, TRAINING_LEASE) and training_is_due(store, self._settings)
        else:
            due = _upkeep_is_due(store, self._settings, now - self._upkeep_rests_from)
        return due and self._leases[job].acquire()

    async def _run_job(self, job: str) -> None:
        started = time.monotonic()
        try:
            status = await run_in_child(_work, self._settings, job, name=job, niceness=_NICENESS[job])
        finally:
            await asyncio.to_thread(self._leases[job].release)
        ended = time.monotonic()
        rest = _REST_FACTOR * (ended - started)
        if job == "upkeep":
            self._upkeep_rests_from = ended + rest
        if status:
            _failures[job].add()
            self._failed_until[job] = ended + max(self._settings.training.upkeep_seconds, rest)
        if status not in (0, _EXPLAINED):
            killed = status == -signal.SIGKILL
            cause = "it was killed, most likely for want of memory" if killed else f"it ended with status {status}"
            await asyncio.to_thread(_report_failure, self._store, job, cause)


async def run_in_child(target: Callable[..., None], settings: Settings, *args: object, name: str, niceness: int) -> int:
    """Run `target(settings, *args)`, and return the exit status. Cancelling raises KeyboardInterrupt in the child."""
    child = SPAWN.Process(target=_run, args=(target, settings, *args), name=f"recascade-{name}")
    try:
        child.start()
        # From here, since the child's imports would otherwise run, and start their threads, at our priority.
        with suppress(ProcessLookupError):
            os.setpriority(os.PRIO_PROCESS, child.pid or 0, os.nice(0) + niceness)
        while child.is_alive():
            await asyncio.sleep(0.1)
    finally:
        await asyncio.to_thread(_end, child)
    return child.exitcode or 0


def _run(target: Callable[..., None], settings: Settings, *args: object) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    end_with_parent(_GRACE_SECONDS)
    start_logging(settings.logging)
    with suppress(KeyboardInterrupt):
        target(settings, *args)


def _end(child: BaseProcess) -> None:
    if child.is_alive():
        child.terminate()
        child.join(_GRACE_SECONDS)
        child.kill()
        child.join()


def watch(settings: Settings) -> None:
    """`train --watch`: until the process is told to stop."""
    from recascade_app.importing.following import follow_sources

    with opened(settings) as store:

        async def run() -> None:
            running = asyncio.gather(Scheduler(store, settings).run(), follow_sources(store, settings))
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, running.cancel)
            with suppress(asyncio.CancelledError):
                await running

        asyncio.run(run())
