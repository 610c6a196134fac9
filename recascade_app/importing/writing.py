"""Storing a checked plan in chunks. Each write can be repeated, so an import that was cut off is simply run again."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import TypeVar

from recascade.catalogue.edits import Editor
from recascade.catalogue.item import ItemPatch
from recascade.interactions.repository import UserRepository
from recascade.store.protocol import Store
from recascade_app.cli.progress import step
from recascade_app.importing.late_matches import LateMatcher
from recascade_app.importing.plan import Plan
from recascade_app.importing.spill import in_chunk_order
from recascade_app.maintenance.rebuild import bulk_write, synced_catalogue
from recascade_app.runtime.settings import Settings

T = TypeVar("T")

CHUNK, USERS_CHUNK = 5_000, 25_000
"""Items, and users, in one write. Any write of users touches most of the index of their names, so those are larger."""


def write(plan: Plan, store: Store, settings: Settings) -> int:
    """Returns how many of the events were new."""
    late, editor = plan.shelf.late_matches, Editor(store, settings.catalogue)
    changes_users = bool(plan.users or plan.spill.events or late)
    with bulk_write(store, settings) if changes_users or plan.shelf.regroups() else nullcontext():
        _write_catalogue(plan, editor)
        if not changes_users:
            return 0
        catalogue = synced_catalogue(store, settings)
        if late:
            # The made-up items go last, so that an import that is cut off in between finds them again.
            LateMatcher(store, catalogue, settings.rules).move(late)
            for item_ids in _chunks("Matching earlier orders", list(late)):
                editor.delete_items(item_ids)
        return _write_users(plan, store, UserRepository(store, catalogue, settings.rules))


def _chunks(description: str, entries: Sequence[T], length: int = CHUNK) -> Iterator[Sequence[T]]:
    if entries:
        with step(description, total=len(entries)) as advance:
            for start in range(0, len(entries), length):
                yield entries[start : start + length]
                advance(length)


def _write_catalogue(plan: Plan, editor: Editor) -> None:
    shelf = plan.shelf
    patches: list[ItemPatch] = list(shelf.listing.patches.values())
    for chunk in _chunks("Storing items", patches):
        editor.upsert_items(chunk)
    for chunk in _chunks("Hiding items", shelf.hidings()):
        editor.patch_items(chunk)
    if patches:
        editor.update_facts(catalogue_imported=True)
    if plan.rating_scale:
        editor.update_facts(rating_scale=plan.rating_scale)
    for item_ids in _chunks("Noting the events' items", plan.spill.item_ids):
        editor.note_event_items(item_ids)
    for chunk in _chunks("Storing titles", plan.descriptions):
        editor.describe_items(chunk)


def _write_users(plan: Plan, store: Store, repository: UserRepository) -> int:
    for chunk in _chunks("Storing users", in_chunk_order(plan.users, store.partitions), USERS_CHUNK):
        known = {user: {name: value for name, value in plan.users[user].items() if value is not None} for user in chunk}
        repository.set_attributes(known, imported=True)
    new = 0
    with step("Storing events", total=plan.spill.events) as advance:
        for users, counts, events in plan.spill.chunks(store.partitions, plan.now):
            new += int(repository.add_events(users, counts, events, imported=True).sum())
            advance(len(events))
    return new
