"""One import from start to end."""

import hashlib
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import msgspec

from recascade.catalogue.item import now_ms
from recascade.interactions.records import DAY_MS
from recascade.source_status import SourceStatus
from recascade.store.documents import read_json, update_json
from recascade.store.folder import disk_errors
from recascade.store.protocol import Store
from recascade_app.importing.catalogue_plan import CataloguePlan
from recascade_app.importing.columns import ColumnFinder
from recascade_app.importing.events import EventReader
from recascade_app.importing.inputs import fetch, query
from recascade_app.importing.layouts import FileKind
from recascade_app.importing.options import ImportOptions
from recascade_app.importing.plan import ImportPlan
from recascade_app.importing.source import SourceFile
from recascade_app.importing.spill import Spill
from recascade_app.importing.writing import write
from recascade_app.runtime.settings import Settings
from recascade_app.runtime.stores import may_exist, opened, readable

FEED_EVENTS = 100_000
"""A followed source's first import rebuilds the counts if it is larger. All others go through the feed."""
_OVERLAP_SECONDS = 86_400
"""`:since` lies this far before the newest event, for rows that come late and for times in any zone."""
_LAST_ITEMS = "imported-items"
_HOW_TO_READ = {"column", "layout", "no_header", "encoding", "date_order", "timezone", "decimal", "skip_bad_rows"}


class _LastItems(msgspec.Struct):
    """The items files that the catalogue agreed with at a revision. Importing them again would change nothing."""

    digest: str
    revision: int
    is_whole: bool


def run_import(
    settings: Settings, options: ImportOptions, say: Callable[[str], None], followed: SourceStatus | None = None
) -> None:
    """`say` gets the report and then the outcome. `followed` says how far a source was read, and is moved on."""
    options.check_inputs()
    with ExitStack() as stack:
        with disk_errors(f"hold the data in {tempfile.gettempdir()} (TMPDIR names another folder)"):
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="recascade-import-")))
            sources = _open_sources(options, followed, scratch)
            store = None
            if may_exist(settings.store):  # Opening a store creates it, which a dry run or a refused file must not do.
                to_open = stack.enter_context(readable(settings)) if options.dry_run else settings
                store = stack.enter_context(opened(to_open))
            items = [source for source in sources if source.layout.kind is FileKind.ITEMS]
            rest = [source for source in sources if source not in items]
            digest, content = _digest(items, options), _digest(rest, options) if followed else ""
            if store and items and not options.dry_run and _agrees(store, digest, options):
                say("The items are as they were at their last import, and so is the catalogue.")
                items = []
            rest = [] if followed and followed.content_digest == content else rest
            if not (items or rest or options.hide):
                say("Nothing has changed.")
                return
            plan = _new_plan(settings, options, store, stack, followed is not None)
            plan.read([*items, *rest])
        say("\n".join(plan.lines(settings)))
        if options.dry_run:
            say("Dry run: nothing was stored.")
            return
        store = store or stack.enter_context(opened(settings))
        bulk = not followed or (not followed.content_digest and plan.events.spill.events > FEED_EVENTS)
        say(write(plan, store, settings, bulk=bulk))
        if items and not plan.catalogue.sales_pending:
            last = _LastItems(digest, store.catalogue_revision(), plan.catalogue.is_whole)
            update_json(store, _LAST_ITEMS, _LastItems, lambda _: last)
        if followed:
            followed.content_digest = content
            followed.latest_event = max(followed.latest_event, min(plan.events.latest, plan.events.now) / 1000)


def _new_plan(
    settings: Settings, options: ImportOptions, store: Store | None, stack: ExitStack, followed: bool
) -> ImportPlan:
    catalogue = CataloguePlan(store, options)
    spill, retractions = (Spill(stack.enter_context(tempfile.TemporaryFile())) for _ in range(2))  # noqa: SIM115
    reader = EventReader(spill, retractions, settings.events, settings.groups, catalogue, now_ms())
    if followed and settings.events.retention_days:  # Or each round would bring back what training deletes.
        reader.earliest = reader.now - round(settings.events.retention_days * DAY_MS)
    return ImportPlan(options, catalogue, reader)


def _open_sources(options: ImportOptions, followed: SourceStatus | None, scratch: Path) -> list[SourceFile]:
    """Every header is checked before any long read."""
    since = datetime.fromtimestamp(max(followed.latest_event - _OVERLAP_SECONDS, 0) if followed else 0, UTC)
    columns, sources = ColumnFinder(options.column), []
    for kind in (FileKind.ITEMS, FileKind.USERS, FileKind.EVENTS):
        inputs = [fetch(location, scratch) for location in getattr(options, kind)]
        if options.database and (sql := getattr(options, f"{kind}_query")):
            start = since if kind is FileKind.EVENTS else datetime.fromtimestamp(0, UTC)
            inputs.append(query(options.database.get_secret_value(), sql, f"the {kind} query", start, scratch))
        sources += [SourceFile(given, kind, columns, options, scratch) for given in inputs]
    columns.check_used()
    return sources


def _digest(sources: Sequence[SourceFile], options: ImportOptions) -> str:
    whole = hashlib.blake2b((version("recascade") + options.model_dump_json(include=_HOW_TO_READ)).encode())
    for source in sources:
        with source.table.input.path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "blake2b").digest())
    return whole.hexdigest()[:32]


def _agrees(store: Store, digest: str, options: ImportOptions) -> bool:
    last = read_json(store, _LAST_ITEMS, _LastItems)
    return last in [_LastItems(digest, store.catalogue_revision(), is_whole) for is_whole in (True, options.sync)]
