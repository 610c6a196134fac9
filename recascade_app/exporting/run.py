"""An export, from the settings to the finished file."""

from collections.abc import Iterable
from contextlib import closing, nullcontext
from pathlib import Path

import numba

from recascade.catalogue.mirror import Catalogue
from recascade.contracts.errors import FailedPrecondition
from recascade.store.protocol import Store
from recascade_app.cli.progress import step
from recascade_app.exporting import executors
from recascade_app.exporting.job import Job
from recascade_app.exporting.lister import columns_of
from recascade_app.exporting.output import check_output, writing
from recascade_app.exporting.owners import in_batches, listed_items, named_users, users_in
from recascade_app.maintenance.rebuild import synced_catalogue
from recascade_app.offline.distributed.cluster import Access
from recascade_app.runtime.settings import Settings
from recascade_app.runtime.stores import check_exists, opened, readable
from recascade_gateway.routes.option_reader import OptionReader
from recascade_gateway.routes.options import Options
from recascade_gateway.rules.book import RuleBook
from recascade_gateway.rules.routes import warnings_for

_ROWS_PER_BATCH = 20_000
_LISTS_PER_WORKER = 20_000
"""Fewer are made sooner than another process starts."""


def export(
    settings: Settings, job: Job, output: Path, users: Path | None = None, workers: int | None = None,
    ray: str | None = None,
) -> str:  # fmt: skip
    """Returns what to tell the operator."""
    check_output(output)
    # Only an export with recommendation ids writes to the store, and so may migrate it.
    with (nullcontext if job.recommendation_ids else readable)(check_exists(settings)) as current:
        return _export(current, job, output, users, workers, ray)


def _export(
    settings: Settings, job: Job, output: Path, users: Path | None, workers: int | None, ray: str | None
) -> str:
    versions = set()
    made = empty = unknown = 0
    with opened(settings) as store, writing(output, columns_of(job)) as table:
        catalogue = synced_catalogue(store, settings) if job.scenario or job.similar else Catalogue.of([])
        limit, warnings = _scenario(store, catalogue, settings, job)
        owners, count = _owners(store, catalogue, job, users)
        del catalogue  # Whoever makes the lists holds a copy.
        batches = in_batches(owners, max(min(_ROWS_PER_BATCH // limit, count // 16), 1))
        # Numba has counted the cores that this process may use.
        workers = workers or min(numba.config.NUMBA_DEFAULT_NUM_THREADS, count // _LISTS_PER_WORKER)
        if ray:
            executor = executors.on_ray(ray, Access.to(store, settings), job, batches)
        elif workers > 1:
            executor = executors.in_processes(workers, Access.to(store, settings), job, batches)
        else:
            executor = executors.in_this_process(store, settings, job, batches)
        with closing(executor), step("Making lists", count) as advance:
            for lists in executor:
                table.add(lists.rows)
                made, empty, unknown = made + lists.made, empty + lists.empty, unknown + lists.unknown
                versions.add(lists.model_version)
                advance(lists.made)

    owner = "items" if job.similar else "users"
    notes = {
        f"Wrote {table.rows:,} rows for {made - empty:,} {owner} to {output}.": True,
        f"Lists with nothing eligible, and so no rows: {empty:,}.": empty,
        f"Users who got a newcomer's list, as they are not in the store: {unknown:,}.": unknown,
        f"Cells with a ' put in front, so that no spreadsheet runs them: {table.guarded:,}.": table.guarded,
        "No trained model was used; run `recascade train` for better lists.": "" in versions,
    } | {f"Check the scenario: {warning}": True for warning in warnings}
    return "\n".join(note for note, applies in notes.items() if applies)


def _scenario(store: Store, catalogue: Catalogue, settings: Settings, job: Job) -> tuple[int, list[str]]:
    """The length of the lists, and the likely mistakes in their scenario."""
    if not job.scenario:
        return job.limit or Options.limit, []
    book = RuleBook(store, settings.scenarios, settings.experiments)
    reader = OptionReader(catalogue, book, settings.lists, settings.rules)
    limit = reader.preset(job.scenario).get("limit", Options.limit)
    return job.limit or limit, list(warnings_for(book.current.presets[job.scenario], catalogue))


def _owners(store: Store, catalogue: Catalogue, job: Job, users: Path | None) -> tuple[Iterable[str], int]:
    if not store.catalogue_version():
        raise FailedPrecondition("the store has no items; run `recascade import` first, or name another with --store")
    if job.similar or users:
        owners = users_in(users) if users else listed_items(catalogue)
        return owners, len(owners)
    if not (count := store.totals().users):
        raise FailedPrecondition("the store has no named users; list some with --users, or use --similar")
    return named_users(store), count
