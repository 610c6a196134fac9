"""Storing a checked plan in chunks. Each write can be repeated, so an import that was cut off is simply run again."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from typing import TypeVar

import numpy as np

from recascade.catalogue.edits import Editor, continues_initial_load
from recascade.contracts.ids import item_keys
from recascade.interactions.logs import Logs, owners_of, without
from recascade.interactions.repository import DUPLICATE, ERASED, STORED, UserRepository
from recascade.kernels.key_table import KeyTable
from recascade.store.protocol import Store
from recascade_app.cli.progress import step
from recascade_app.importing.plan import ImportPlan
from recascade_app.importing.report import count
from recascade_app.importing.spill import in_chunk_order
from recascade_app.maintenance.rebuild import bulk_write, synced_catalogue
from recascade_app.runtime.settings import Settings
from recascade_gateway.analytics.tracker import tracking

T = TypeVar("T")

CHUNK, USERS_CHUNK = 5_000, 25_000
"""Items, and users, in one write. Any write of users touches most of the index of their names, so those are larger."""


def write(plan: ImportPlan, store: Store, settings: Settings, *, bulk: bool) -> str:
    """Returns what was stored, in words. A `bulk` write goes past the feed and then rebuilds the counts."""
    late, editor = plan.catalogue.late_matches, Editor(store, settings.catalogue)
    changes_users = bool(plan.users or plan.events.spill.events or plan.events.retractions.events or late)
    with bulk_write(store, settings) if bulk and (changes_users or plan.catalogue.regroups()) else nullcontext():
        said = _write_catalogue(plan, editor, store)
        if changes_users:
            plan.catalogue.earlier_matches.save(store)
            catalogue = synced_catalogue(store, settings)
            with tracking(store, catalogue, settings.quality, settings.events) as tracker:
                repository = UserRepository(store, catalogue, settings.rules, tracker, feed_imports=not bulk)
                _move_events(repository, late)
                # The made-up items go last, so that an import that is cut off in between finds them again.
                for item_ids in _chunks("Matching earlier orders", list(late)):
                    editor.delete_items(item_ids)
                said += _write_users(plan, store.partitions, repository)
    return " ".join(said) or "Stored."


def _chunks(description: str, entries: Sequence[T], length: int = CHUNK) -> Iterator[Sequence[T]]:
    if entries:
        with step(description, total=len(entries)) as advance:
            for start in range(0, len(entries), length):
                yield entries[start : start + length]
                advance(length)


def _write_catalogue(plan: ImportPlan, editor: Editor, store: Store) -> list[str]:
    catalogue, changes = plan.catalogue, plan.catalogue.changes()
    initial = bool(changes) and catalogue.facts.catalogue_imported and continues_initial_load(store, catalogue.patches)
    for chunk in _chunks("Storing items", changes):
        editor.upsert_items(chunk, initial)
    for chunk in _chunks("Hiding items", catalogue.hidings):
        editor.patch_items(chunk)
    if catalogue.patches and not catalogue.facts.catalogue_imported:
        editor.update_facts(catalogue_imported=True)
    if plan.rating_scale:
        editor.update_facts(rating_scale=plan.rating_scale)
    for item_ids in _chunks("Noting the events' items", plan.events.spill.item_ids):
        editor.note_event_items(item_ids)
    for chunk in _chunks("Storing titles", plan.descriptions):
        editor.describe_items(chunk)
    return [f"Stored {count(len(changes), 'new or changed item')}."] if catalogue.patches else []


def _move_events(repository: UserRepository, products: Mapping[str, str]) -> None:
    """Give the events on each of these ids to its product.

    An event keeps its id, so its file may be imported again. Two that become the same event are kept as one.
    """
    made_up = KeyTable(np.array(item_keys(products), np.int64))
    targets = np.array(item_keys(products.values()), np.int64)

    def change(users: object, logs: Logs) -> Logs:
        events, found = logs.events.copy(), made_up.find(logs.events["key"].copy())
        events["key"][found >= 0] = targets[found[found >= 0]]
        identities = np.column_stack((owners_of(logs.bounds), events["key"], events["event_id"]))
        repeated = np.ones(len(events), bool)
        repeated[np.unique(identities, axis=0, return_index=True)[1]] = False
        return without(logs._replace(events=events), repeated)

    for users in repository.users_where(lambda events: made_up.find(events["key"].copy()) >= 0) if products else ():
        repository.edit_logs(users, change)


def _write_users(plan: ImportPlan, partitions: int, repository: UserRepository) -> list[str]:
    spill, now, erased_users, outcomes = plan.events.spill, plan.events.now, 0, Counter[int]()
    for chunk in _chunks("Storing users", in_chunk_order(plan.users, partitions), USERS_CHUNK):
        erased_users += repository.import_attributes({user: plan.users[user] for user in chunk})
    # Refunds go first, so that their purchases in the same files are never stored or credited.
    removed = sum(repository.retract(*part[:3]) for part in plan.events.retractions.chunks(partitions, now))
    with step("Storing events", total=spill.events) as advance:
        for part in spill.chunks(partitions, now):
            outcomes.update(dict(enumerate(np.bincount(repository.import_events(*part)).tolist())))
            advance(len(part.events))
    repeats = f"; {outcomes[DUPLICATE]:,} were there already" if outcomes[DUPLICATE] else ""
    sentences = {
        f"Stored {count(outcomes[STORED], 'new event')}{repeats}.": spill.events,
        f"Removed {count(removed, 'purchase')} now refunded or cancelled.": plan.events.retractions.events,
        "A refund finds an earlier import's purchase only under the same user and id; if one was missed, "
        "import its purchase's file and its own in one command.": removed < plan.events.refunds_elsewhere,
        f"Dropped {count(outcomes[ERASED], 'event')} from before a deletion, a merge or a refund.": outcomes[ERASED],
        f"Dropped the attributes of {count(erased_users, 'erased user')}.": erased_users,
    }
    return [sentence for sentence, applies in sentences.items() if applies]
