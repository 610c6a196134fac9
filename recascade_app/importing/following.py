"""Imports the config's sources again whenever they are due. Nothing here loads Polars into a serving process."""

import asyncio
import logging
import time

import msgspec
from xxhash import xxh3_64_hexdigest

from recascade.contracts.errors import RecascadeError
from recascade.serving import telemetry
from recascade.serving.background import every
from recascade.source_status import SOURCES, SourceStatus, read_source_statuses
from recascade.store.documents import Lease, update_json
from recascade.store.protocol import Store
from recascade_app.maintenance.scheduler import run_in_child
from recascade_app.runtime.settings import Settings
from recascade_app.runtime.stores import opened

CHECK_SECONDS = 2.0
_RETRY_SECONDS = 300
"""A source that failed is tried again after this, if its interval is longer."""
_LONGEST_SECONDS = 6 * 3600
_NICENESS = 5

_FAILING = telemetry.gauge("sources_failing", "Followed sources whose last import failed.")
_OVERDUE = telemetry.gauge("sources_overdue", "Followed sources with no good import for three intervals.")

log = logging.getLogger(__name__)


async def follow_sources(store: Store, settings: Settings) -> None:
    """Until cancelled. Any number of processes may follow: a lease lets one at a time import each source."""

    async def measure() -> None:
        statuses = await asyncio.to_thread(read_source_statuses, store)
        _FAILING.set(sum(bool(status.error) for status in statuses))
        _OVERDUE.set(sum(status.is_overdue() for status in statuses))

    async with asyncio.TaskGroup() as group:
        group.create_task(every(CHECK_SECONDS, measure))
        for name in settings.sources:
            group.create_task(every(CHECK_SECONDS, _Follower(store, settings, name).import_if_due))


class _Follower:
    def __init__(self, store: Store, settings: Settings, name: str) -> None:
        self._store, self._settings, self._name = store, settings, name
        self._lease = Lease(store, f"source-{name}")

    async def import_if_due(self) -> None:
        try:
            if await asyncio.to_thread(self._claim):
                await self._import()
        finally:
            await asyncio.to_thread(self._lease.release)

    def _claim(self) -> bool:
        # Another process may have done it just before the lease was free.
        return self._is_due() and self._lease.acquire() and self._is_due()

    def _is_due(self) -> bool:
        status = status_of(self._store, self._settings, self._name)
        pause = min(status.interval, _RETRY_SECONDS) if status.error else status.interval
        return abs(time.time() - status.last_attempt) >= pause  # A clock that was set back must not stop it.

    async def _import(self) -> None:
        try:
            async with asyncio.timeout(_LONGEST_SECONDS):
                code = await run_in_child(import_source, self._settings, self._name, name="import", niceness=_NICENESS)
            error = code and f"the import ended with status {code}; the log may say why"
        except TimeoutError:
            error = f"the import was stopped after {_LONGEST_SECONDS // 3600} hours"
        if error:
            status = await asyncio.to_thread(status_of, self._store, self._settings, self._name)
            await asyncio.to_thread(_record, self._store, status, error)


def status_of(store: Store, settings: Settings, name: str) -> SourceStatus:
    """As stored, but with nothing read yet if the source's settings have changed."""
    source = settings.sources[name]
    # A password is masked in this text, so a new one does not start the source afresh.
    digest = xxh3_64_hexdigest(source.model_dump_json(exclude={"every_minutes"}).encode())
    stored = (one for one in read_source_statuses(store) if (one.name, one.config_digest) == (name, digest))
    status = next(stored, SourceStatus(name, 0, config_digest=digest))
    return msgspec.structs.replace(status, interval=source.every_minutes * 60)


def import_source(settings: Settings, name: str) -> None:
    """One round. Everything is read and checked before the first write, so a failure keeps the old data."""
    from recascade_app.importing.run import run_import

    said: list[str] = []
    with opened(settings) as store:
        status = status_of(store, settings, name)
        try:
            run_import(settings, settings.sources[name], said.append, status)
        except RecascadeError as error:
            return _record(store, status, str(error))
        log.info("source %s: %s", name, "\n".join(said))
        status.last_success, status.summary = time.time(), said[-1]
        return _record(store, status, "")


def _record(store: Store, status: SourceStatus, error: str) -> None:
    if error:
        log.error("source %s failed: %s", status.name, error)
    status.last_attempt, status.error = time.time(), error

    def with_status(old: list[SourceStatus] | None) -> list[SourceStatus]:
        return sorted([*(one for one in old or () if one.name != status.name), status], key=lambda one: one.name)

    update_json(store, SOURCES, list[SourceStatus], with_status)
