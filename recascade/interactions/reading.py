"""Reads the users out of a store in pieces of bounded size, each partition as it stood at one offset of its feed."""

import pickle
from collections.abc import Iterable, Iterator
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import Self

import numpy as np

from recascade.interactions.groups import USER_GROUPS, GroupsConfig
from recascade.interactions.logs import GroupFinder, Logs, bounds_of, logs_of
from recascade.interactions.profiles import extras_of
from recascade.interactions.records import EVENT
from recascade.store.folder import disk_errors
from recascade.store.protocol import Store, UserRecord

BATCH_EVENTS = 3_000_000
"""Counting is faster in larger batches, and takes about 200 bytes for each event of one."""
_HELD_BYTES, _RECORD_BYTES = 256 << 20, 300
"""The most that a piece's records take while it is read, and what Python adds to each."""


class LogReader:
    """Iterate once, for the users of these partitions or of all. `offsets` then says where each partition stood.

    A piece holds users of one partition in the order of their names, so that the same data gives the same model in
    any store. Only a partition of millions of events is more than one piece.
    """

    def __init__(self, store: Store, config: GroupsConfig, partitions: Iterable[int] | None = None) -> None:
        self._store, self._finder = store, GroupFinder(config)
        self._partitions = range(store.partitions) if partitions is None else partitions
        self.offsets: list[int] = []

    def __iter__(self) -> Iterator[Logs]:
        for partition in self._partitions:
            records: list[UserRecord] = []
            with self._store.snapshot(partition) as snapshot:
                self.offsets.append(snapshot.offset)
                size = 0
                for chunk in snapshot.chunks:
                    records += [record for record in chunk if record.log]
                    size += sum([len(record.log) + len(record.profile) + _RECORD_BYTES for record in chunk])
                    if size > _HELD_BYTES:
                        yield self._drained(records)
                        size = 0
            yield self._drained(records)

    def _drained(self, records: list[UserRecord]) -> Logs:
        records.sort()
        logs = logs_of(records, self._finder.table([extras_of(record).attributes for record in records]))
        records.clear()
        return logs


def joined(pieces: Iterable[Logs], enough: float = np.inf) -> Logs:
    """A copy of the pieces as one. It takes no more of them once it has `enough` events."""
    events, counts, groups = bytearray(), [np.zeros(0, np.int64)], [np.zeros((0, USER_GROUPS), np.uint32)]
    for piece in pieces:
        events += piece.events.view(np.uint8).data
        counts.append(np.diff(piece.bounds))
        groups.append(piece.groups)
        if len(events) >= enough * EVENT.itemsize:
            break
    return Logs(np.frombuffer(events, EVENT), bounds_of(np.concatenate(counts)), np.concatenate(groups))


def in_batches(pieces: Iterable[Logs]) -> Iterator[Logs]:
    """The same users, joined until each batch is large enough to count well."""
    rest = iter(pieces)
    return (joined(chain([first], rest), BATCH_EVENTS) for first in rest)


def read_logs(store: Store, config: GroupsConfig) -> tuple[Logs, list[int]]:
    """Every user at once, and the offsets that they stand at."""
    reader = LogReader(store, config)
    return joined(reader), reader.offsets


class Spool:
    """Keeps pieces for a second pass, in an unnamed temporary file that never outlives the process."""

    def __init__(self, pieces: Iterable[Logs] = ()) -> None:
        self._file, self._count = SpooledTemporaryFile(64 << 20), 0  # noqa: SIM115
        for piece in pieces:
            self.append(piece)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def append(self, piece: Logs) -> None:
        with disk_errors("set events aside in the temporary folder (TMPDIR names another)"):
            pickle.dump(piece, self._file, protocol=5)
            self._file.flush()
        self._count += 1

    def __iter__(self) -> Iterator[Logs]:
        """One reader at a time, after the last `append`."""
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._count))
