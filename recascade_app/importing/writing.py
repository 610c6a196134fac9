"""Storing a checked plan in chunks. Each write can be repeated, so an import that was cut off is simply run again."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from typing import TypeVar

from recascade.catalogue.edits import Editor
from recascade.catalogue.item import ItemPatch
from recascade.catalogue.mirror import Catalogue
from recascade.store.documents import update_json
from recascade.store.protocol import Store
from recascade.users.ledger import Ledger
from recascade_app.importing.plan import Plan
from recascade_app.importing.shelf import HIDDEN_BY_IMPORT, Why
from recascade_app.progress import step
from recascade_app.rebuild import bulk_write
from recascade_app.settings import Settings

T = TypeVar("T")

CHUNK = 5_000
"""Items or users in one write."""


def write(plan: Plan, store: Store, settings: Settings) -> int:
    """Returns how many of the events were new."""
    changes_users = bool(plan.users or plan.spill.events)
    with bulk_write(store, settings) if changes_users or plan.shelf.regroups() else nullcontext():
        _write_catalogue(plan, store, Editor(store, settings.catalogue))
        if not changes_users:
            return 0
        catalogue = Catalogue(store, settings.catalogue)
        catalogue.sync()
        return _write_users(plan, store, Ledger(store, catalogue, settings.rules))


def _chunks(description: str, entries: Sequence[T]) -> Iterator[Sequence[T]]:
    if entries:
        with step(description, total=len(entries)) as advance:
            for start in range(0, len(entries), CHUNK):
                yield entries[start : start + CHUNK]
                advance(CHUNK)


def _write_catalogue(plan: Plan, store: Store, editor: Editor) -> None:
    shelf = plan.shelf

    def record(change: Callable[[dict[str, Why]], dict[str, Why]]) -> None:
        update_json(store, HIDDEN_BY_IMPORT, dict[str, Why], lambda hidden: change(hidden or {}) or None)

    # Noted before the hiding and forgotten after the showing, so that a crash leaves no item hidden for good.
    record(lambda hidden: hidden | shelf.newly_hidden)
    patches: list[ItemPatch] = list(shelf.listing.patches.values())
    for chunk in _chunks("Storing items", patches):
        editor.upsert_items(chunk)
    for chunk in _chunks("Hiding items", shelf.hidings()):
        editor.patch_items(chunk)
    record(lambda hidden: {item_id: why for item_id, why in hidden.items() if item_id not in shelf.released})

    if patches:
        editor.update_facts(catalogue_imported=True)
    if plan.rating_scale:
        editor.update_facts(rating_scale=plan.rating_scale)
    for item_ids in _chunks("Noting the events' items", plan.spill.item_ids):
        editor.note_event_items(item_ids)
    for chunk in _chunks("Storing titles", plan.titles):
        editor.patch_items(chunk)


def _write_users(plan: Plan, store: Store, ledger: Ledger) -> int:
    for chunk in _chunks("Storing users", list(plan.users.items())):
        known = {user: {name: value for name, value in row.items() if value is not None} for user, row in chunk}
        ledger.set_attributes(known, imported=True)
    new = 0
    with step("Storing events", total=plan.spill.events) as advance:
        for users, counts, events in plan.spill.chunks(store.partitions, plan.now):
            new += int(ledger.add_events(users, counts, events, imported=True).sum())
            advance(len(events))
    return new
