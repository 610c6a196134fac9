"""Backing up a live store to one file, and restoring it into an empty store of either kind."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from recascade.contracts.errors import FailedPrecondition, InvalidArgument, NotFound, Unavailable
from recascade.contracts.ids import SESSION, partition_of
from recascade.interactions.records import EVENT
from recascade.store.documents import LEASE_PREFIX
from recascade.store.folder import disk_errors, written_whole
from recascade.store.protocol import Commit, Store, UserRecord
from recascade_app.maintenance.backup_counts import CountsRestorer, count_frames
from recascade_app.maintenance.backup_format import (
    SIGNATURE,
    Counts,
    Document,
    End,
    Feed,
    FilePiece,
    Frame,
    Items,
    Users,
    pieces_of,
    read_frames,
    write_frames,
)
from recascade_app.runtime.stores import RESTORING
from recascade_gateway.analytics.archive import PREFIX as QUALITY

MODELS = "models"
CHECKPOINT = "checkpoint"
"""Documents and files that start so hold counts, which are derived from the users and tied to feed offsets."""
ITEMS_PER_CALL = 2000

_LEFT_OUT = (LEASE_PREFIX, CHECKPOINT)


def backup(store: Store, path: Path) -> str:
    """Write everything that was stored before this call, and perhaps some of what is stored during it."""
    if store.read_document(RESTORING) is not None:
        raise FailedPrecondition("this store is part-way through a restore; run `recascade restore` again first")
    if _is_empty(store):  # A mistyped location opens as a new store, whose backup would replace a good one.
        raise FailedPrecondition("the store is empty, so there is nothing to back up; check --store")
    tally: Counter[str] = Counter()
    with disk_errors(f"write the backup {path}"):
        _check_replaceable(path)
        with written_whole(path) as file:
            write_frames(file, _counted(_frames(store), tally))
        return f"Backed up {_listed(tally)} to {path} ({path.stat().st_size / 1e6:,.1f} MB)."


def restore(store: Store, path: Path) -> str:
    """Check the whole file, then copy it in. If that is interrupted, the same call finishes it."""
    tally: Counter[str] = Counter()
    if not path.is_file():
        raise NotFound(f"there is no backup file at {path}")
    with disk_errors(f"restore {path}"), path.open("rb") as file, tempfile.TemporaryDirectory() as scratch:
        (digest,) = [frame.digest for frame in read_frames(file, str(path)) if isinstance(frame, End)]
        _begin_restore(store, digest)
        _drop_checkpoints(store)
        counts = CountsRestorer(store)
        for frame in _counted(read_frames(file, str(path)), tally):
            match frame:
                case Users():
                    _restore_users(store, frame.records)
                case Items():
                    _restore_items(store, frame)
                case Document():
                    _overwrite(store, frame.name, frame.value)
                case FilePiece():
                    _restore_piece(store, frame, Path(scratch) / "file")
                case Feed():
                    counts.append(frame.entries)
                case Counts():
                    _overwrite(store, CHECKPOINT, counts.checkpoint(frame.document))
    _overwrite(store, RESTORING, None)
    return f"Restored {_listed(tally)} from {path}."


def _drop_checkpoints(store: Store) -> None:
    """One of the store while it was empty would hide the restored users from every count."""
    for name in store.list_documents(CHECKPOINT):
        _overwrite(store, name, None)
    for name in store.list_files():
        if name.startswith(CHECKPOINT):
            store.delete_file(name)


def _check_replaceable(path: Path) -> None:
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(SIGNATURE)) in (SIGNATURE, b""):
                return
    raise InvalidArgument(f"{path} exists and is not a backup, so it is not replaced; give another file name")


def _counted(frames: Iterable[Frame], tally: Counter[str]) -> Iterator[Frame]:
    for frame in frames:
        if isinstance(frame, Users) and not frame.again:
            sessions = sum(record.user.startswith(SESSION) for record in frame.records)
            tally.update(users=len(frame.records) - sessions, sessions=sessions, events=_events(frame.records))
        elif isinstance(frame, FilePiece) and not frame.data and not frame.name.startswith(CHECKPOINT):
            tally.update(files=1)
        yield frame


def _listed(tally: Counter[str]) -> str:
    users = f"{tally['users']:,} users, {tally['sessions']:,} sessions, {tally['events']:,} events"
    return f"{users}, the catalogue and {tally['files']:,} model files"


def _events(records: Iterable[UserRecord]) -> int:
    return sum(len(record.log) for record in records) // EVENT.itemsize


def _frames(store: Store) -> Iterator[Frame]:
    """Items come last, so that they cover every item that a user or a model mentions."""
    heads = store.heads()
    yield from _user_frames(store)
    yield from count_frames(store, heads)
    with ExitStack() as stack:
        documents, files = _open_models(store, stack)
        for name, file in files.items():
            yield from pieces_of(name, file)
    yield from (Document(name, value) for name, value in documents.items() if not name.startswith(_LEFT_OUT))
    yield from _item_frames(store)


def _user_frames(store: Store) -> Iterator[Users]:
    offsets = []
    for partition in range(store.partitions):
        with store.snapshot(partition) as snapshot:
            offsets.append(snapshot.offset)
            yield from map(Users, snapshot.chunks)
    # A merge may have moved events out of a partition not yet read and into one that had been. Look at those again.
    for partition, (offset, head) in enumerate(zip(offsets, store.heads(), strict=True)):
        if head > offset:
            with store.snapshot(partition) as snapshot:
                for chunk in snapshot.chunks:
                    if changed := [record for record in chunk if record.version > offset]:
                        yield Users(changed, again=True)


def _open_models(store: Store, stack: ExitStack) -> tuple[dict[str, bytes], dict[str, IO[bytes]]]:
    """The documents, and the files that they name, held open in case training retires one meanwhile."""
    while True:
        documents = store.list_documents("")
        files: dict[str, IO[bytes]] = {}
        for name in store.list_files():
            if not name.startswith(CHECKPOINT):
                with suppress(NotFound, FileNotFoundError):
                    files[name] = stack.enter_context(store.get_file(name).open("rb"))
        if store.read_document(MODELS) == documents.get(MODELS):
            return documents, files


def _catalogue_version(store: Store) -> int:
    return store.catalogue_version()


def _item_frames(store: Store) -> Iterator[Items]:
    after = 0
    while True:
        version = _catalogue_version(store)
        records = store.read_items(after, ITEMS_PER_CALL)
        after = records[-1].version if records else after
        if len(records) < ITEMS_PER_CALL:
            yield Items(records, max(after, version))
            return
        yield Items(records, after)


def _is_empty(store: Store) -> bool:
    names = [*store.list_documents(""), *store.list_files()]
    # A server that has answered from an empty store has counted its empty lists there.
    derived = all(name.startswith((*_LEFT_OUT, QUALITY)) for name in names)
    return derived and not any(store.totals()) and not _catalogue_version(store)


def _begin_restore(store: Store, digest: bytes) -> None:
    begun = store.read_document(RESTORING)
    if begun is None:
        if not _is_empty(store):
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


def _restore_users(store: Store, records: list[UserRecord]) -> None:
    changed: defaultdict[int, list[UserRecord]] = defaultdict(list)
    added: Counter[int] = Counter()
    for record, stored in zip(records, store.read_users([record.user for record in records]), strict=True):
        record = record._replace(version=stored.version if stored else 0)
        if record != stored:
            partition = partition_of(record.user, store.partitions)
            changed[partition].append(record)
            added[partition] += _events([record]) - _events([stored] if stored else [])
    if not all(store.commit([Commit(partition, users, b"", added[partition]) for partition, users in changed.items()])):
        raise _written_meanwhile()


def _restore_items(store: Store, frame: Items) -> None:
    """Items keep their versions, since models and documents refer to them.

    A write takes the next number, so each number that no item has goes to a filler, which is then purged. A filler's
    key is minus its version: no item has a negative key, and a second run can find those that a first run left.
    """
    by_version = {record.version: record for record in frame.records}
    version = _catalogue_version(store)
    store.purge_items({-number: number for number in range(max(version - ITEMS_PER_CALL, 0) + 1, version + 1)})
    while version < frame.through:
        numbers = range(version + 1, min(version + ITEMS_PER_CALL, frame.through) + 1)
        records = [by_version.get(number, (-number, number, b"")) for number in numbers]
        if not store.write_items({key: data for key, _, data in records}, version):
            raise _written_meanwhile()
        store.purge_items({-number: number for number in numbers if number not in by_version})
        version = numbers[-1]


def _restore_piece(store: Store, piece: FilePiece, scratch: Path) -> None:
    with scratch.open("ab") as file:
        file.write(piece.data)
    if not piece.data:
        if piece.name not in store.list_files():
            store.put_file(piece.name, scratch)
        scratch.unlink(missing_ok=True)
