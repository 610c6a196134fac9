"""Backing up a live store to one file, and restoring it into an empty store of either kind."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from recascade.catalogue import snapshots
from recascade.contracts.errors import FailedPrecondition, InvalidArgument, NotFound, Unavailable
from recascade.interactions.format_1 import convert_visitors, converted
from recascade.interactions.profiles import event_count
from recascade.interactions.visit_limiter import ADDRESS_KEY
from recascade.registry.migration import retire_format_1
from recascade.registry.models import DOCUMENT as MODELS
from recascade.store.documents import LEASE_PREFIX
from recascade.store.folder import disk_errors, written_whole
from recascade.store.protocol import FORMAT, Store, UserRecord
from recascade.store.transactions import update_records
from recascade_app.maintenance.backup_format import (
    SIGNATURE,
    DocumentFrame,
    EndFrame,
    FileFrame,
    Frame,
    ItemsFrame,
    UsersFrame,
    pieces_of,
    read_format,
    read_frames,
    write_frames,
)
from recascade_app.runtime.stores import MIGRATING, RESTORING
from recascade_gateway.analytics.archive import PREFIX as QUALITY

ITEMS_PER_CALL = 2000

_DERIVED = ("checkpoint", snapshots.DOCUMENT, snapshots.FILE_PREFIX)
"""Documents and files that start so are made again from the users and items, and are tied to this store's offsets."""
_LEFT_OUT = (LEASE_PREFIX, ADDRESS_KEY, *_DERIVED)


def backup(store: Store, path: Path) -> str:
    """Write everything that was stored before this call, and perhaps some of what is stored during it."""
    if store.read_document(RESTORING) is not None:
        raise FailedPrecondition("this store is part-way through a restore; run `recascade restore` again first")
    if is_empty(store):  # A mistyped location opens as a new store, whose backup would replace a good one.
        raise FailedPrecondition("the store is empty, so there is nothing to back up; check --store")
    with disk_errors(f"write the backup {path}"):
        _check_replaceable(path)
        with written_whole(path) as file:
            write_frames(file, _frames(store), found := store.format)
            if store.format != found:
                raise Unavailable("the store was migrated during the backup; run it again")
        return f"Backed up {_contents(store)} to {path} ({path.stat().st_size / 1e6:,.1f} MB)."


def restore(store: Store, path: Path) -> str:
    """Check the whole file, then copy it in. If that is interrupted, the same call finishes it."""
    if not path.is_file():
        raise NotFound(f"there is no backup file at {path}")
    with disk_errors(f"restore {path}"), path.open("rb") as file:
        is_old = read_format(file, str(path)) < FORMAT
        for frame in read_frames(file, str(path)):
            is_old |= isinstance(frame, DocumentFrame) and frame.name == MIGRATING
            if isinstance(frame, EndFrame):
                _begin_restore(store, frame.digest)
        store.raise_format()
        _drop_derived(store)
        note = _fill(store, read_frames(file, str(path)), is_old)
    _overwrite(store, RESTORING, None)
    return f"Restored {_contents(store)} from {path}. {note}".strip()


def copy_converted(source: Store, target: Store) -> None:
    """Fill a new store from one that awaits its migration."""
    _fill(target, _frames(source), is_old=True)


def convert(store: Store) -> str:
    """The steps from format 1 that follow the raising of the format. Each may be repeated."""
    retire_format_1(store)
    store.trim_feed(store.heads())
    merged = convert_visitors(store)
    _overwrite(store, MIGRATING, None)
    return (
        f"The store is now in format {FORMAT}. Users merged because their e-mail addresses differed only in case: "
        f"{merged:,}. Counts and content serve until the next training."
    )


def _fill(store: Store, frames: Iterable[Frame], is_old: bool) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        for frame in frames:
            match frame:
                case UsersFrame():
                    _restore_users(store, map(converted, frame.records) if is_old else frame.records)
                case ItemsFrame():
                    _restore_items(store, frame)
                case DocumentFrame():
                    _overwrite(store, frame.name, frame.value)
                case FileFrame() if not is_old:
                    _restore_piece(store, frame, Path(scratch) / "file")
    return convert(store) if is_old else ""


def _drop_derived(store: Store) -> None:
    """A checkpoint of the store while it was empty would hide the restored users from every count."""
    for name in store.list_documents(""):
        if name.startswith(_DERIVED):
            _overwrite(store, name, None)
    for name in store.list_files():
        if name.startswith(_DERIVED):
            store.delete_file(name)


def _check_replaceable(path: Path) -> None:
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(SIGNATURE)) in (SIGNATURE, b""):
                return
    raise InvalidArgument(f"{path} exists and is not a backup, so it is not replaced; give another file name")


def _contents(store: Store) -> str:
    users, sessions, events = store.totals()
    files = sum(not name.startswith(_DERIVED) for name in store.list_files())
    return f"{users:,} users, {sessions:,} sessions, {events:,} events, the catalogue and {files:,} model files"


def _frames(store: Store) -> Iterator[Frame]:
    """Items come last, so that they cover every item that a user or a model mentions."""
    yield from _user_frames(store)
    with ExitStack() as stack:
        documents, files = _open_models(store, stack)
        for name, file in files.items():
            yield from pieces_of(name, file)
    yield from (DocumentFrame(name, value) for name, value in documents.items() if not name.startswith(_LEFT_OUT))
    yield from _item_frames(store)


def _user_frames(store: Store) -> Iterator[UsersFrame]:
    offsets = []
    for partition in range(store.partitions):
        with store.snapshot(partition, True) as snapshot:
            offsets.append(snapshot.offset)
            yield from map(UsersFrame, snapshot.chunks)
    # A merge may have moved events out of a partition not yet read and into one that had been. Look at those again.
    for partition, (offset, head) in enumerate(zip(offsets, store.heads(), strict=True)):
        if head > offset:
            with store.snapshot(partition, True) as snapshot:
                for chunk in snapshot.chunks:
                    if changed := [record for record in chunk if record.version > offset]:
                        yield UsersFrame(changed, again=True)


def _open_models(store: Store, stack: ExitStack) -> tuple[dict[str, bytes], dict[str, IO[bytes]]]:
    """The documents, and the files that they name, held open in case training retires one meanwhile."""
    while True:
        documents = store.list_documents("")
        files: dict[str, IO[bytes]] = {}
        for name in store.list_files():
            if not name.startswith(_DERIVED):
                with suppress(NotFound, FileNotFoundError):
                    files[name] = stack.enter_context(store.get_file(name).open("rb"))
        if store.read_document(MODELS) == documents.get(MODELS):
            return documents, files


def _item_frames(store: Store) -> Iterator[ItemsFrame]:
    after = 0
    while True:
        version = store.catalogue_version()
        records = store.read_items(after, ITEMS_PER_CALL)
        after = records[-1].version if records else after
        if len(records) < ITEMS_PER_CALL:
            yield ItemsFrame(records, max(after, version))
            return
        yield ItemsFrame(records, after)


def is_empty(store: Store) -> bool:
    names = [*store.list_documents(""), *store.list_files()]
    # A server that has answered from an empty store has counted its empty lists there.
    derived = all(name.startswith((*_LEFT_OUT, QUALITY)) for name in names)
    return derived and not any(store.totals()) and not store.catalogue_version()


def _begin_restore(store: Store, digest: bytes) -> None:
    begun = store.read_document(RESTORING)
    if begun is None:
        if not is_empty(store):
            raise FailedPrecondition("the store is not empty; restore into a new directory, Redis database or prefix")
        if store.swap_document(RESTORING, None, digest):
            return
    if begun != digest:
        raise FailedPrecondition("the store holds part of another backup; finish that restore, or use a new store")


def _written_meanwhile() -> Unavailable:
    return Unavailable("another process wrote to the store during the restore; stop it, and run the restore again")


def _overwrite(store: Store, name: str, value: bytes | None) -> None:
    if not store.swap_document(name, store.read_document(name), value):
        raise _written_meanwhile()


def _restore_users(store: Store, records: Iterable[UserRecord]) -> None:
    by_name = {record.user: record for record in records}
    update_records(store, list(by_name), lambda old: by_name[old.user]._replace(version=old.version), event_count)


def _restore_items(store: Store, frame: ItemsFrame) -> None:
    """Items keep their versions, since models and documents refer to them.

    A write takes the next number, so each number that no item has goes to a filler, which is then purged. A filler's
    key is minus its version: no item has a negative key, and a second run can find those that a first run left.
    """
    by_version = {record.version: record for record in frame.records}
    version = store.catalogue_version()
    store.purge_items({-number: number for number in range(max(version - ITEMS_PER_CALL, 0) + 1, version + 1)})
    while version < frame.through:
        numbers = range(version + 1, min(version + ITEMS_PER_CALL, frame.through) + 1)
        records = [by_version.get(number, (-number, number, b"")) for number in numbers]
        if not store.write_items({key: data for key, _, data in records}, version):
            raise _written_meanwhile()
        store.purge_items({-number: number for number in numbers if number not in by_version})
        version = numbers[-1]


def _restore_piece(store: Store, piece: FileFrame, scratch: Path) -> None:
    with scratch.open("ab") as file:
        file.write(piece.data)
    if not piece.data:
        if piece.name not in store.list_files():
            store.put_file(piece.name, scratch)
        scratch.unlink(missing_ok=True)
