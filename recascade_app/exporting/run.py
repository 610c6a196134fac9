"""An export, from the settings to the finished file."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import numba

from recascade.contracts.errors import FailedPrecondition
from recascade.store.protocol import Store
from recascade_app.cli.progress import step
from recascade_app.exporting import executors
from recascade_app.exporting.job import Job
from recascade_app.exporting.lister import options_of
from recascade_app.exporting.output import check_output, writing
from recascade_app.exporting.owners import in_batches, listed_items, named_users, users_in
from recascade_app.maintenance.rebuild import synced_catalogue
from recascade_app.offline.distributed.cluster import Access
from recascade_app.runtime.settings import Settings
from recascade_app.runtime.stores import existing

_ROWS_PER_BATCH = 20_000
_LISTS_PER_WORKER = 20_000
"""Fewer are made sooner than another process starts."""


def export(
    settings: Settings, job: Job, output: Path, users: Path | None = None, workers: int | None = None,
    ray: str | None = None,
) -> str:  # fmt: skip
    """Returns what to tell the operator."""
    check_output(output)
    limit, versions = options_of(settings, job).limit, set()
    made = empty = unknown = 0
    with existing(settings) as store, writing(output, job.similar is not None) as table:
        owners, count = _owners(store, settings, job, users)
        batches = in_batches(owners, max(min(_ROWS_PER_BATCH // limit, count // 16), 1))
        # Numba has counted the cores that this process may use.
        workers = workers or min(numba.config.NUMBA_DEFAULT_NUM_THREADS, count // _LISTS_PER_WORKER)
        if ray:
            executor = executors.on_ray(ray, Access.to(store, settings), job, batches)
        elif workers > 1:
            executor = executors.in_processes(workers, Access.to(store, settings), job, batches)
        else:
            executor = executors.here(store, settings, job, batches)
        with closing(executor), step("Making lists", count) as advance:
            for lists in executor:
                table.add(lists)
                made, unknown = made + len(lists.owners), unknown + lists.unknown
                empty += int((lists.lengths == 0).sum())
                versions.add(lists.model_version)
                advance(len(lists.owners))

    owner = "items" if job.similar else "users"
    notes = {
        f"Wrote {table.rows:,} rows for {made - empty:,} {owner} to {output}.": True,
        f"Lists with nothing eligible, and so no rows: {empty:,}.": empty,
        f"Users who got a newcomer's list, as they are not in the store: {unknown:,}.": unknown,
        f"Cells with a ' put in front, so that no spreadsheet runs them: {table.guarded:,}.": table.guarded,
        "No trained model was used; run `recascade train` for better lists.": "" in versions,
    }
    return "\n".join(note for note, applies in notes.items() if applies)


def _owners(store: Store, settings: Settings, job: Job, users: Path | None) -> tuple[Iterable[str], int]:
    if not store.catalogue_version():
        raise FailedPrecondition("the store has no items; run `recascade import` first, or name another with --store")
    if job.similar or users:
        owners = users_in(users) if users else listed_items(synced_catalogue(store, settings))
        return owners, len(owners)
    if not (count := store.totals().users):
        raise FailedPrecondition("the store has no named users; list some with --users, or use --similar")
    return named_users(store), count
